//go:build unix

package sharing

import (
	"os"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// A shell that waits for a line never wakes, where a runtime tidies up for a while.
const stillServer = `
answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*'"initialize"'*) answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"still","version":"1"}}';;
	*'"tools/list"'*) answer '{"tools":[{"name":"pid","inputSchema":{"type":"object"}}]}';;
	*'"tools/call"'*) answer '{"content":[{"type":"text","text":"'$$'"}]}';;
	esac
done`

func TestAServerThatDoesNothingSleepsAndOneThatHoldsAFileDoesNot(t *testing.T) {
	h := harness.NewParallel(t)
	for name, first := range map[string]string{"busy.sh": "exec 5>held", "still.sh": ""} {
		// A small file that is as new as a server's start may be its own.
		if err := os.Chtimes(h.Script(name, first+stillServer), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	connect := func(name string) *harness.Client {
		return h.Connect(options{Dir: h.Project(name), Env: []string{"TMPDIR=" + h.Mkdir("tmp-"+name)}, Args: []string{"--name", name, "--", h.Path(name + ".sh")}})
	}
	busy, still := connect("busy"), connect("still")
	harness.Offers(t, busy, "pid")
	harness.Offers(t, still, "pid")
	pid := int(h.WaitState("still", "ready").GetPid())
	h.WaitStatus("the reason", func(s harness.Status) bool { return s.Server("busy").GetAwakeReason() == "it holds a file open" })
	h.WaitState("still", "asleep")
	h.WaitGone(pid)

	harness.Offers(t, still, "pid")
	still.MustRequest("ping", nil)
	harness.Contains(t, "the status", h.MustCtl("status", "still"), "asleep")
	harness.Contains(t, "the status", h.MustCtl("status", "busy"), "it holds a file open")
	h.MustCtl("restart")
	still.MustRequest("ping", nil)
	resumed := h.WaitStatus("its session to go on", func(s harness.Status) bool {
		return s.Server("still").GetInstanceId() != "" && s.Server("still").GetState() != "idle"
	})
	harness.Equal(t, "its state under the next daemon", resumed.Server("still").GetState(), "asleep")
	still.MustCall("pid", nil)
	harness.Equal(t, "why it is awake", h.WaitState("still", "ready").GetAwakeReason(), "it has been called")
}
