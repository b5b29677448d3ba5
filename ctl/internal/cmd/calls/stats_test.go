package calls

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func TestHidingIsAdvisedOnlyFromEnoughUse(t *testing.T) {
	const day, server = 24 * time.Hour, "-it's $(x)"
	listed := &pb.ListToolsResponse{Servers: []*pb.Server{{Name: server}}, Tools: []*pb.Tool{
		{Server: server, Name: "used"}, {Server: server, Name: "a,*"}, {Server: server, Name: "hidden", Withheld: "excluded"},
	}}
	for _, c := range []struct {
		calls int64
		span  time.Duration
		want  string
	}{
		{5000, 5 * time.Minute, "in 5000 calls over 5m00s. Advice on hiding needs 100 calls over 7 days.\n"},
		{99, 20 * day, "in 99 calls over 20d00h. Advice on hiding needs 100 calls over 7 days.\n"},
		{100, 7 * day, "in 100 calls over 7d00h. To hide:\n  " + ui.Command("set", server, `excludeTools+=["a,\\*"]`) + "\n"},
	} {
		// Another server's long history says nothing about this one.
		called := &pb.GetCallStatsResponse{SinceUnixMs: time.Now().Add(-29 * day).UnixMilli(), Tools: []*pb.ToolStats{
			{Server: server, Tool: "used", Calls: c.calls, SinceUnixMs: time.Now().Add(-c.span).UnixMilli()},
		}}
		var out strings.Builder
		if printStats(ui.NewPrinter(&out), joinStats(listed, called), false); !strings.HasSuffix(out.String(), c.want) {
			t.Errorf("got\n%s\nwant it to end in\n%s", &out, c.want)
		}
	}
}
