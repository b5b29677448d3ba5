//go:build linux

package sharing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// browsing is a home with a site that shows its visitor's cookies, and Playwright with shareBrowser as "web".
type browsing struct {
	*harness.Home
	site    string
	command []string
}

func newBrowsing(t *testing.T) browsing {
	t.Helper()
	h := harness.New(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := r.FormValue("login"); name != "" {
			http.SetCookie(w, &http.Cookie{Name: "user", Value: name})
		}
		if r.URL.Path == "/file" {
			w.Header().Set("Content-Disposition", "attachment; filename=fetched.txt")
		}
		_, _ = fmt.Fprintf(w, `<title>cookies [%s]</title><script>console.error("visit" + location.search)</script>`, r.Header.Get("Cookie"))
	}))
	t.Cleanup(site.Close)
	h.Servers(obj{"web": obj{"shareBrowser": true}})
	return browsing{h, site.URL, []string{harness.NodeModule(t, ".bin", "playwright-mcp"), "--headless", "--executable-path", offlineChromium(t, h)}}
}

func (b browsing) session(o options, args ...string) *harness.Client {
	o.Args = slices.Concat([]string{"--name", "web", "--"}, b.command, args)
	return b.Connect(o)
}

func (b browsing) open(c *harness.Client, query string) string {
	return c.MustCall("browser_navigate", obj{"url": b.site + query})
}

// browsers leaves out Chromium's helpers.
func (b browsing) browsers() []int {
	helpers := b.PIDs("--type=")
	return slices.DeleteFunc(b.PIDs("--remote-debugging-pipe"), func(pid int) bool { return slices.Contains(helpers, pid) })
}

func (b browsing) servers() []int {
	var pids []int
	for _, instance := range b.Status().Instances("web") {
		if instance.Pid != 0 && !slices.Contains(pids, int(instance.Pid)) {
			pids = append(pids, int(instance.Pid))
		}
	}
	return pids
}

func listeningPorts(t *testing.T, pids []int) (ports []uint64) {
	t.Helper()
	const listening = 10
	proc, _ := procfs.NewDefaultFS()
	sockets, err := proc.NetTCP() //nolint:staticcheck // The table is small here, and netlink would be another module.
	if err != nil {
		t.Fatal(err)
	}
	sockets6, _ := proc.NetTCP6() //nolint:staticcheck // As above.
	for _, pid := range pids {
		process, _ := proc.Proc(pid)
		files, _ := process.FileDescriptorTargets()
		for _, socket := range append(sockets, sockets6...) {
			if socket.St == listening && slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
				ports = append(ports, socket.LocalPort)
			}
		}
	}
	return ports
}

func TestSessionsShareABrowserAndNothingInIt(t *testing.T) {
	t.Parallel()
	// The two folders pin different versions.
	for _, folder := range []string{"e2e", "e2e/bench/catalogs"} {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			b := newBrowsing(t)
			b.command[0] = harness.Repo(folder, "node_modules", ".bin", "playwright-mcp")
			if _, err := os.Stat(b.command[0]); err != nil {
				harness.Missing(t, "%v; run make test-dependencies", err)
			}
			keepsSessionsApart(t, b)
		})
	}
}

func keepsSessionsApart(t *testing.T, b browsing) {
	t.Helper()
	one, two := b.Project("one"), b.Project("two")
	first := b.session(options{Dir: one, Env: []string{"CLAUDE_CODE_SESSION_ID=1", "CLAUDE_PROJECT_DIR=" + one}})
	second := b.session(options{Dir: two, Env: []string{"CLAUDE_CODE_SESSION_ID=2", "CLAUDE_PROJECT_DIR=" + two}})
	b.open(first, "/?login=alice")
	harness.Contains(t, "the second session's page", b.open(second, "/?login=bob"), "cookies []")
	harness.Contains(t, "the first session's page", b.open(first, "/"), "cookies [user=alice]")
	harness.Equal(t, "servers", len(b.servers()), 1)
	harness.Equal(t, "browsers", len(b.browsers()), 1)
	harness.Equal(t, "open ports", len(listeningPorts(t, append(b.servers(), b.browsers()...))), 0)

	const run = "browser_run_code_unsafe"
	first.Call(run, obj{"code": `async page => { Promise.reject(new Error("alice's slip")); await page.title() }`})
	seen := second.MustCall("browser_tabs", obj{"action": "list"}) + second.MustCall("browser_console_messages", obj{"all": true}) +
		second.MustCall(run, obj{"code": `async page => Promise.all(page.context().browser().contexts().map(c => c.cookies()))`})
	if strings.Contains(seen, "alice") || !strings.Contains(seen, "visit?login=bob") {
		t.Errorf("the second session sees %s", seen)
	}

	second.MustCall("browser_take_screenshot", obj{"filename": "shot.png"})
	second.MustCall("browser_evaluate", obj{"function": `() => { location = "/file" }`})
	harness.Eventually(t, "the download in its session's folder", func() bool {
		_, err := os.Stat(filepath.Join(two, ".playwright-mcp", "fetched.txt"))
		return err == nil
	})
	shots, _ := filepath.Glob(filepath.Join(filepath.Dir(two), "*", "shot.png"))
	harness.Equal(t, "screenshots", fmt.Sprint(shots), fmt.Sprint([]string{filepath.Join(two, "shot.png")}))

	second.MustCall("browser_close", nil)
	harness.Contains(t, "the second session's page after browser_close", b.open(second, "/"), "cookies []")
	second.Close()
	harness.Contains(t, "the first session's page after the second has left", b.open(first, "/"), "cookies [user=alice]")
	running := append(b.servers(), b.browsers()...)
	first.Close()
	b.WaitGone(running...)
}

func TestEachSessionHearsOfTheSharedBrowsersEnd(t *testing.T) {
	t.Parallel()
	b := newBrowsing(t)
	sessions := []*harness.Client{b.session(options{}), b.session(options{})}
	for _, upset := range []func(){func() { b.Kill(b.browsers()[0]) }, func() { b.MustCtl("restart", "web") }, func() { b.MustCtl("restart") }} {
		for _, c := range sessions {
			harness.Contains(t, "a new context", b.open(c, "/?login=x"), "cookies []")
		}
		server := b.servers()
		harness.Equal(t, "servers", len(server), 1)
		upset()
		b.WaitGone(server...)
		for _, c := range sessions {
			harness.Contains(t, "the next call", c.Call("browser_snapshot", nil).String(), "state is gone")
		}
	}
}

func TestOnlyLikeSessionsShareABrowser(t *testing.T) {
	t.Parallel()
	b := newBrowsing(t)
	one, two := b.Project("one"), b.Project("two")
	for _, step := range []struct {
		what      string
		options   options
		args      []string
		processes int
	}{
		{"the first", options{Dir: one}, nil, 1},
		{"another folder", options{Dir: two}, nil, 1},
		{"another variable", options{Dir: one, Env: []string{"TEAM=other"}}, nil, 2},
		{"a relative path", options{Dir: one}, []string{"--output-dir", "out"}, 3},
		{"that path in another folder", options{Dir: two}, []string{"--output-dir", "out"}, 4},
		{"a profile", options{Dir: one}, []string{"--user-data-dir", b.Mkdir("profile")}, 5},
		{"that profile again", options{Dir: one}, []string{"--user-data-dir", b.Path("profile")}, 6},
	} {
		b.session(step.options, step.args...).MustCall("browser_close", nil)
		harness.Equal(t, "the processes after "+step.what, len(b.servers()), step.processes)
	}
	harness.Contains(t, "the log", b.MustCtl("logs", "web"), "a process for each session in spite of shareBrowser, since it names a profile")
}

func TestAPlaywrightThatDoesNotFitRunsForEachSession(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	entry := h.Fake("old").Entry()
	program := h.Path("playwright-mcp")
	if err := os.Symlink(entry["command"].(string), program); err != nil {
		t.Fatal(err)
	}
	h.Servers(obj{
		"web":  entry.With(obj{"command": program, "shareBrowser": true, "mode": "shared", "env": obj{"PLAYWRIGHT_MCP_ISOLATED": "1"}}),
		"docs": h.Fake("docs").Entry(obj{"shareBrowser": true}),
	})
	first, second := h.Connect(options{}), h.Connect(options{})
	if first.Whoami("web").PID == second.Whoami("web").PID {
		t.Error("two sessions have one process")
	}
	harness.Contains(t, "the log", h.MustCtl("logs", "web"), "in spite of shareBrowser, since this version")
	harness.Contains(t, "the status of another server", h.MustCtl("status", "docs"), `"shareBrowser" has no effect`)
}

func TestDoctorOffersOneBrowserAndNeverOneContext(t *testing.T) {
	t.Parallel()
	b := newBrowsing(t)
	b.Servers(obj{})
	var sessions []*harness.Client
	for range 3 {
		sessions = append(sessions, b.session(options{}))
		sessions[len(sessions)-1].MustCall("browser_close", nil)
	}
	advice := b.Ctl("doctor").Output()
	for _, want := range []string{"web runs 3 times", "would save about", "fix: mcpctl set web shareBrowser=true", "fix: mcpctl set web idleStopMs="} {
		harness.Contains(t, "the advice", advice, want)
	}
	harness.Equal(t, "advice to change the mode", strings.Contains(advice, "mode="), false)

	own := b.servers()
	b.MustCtl("set", "web", "shareBrowser=true")
	b.MustCtl("restart", "web")
	b.WaitGone(own...)
	for _, c := range sessions {
		harness.Contains(t, "the next call", c.Call("browser_snapshot", nil).String(), "state is gone")
		harness.Contains(t, "a new context", b.open(c, "/?login=x"), "cookies []")
	}
	harness.Equal(t, "servers", len(b.servers()), 1)
	harness.Equal(t, "advice that is left", strings.Contains(b.Ctl("doctor").Output(), "web runs"), false)
}

func TestASharedBrowserOfTheConfigTakesItsOptions(t *testing.T) {
	t.Parallel()
	b := newBrowsing(t)
	logins := b.Write("logins.json", `{"cookies":[{"name":"user","value":"saved","domain":"127.0.0.1","path":"/"}]}`)
	entry := obj{"command": b.command[0], "args": append(b.command[1:], "--storage-state", logins), "shareBrowser": true}
	b.Servers(obj{"web": entry, "confined": entry.With(obj{"sandbox": true})})
	var c *harness.Client
	for _, project := range []string{"one", "two"} {
		c = b.Connect(options{Dir: b.Project(project), Args: []string{"--passthrough", "web"}})
		harness.Contains(t, "a new context", b.open(c, "/?login="+project), "cookies [user=saved]")
	}
	harness.Equal(t, "servers", len(b.servers()), 1)
	harness.Contains(t, "a reply that is too large", c.Call("browser_run_code_unsafe", obj{"code": `async () => "x".repeat(65 << 20)`}).String(), "larger than 64 MiB")
	harness.Contains(t, "the next call", b.open(c, "/"), "cookies [user=two]")
	harness.Contains(t, "the status of a confined one", b.MustCtl("status", "confined"), `"shareBrowser" has no effect`)
}
