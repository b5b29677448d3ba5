package control

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestDoctorLeavesAWrappedServersNamesToItsClient(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	long := strings.Repeat("n", 56)
	h.Connect(harness.Options{Name: "cursor-vscode", Args: []string{"--name", "docs", "--", harness.Build(t, "e2e/servers/fake"), "-tools", long}}).WaitTool(long)
	if out := h.Ctl("doctor").Stdout; strings.Contains(out, "maxNameLength") || len(h.Status().Instances("docs")) != 1 {
		t.Errorf("doctor advises a key that does not apply, or the server is not the daemon's:\n%s", out)
	}
}
