package systemd

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/manager"
)

// The tests in e2e/service put such units before a real systemd.
func TestValuesCannotAddLines(t *testing.T) {
	const odd = "/a\nExecStartPre=/b %h \\"
	unit := Render(manager.Programs{Daemon: odd, Ctl: odd, Env: []string{"PATH=" + odd}})
	if strings.Contains(unit, "\nExecStartPre") || !strings.Contains(unit, `Environment="PATH=/a\x0aExecStartPre=/b %%h \\"`+"\n") {
		t.Error(unit)
	}
}
