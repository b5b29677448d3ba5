//go:build unix

package recovery

import (
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestServersDoNotInheritLaunchdsFewDescriptors(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Write("server.limit", "")
	h.Servers(harness.Obj{"docs": harness.Obj{"command": h.Script("server", `ulimit -Sn > "$0.limit"; cat > /dev/null`)}})
	h.Start(h.Command("/bin/sh", "-c", `ulimit -Sn 256 && exec "$0"`, harness.Bin(t, "mcpmuxd")))
	harness.Eventually(t, "the daemon runs", func() bool { return h.DaemonPID() != 0 })
	h.Connect(harness.Options{})
	harness.Eventually(t, "the server starts", func() bool { return strings.HasSuffix(h.Read("server.limit"), "\n") })
	if limit, err := strconv.Atoi(strings.TrimSpace(h.Read("server.limit"))); err != nil || limit < 1000 {
		t.Errorf("the server may open %d files (%v)", limit, err)
	}
}
