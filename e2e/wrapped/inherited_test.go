//go:build unix

package wrapped

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// knownServer writes a script under the name of a server that is shared, which runs first and then the fake.
func knownServer(h *harness.Home, folder, first string) string {
	return named(h, folder+"/mcp-server-fetch", h.Fake("a"), first)
}

func named(h *harness.Home, path string, fake *harness.Fake, first string) string {
	return h.Script(path, first+"\nexec '"+fake.Path+"' '"+strings.Join(fake.Args, "' '")+"'")
}

func TestAServersFilesFollowItsOwnSessionsUmask(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	server := knownServer(h, "bin", `umask >"$HOME/umask-$$"`)
	for _, mask := range []string{"0022", "0077", "0002"} {
		c := h.Stdio(h.Command("/bin/sh", "-c", `umask $0; exec "$1" -- "$2"`, mask, harness.Bin(t, "mcpmux"), server), harness.Options{})
		c.Handshake()
		if got := h.Read(h.Dir + "/umask-" + harness.JSON(whoami(t, c).PID)); got != mask+"\n" || c.Stderr() != "" {
			t.Errorf("a session with %s has a server with %q; stderr has %q", mask, got, c.Stderr())
		}
	}
}

func TestASessionInASandboxKeepsItsServerThere(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has namespaces")
	}
	h := harness.New(t)
	if allowed := h.Run(h.Command(harness.Need(t, "unshare"), "--map-current-user", "--net", "true")); allowed.Code != 0 {
		harness.Missing(t, "this test needs user namespaces: %s", allowed.Stderr)
	}
	h.MustCtl("start")
	sandbox := []string{"--map-current-user", "--net", harness.Bin(t, "mcpmux")}
	c := h.Stdio(h.Command("unshare", append(sandbox, wrapping(h.Fake("a")).Args...)...), harness.Options{})
	c.Handshake()
	if got := whoami(t, c).PID; got != c.PID() || !strings.Contains(c.Stderr(), "not in this session's namespace net:") {
		t.Errorf("the shim is %d, the server %d, and stderr has %q", c.PID(), got, c.Stderr())
	}
}

func TestACommandIsFoundAndRunAsAClientWould(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	script := knownServer(h, "work/tools", "")
	if err := os.WriteFile(script, []byte(strings.TrimPrefix(h.Read(script), "#!/bin/sh\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	// It has no #! line, and lies in a folder that the PATH names relatively.
	for _, home := range []string{h.Dir, ""} {
		c := h.Connect(harness.Options{Args: []string{"--", "mcp-server-fetch"}, Env: []string{"PATH=tools:/usr/bin:/bin", "HOME=" + home}})
		if got := whoami(t, c); got.Dir != h.Work || (got.PID == c.PID()) != (home == "") {
			t.Errorf("with HOME=%s: %+v", home, got)
		}
	}
}
