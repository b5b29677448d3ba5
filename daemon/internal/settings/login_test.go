//go:build unix

package settings

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// restartWithProfile starts new settings whose login shell first runs the profile.
func (h *home) restartWithProfile(profile string) {
	h.Close()
	h.write("shell", "#!/bin/sh\n"+profile+"\nwhile [ \"$1\" != -c ]; do shift; done\neval \"$2\"\n")
	h.start()
}

func TestTheLoginShellsPathComesBeforeTheSystems(t *testing.T) {
	for name, profile := range map[string]string{
		"noisy":                `echo PATH=/wrong; printf 'no newline'; echo oops >&2; read answer; sleep 600 &`,
		"only non-interactive": `[ "$2" = -i ] && exit 1`,
	} {
		h := newHome(t)
		h.restartWithProfile(profile + "\nPATH='/my node/bin:.:/bin'")
		h.login.done.Wait()
		if got := h.Path(); !strings.HasPrefix(got, "/my node/bin:/bin:/usr/local/bin:") {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestASlowProfileDelaysNeitherTheNextDaemonNorAGivenFile(t *testing.T) {
	h := newHome(t)
	h.check(syscall.Mkfifo(h.at("gate"), 0o600))
	h.restartWithProfile("read go < gate")
	h.write("given.json", running("x"))
	if p := h.Plan(plan.Session{Dir: h.dir, ConfigFile: h.at("given.json"), Env: []string{"PATH=/bin"}}); entryRunning(p) != "x" || h.login.used {
		t.Errorf("the plan asked for the login shell's PATH: %+v", p)
	}

	h.restartWithProfile("PATH=/old")
	h.login.done.Wait()
	h.restartWithProfile("read go < gate; PATH=/new")
	if got := h.Path(); !strings.HasPrefix(got, "/old:") {
		t.Fatalf("while the shell hangs: %s", got)
	}
	h.check(os.WriteFile(h.at("gate"), []byte("\n"), 0o600))
	h.await("")
	if got := h.Path(); got != "/new:"+systemPath || h.Revision() == 0 {
		t.Errorf("after its answer: %s at revision %d", got, h.Revision())
	}
}
