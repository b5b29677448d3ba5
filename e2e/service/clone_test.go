//go:build linux && readme

package service_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// newcomer has a fresh clone, a client with one server, and the machine's Go, npm and their caches.
func newcomer(t *testing.T) (h *harness.Home, run func(start string) string) {
	h = harness.New(t)
	output := func(cmd *exec.Cmd) string {
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	output(exec.Command("git", "clone", "--quiet", harness.Repo(), h.Path("clone")))
	h.Write("home/.claude.json", harness.Obj{"mcpServers": harness.Obj{"docs": h.Fake("docs").Entry()}})
	h.Env = append(h.Env, "PATH="+os.Getenv("PATH"))
	for name := range strings.FieldsSeq("GOCACHE GOMODCACHE GOPROXY GOSUMDB GOFLAGS GOTOOLCHAIN") {
		h.Env = append(h.Env, name+"="+output(exec.Command("go", "env", name)))
	}
	for _, key := range []string{"cache", "registry"} {
		h.Env = append(h.Env, "npm_config_"+key+"="+output(exec.Command("npm", "config", "get", key)))
	}
	return h, func(start string) string {
		line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(start) + `.*`).FindString(h.Read("clone/README.md"))
		if line == "" {
			t.Fatalf("the README has no command that starts with %q", start)
		}
		cmd := h.Command("sh", "-c", line)
		if strings.Contains(line, "mcpctl import") { // It asks only on a terminal.
			cmd = h.Command(harness.Need(t, "script"), "--quiet", "--return", "--command", line, os.DevNull)
			cmd.Stdin = strings.NewReader("y\n")
		}
		cmd.Dir = h.Path("clone")
		return output(cmd)
	}
}

func TestTheReadmeOnAFreshClone(t *testing.T) {
	t.Run("demo", func(t *testing.T) {
		h, run := newcomer(t)
		shown := run("make demo")
		t.Log(shown)
		for _, row := range []string{`memory +ready +shared +1 +4 `, `files +ready +per-project +1 +4 `, `thinking +idle +per-session +(0|-) +4 `} {
			harness.Equal(t, row, regexp.MustCompile(row).MatchString(shown), true)
		}
		harness.Lacks(t, "the user's own client", h.Read("home/.claude.json"), "mcpmux\"")
	})
	t.Run("install", func(t *testing.T) {
		h, run := newcomer(t)
		run("make install")
		harness.Contains(t, "the client's config", h.Read("home/.claude.json"), h.Path("home/.local/bin/mcpmux"))
	})
	t.Run("go", func(t *testing.T) {
		h, run := newcomer(t)
		// The clone stands in for the repository. Its dependencies come from the machine's cache, which is left as it is.
		downloads, err := exec.Command("go", "env", "GOMODCACHE").Output()
		if err != nil {
			t.Fatal(err)
		}
		h.Write("home/.gitconfig", "[url \"file://"+h.Path("clone")+"\"]\ninsteadOf = https://github.com/mcpmux/mcpmux\n")
		h.Env = append(h.Env, "GOMODCACHE="+h.Path("modules"), "GOFLAGS=-modcacherw", "GONOPROXY=github.com/mcpmux", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
			"GOPROXY=file://"+filepath.Join(strings.TrimSpace(string(downloads)), "cache", "download"))
		run("go install")
		mcpctl := h.Path("home/go/bin/mcpctl")
		harness.Equal(t, "import", h.Run(h.Command(mcpctl, "import", "--yes")).Code, 0)
		harness.Contains(t, "the client's config", h.Read("home/.claude.json"), h.Path("home/go/bin/mcpmux"))
		harness.Contains(t, "a call", h.Run(h.Command(mcpctl, "call", "docs__echo", "text=hello")).Output(), "hello")
		harness.Lacks(t, "the version", h.Run(h.Command(mcpctl, "version")).Output(), "development")
	})
	t.Run("tests", func(t *testing.T) {
		_, run := newcomer(t)
		t.Log(run("make test"))
	})
}
