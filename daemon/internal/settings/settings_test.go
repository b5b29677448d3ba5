//go:build unix

package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/trust"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A home is a scratch home with a daemon's settings and a project folder p.
type home struct {
	*Settings
	t   testing.TB
	dir string
}

func newHome(t testing.TB) *home {
	h := &home{t: t, dir: config.RealPath(t.TempDir())}
	h.write("p/.git/HEAD", "")
	h.write("shell", "#!/bin/sh\nexit 1\n")
	h.start()
	return h
}

func (h *home) start() {
	h.Settings = New(Options{
		Layout:  paths.Under(h.at("mux")),
		BaseEnv: []string{"HOME=" + h.dir, "SHELL=" + h.at("shell"), "PATH=/usr/bin:/bin"},
	})
	h.t.Cleanup(h.Close)
}

func (h *home) at(name string) string { return filepath.Join(h.dir, name) }

func (h *home) check(errs ...error) {
	h.t.Helper()
	if err := errors.Join(errs...); err != nil {
		h.t.Fatal(err)
	}
}

func (h *home) write(name, content string) {
	h.t.Helper()
	h.check(os.MkdirAll(filepath.Dir(h.at(name)), 0o700), os.WriteFile(h.at(name), []byte(content), 0o700))
}

func (h *home) link(target, name string) {
	h.t.Helper()
	h.check(os.MkdirAll(filepath.Dir(h.at(name)), 0o700), os.Symlink(target, h.at("new-link")), os.Rename(h.at("new-link"), h.at(name)))
}

func (h *home) approve() {
	h.t.Helper()
	file, err := config.Load(h.at("p/.mcp-mux.json"))
	h.check(err)
	h.check(trust.Approve(h.layout, file))
}

func (h *home) plan(env ...string) plan.Plan { return h.Plan(plan.Session{Dir: h.at("p"), Env: env}) }

func running(command string) string { return `{"servers":{"a":{"command":"` + command + `"}}}` }

// entryRunning returns what the only server would run, "withheld", or "" if there is no server.
func entryRunning(p plan.Plan) string {
	switch {
	case len(p.Servers) == 0:
		return ""
	case p.Servers[0].Launch == nil:
		return "withheld"
	}
	return p.Servers[0].Launch.Command
}

func TestASameSizeSaveWithinOneTickIsSeen(t *testing.T) {
	h := newHome(t)
	tick := time.Now()
	for i, name := range []string{"one", "two"} {
		h.write("mux/config.json", running(name))
		h.check(os.Chtimes(h.layout.ConfigFile, tick, tick))
		if got := entryRunning(h.plan()) + entryRunning(h.Baseline()); got != name+name || h.Revision() != uint64(i) {
			t.Errorf("got %s at revision %d, want %s at %d", got, h.Revision(), name, i)
		}
	}
}

func TestTheLastGoodFileStaysInForce(t *testing.T) {
	h := newHome(t)
	for _, step := range []struct{ content, command, problem string }{
		{"{", "", "config.json:1: unexpected end"},
		{running("one"), "one", ""},
		{"{\n,", "one", "config.json:2: invalid JSON"},
		{strings.Repeat(" ", config.MaxFileBytes+1), "one", "last good version stays in force"},
		{running("two"), "two", ""},
		{"", "", ""},
	} {
		h.write("mux/config.json", step.content)
		p := h.plan()
		if problems := strings.Join(p.Problems, ""); entryRunning(p) != step.command || !strings.Contains(problems, step.problem) || (problems == "") != (step.problem == "") {
			t.Errorf("after %.20q: got %s, %q", step.content, entryRunning(p), problems)
		}
	}
}

func TestAGivenFileStandsAloneAndNeedsNoApproval(t *testing.T) {
	h := newHome(t)
	h.write("mux/config.json", `{"servers":{"user":{"command":"x"}}}`)
	session := plan.Session{Dir: h.at("p"), ConfigFile: h.at("given/c.json")}
	if p := h.Plan(session); len(p.Servers) > 0 || len(p.Problems) != 1 || !slices.Contains(p.Watch, session.ConfigFile) {
		t.Errorf("a missing file gave %+v", p)
	}
	h.write("given/c.json", running("given"))
	if p := h.Plan(session); len(p.Servers) != 1 || entryRunning(p) != "given" || p.Servers[0].Launch.Dir != h.at("given") || p.ProjectFile != session.ConfigFile {
		t.Errorf("got %+v", p)
	}
}

func TestADamagedStoreApprovesNothing(t *testing.T) {
	h := newHome(t)
	h.write("p/.mcp-mux.json", running("x"))
	h.approve()
	h.write("mux/approvals.json", "{")
	if p := h.plan(); entryRunning(p) != "withheld" || !strings.Contains(fmt.Sprint(p.Problems), "damaged") {
		t.Errorf("got %+v", p)
	}
	h.approve()
	if p := h.plan(); entryRunning(p) != "x" || len(p.Problems) > 0 {
		t.Errorf("after a new approval: %+v", p)
	}
}

func TestPathIsComparedByWhereItsLinksLeadNow(t *testing.T) {
	h := newHome(t)
	h.write("mux/config.json", `{"servers":{"a":{"command":"x","mode":"per-project"}}}`)
	h.write("v1/node", "")
	h.write("v2/node", "")
	identity := func(dir string) string { return h.plan("PATH=" + h.at(dir)).Servers[0].Launch.Identity }
	for _, version := range []string{"v1", "v2"} {
		h.link(version, "current")
		if identity("current") != identity(version) || identity("v1") == identity("v2") {
			t.Errorf("the link to %s was not resolved", version)
		}
	}
}

func TestANewFolderOfTheSamePathIsAnotherProject(t *testing.T) {
	h := newHome(t)
	h.write("mux/config.json", `{"servers":{"a":{"command":"x","mode":"per-project"}}}`)
	launch := func() *plan.Launch { return h.plan().Servers[0].Launch }
	// Birth times are as coarse as the kernel's tick.
	time.Sleep(20 * time.Millisecond)
	first := launch()
	if h.write("p/new-file", ""); launch().Identity != first.Identity {
		t.Error("a new file made another project of the folder")
	}
	h.check(os.RemoveAll(h.at("p")))
	if h.write("p/.git/HEAD", ""); !strings.Contains(plan.Differences(first, launch()), "made anew") {
		t.Error("the new folder would get the process of the deleted one")
	}
}

func TestBuildFollowsTheProgramTheScriptAndThePackage(t *testing.T) {
	h := newHome(t)
	h.write("mux/config.json", `{"servers":{"a":{"command":"run","args":["main.js","--db=data.db"]},"b":{"command":"npx","args":["pkg"],"mode":"per-project"}}}`)
	h.write("p/node_modules/pkg/package.json", `{"version":"1.0.0"}`)
	h.write("bin/other", "")
	launches := func() [2]*plan.Launch {
		servers := h.plan("PATH=" + h.at("bin")).Servers
		return [2]*plan.Launch{servers[0].Launch, servers[1].Launch}
	}
	for _, step := range []struct {
		file, content string
		changes       [2]bool
	}{
		{"bin/run", "#!/bin/sh", [2]bool{true, false}},
		{"bin/run", "#!/bin/bash", [2]bool{true, false}},
		{"p/main.js", "1", [2]bool{true, false}},
		{"p/main.js", "22", [2]bool{true, false}},
		{"p/data.db", "rows", [2]bool{}},
		{"p/node_modules/pkg/package.json", `{"version":"1.0.0"}`, [2]bool{}},
		{"p/node_modules/pkg/package.json", `{"version":"1.0.1"}`, [2]bool{false, true}},
	} {
		before := launches()
		h.write(step.file, step.content)
		for i, after := range launches() {
			if (after.Build != before[i].Build) != step.changes[i] || after.Identity != before[i].Identity || after.CatalogKey != before[i].CatalogKey {
				t.Errorf("after %q in %s, %s went from %+v to %+v", step.content, step.file, after.Name, before[i], after)
			}
		}
	}
}

func TestTheDaemonsOwnPlanTakesTheFirstSessionsAgent(t *testing.T) {
	h := newHome(t)
	h.write("mux/config.json", running("x"))
	identity := func(id, agent string) string {
		return h.Plan(plan.Session{ID: id, Dir: h.at("p"), Env: []string{"SSH_AUTH_SOCK=" + agent}}).Servers[0].Launch.Identity
	}
	identity("", "/of-a-command")
	first, second := identity("1", "/first"), identity("2", "/second")
	if own := h.Baseline().Servers[0].Launch.Identity; own != first || own == second || len(h.Changed()) == 0 {
		t.Error("the daemon keeps a process that no session uses")
	}
}

func TestFixed(t *testing.T) {
	dir := config.RealPath(t.TempDir())
	if _, err := Fixed([]byte("{\n,"), dir); err == nil || !strings.Contains(err.Error(), ":2:") {
		t.Errorf("a broken config gave %v", err)
	}
	s, err := Fixed([]byte(running("${X}")), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	p := s.Plan(plan.Session{Dir: dir, Env: []string{"X=x"}})
	s.Watch(p.Watch)
	if written, _ := os.ReadDir(dir); entryRunning(p) != "x" || p.Servers[0].Launch.Dir != dir || len(written) > 0 {
		t.Errorf("got %+v, and the files %v", p, written)
	}
}

func TestConcurrentPlansDuringSavesSeeWholeVersions(t *testing.T) {
	h := newHome(t)
	h.write("mux/config.json", running("v"))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 100 {
				p := h.plan()
				h.Watch(p.Watch)
				if !strings.HasPrefix(entryRunning(p), "v") {
					t.Errorf("got %+v", p)
				}
			}
		})
	}
	for i := range 50 {
		h.write("draft", running(fmt.Sprint("v", i)))
		h.check(os.Rename(h.at("draft"), h.layout.ConfigFile))
	}
	group.Wait()
	if got := entryRunning(h.plan()); got != "v49" {
		t.Errorf("the last save gave %s", got)
	}
}

func BenchmarkPlan(b *testing.B) {
	h := newHome(b)
	var servers []string
	for i := range 9 {
		servers = append(servers, fmt.Sprintf(`"s%d":{"command":"npx","args":["-y","package"],"env":{"TOKEN":"${V1}"}}`, i))
	}
	h.write("p/.mcp-mux.json", `{"servers":{`+strings.Join(servers, ",")+`}}`)
	h.approve()
	env := []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	for i := range 60 {
		env = append(env, fmt.Sprintf("V%d=some value", i))
	}
	b.ReportAllocs()
	for b.Loop() {
		h.plan(env...)
	}
}

func TestAWrappedServerIsNotTakenOutOfAProjectThatDecidesWhatItRuns(t *testing.T) {
	const memory = "npx -y @modelcontextprotocol/server-memory"
	for _, c := range []struct {
		line, path, file, content string
		want                      config.Mode
	}{
		{memory, "bin", ".npmrc", "save-exact=true\n@ours:registry=https://h\n", config.Shared},
		{memory, "bin", ".npmrc", "save-exact=true\r\nregistry = https://h\r\n", config.PerProject},
		{memory, "bin", ".tool-versions", "nodejs 22", config.Shared},
		{memory, "shims", ".tool-versions", "nodejs 22", config.PerProject},
		{memory, "shims", "README", "", config.Shared},
		{"uv run mcp-server-fetch", "bin", "README", "", config.PerProject},
	} {
		h := newHome(t)
		h.write(c.path+"/npx", "#!/bin/sh")
		h.write("p/"+c.file, c.content)
		words := strings.Fields(c.line)
		session := plan.Session{Dir: h.at("p"), Env: []string{"PATH=" + h.at(c.path)}, Wrapped: &plan.Wrapped{Command: words[0], Args: words[1:]}}
		if got := h.Plan(session).Servers[0]; got.Mode != c.want {
			t.Errorf("%+v: got %s: %s", c, got.Mode, got.ModeReason)
		}
	}
}
