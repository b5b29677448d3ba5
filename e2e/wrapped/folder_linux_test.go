package wrapped

import (
	"os"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// A folder that can be entered but not listed stands in for one that macOS keeps from the daemon.
func TestAWrappedServerRunsWithoutADaemonThatCannotReadItsFolder(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	daemon := h.Command("mcpmuxd")
	if os.Geteuid() == 0 { // Root would read it all the same.
		daemon = h.Command(harness.Need(t, "setpriv"), "--bounding-set=-dac_override,-dac_read_search", daemon.Path)
	}
	h.Start(daemon)
	harness.Eventually(t, "the daemon runs", func() bool { return h.DaemonPID() != 0 })
	documents := h.Mkdir("Documents")
	if err := os.Chmod(documents, 0o300); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Chmod(documents, 0o700) }()

	docs := h.Fake("docs")
	for dir, wantSessions := range map[string]int{documents: 0, h.Work: 1} {
		c := h.Connect(harness.Options{Dir: dir, Args: append([]string{"--", docs.Path}, docs.Args...)})
		harness.Contains(t, "the server's folder", c.MustCall("whoami", nil), dir)
		harness.Equal(t, "the sessions in "+dir, len(h.Status().GetSessions()), wantSessions)
		c.Close()
		h.WaitStatus("the session ends", func(s harness.Status) bool { return len(s.GetSessions()) == 0 })
	}
	harness.Contains(t, "doctor", h.CtlIn(documents, "doctor", "--json").Output(), "mcpmuxd cannot read the session's folder", "permission denied")
}
