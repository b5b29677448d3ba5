//go:build unix

package launchers

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/registry"
)

type obj = harness.Obj

func wantIn(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}

func TestUpgradeOfTheRealMemoryServerKeepsItsData(t *testing.T) {
	t.Parallel()
	const name = "@modelcontextprotocol/server-memory"
	harness.Node(t)
	script, err := os.ReadFile(harness.Repo("e2e", "node_modules", name, "dist", "index.js"))
	if err != nil {
		harness.Missing(t, "%v; run make e2e/node_modules", err)
	}
	h, packages := harness.New(t), registry.New(t)
	// Node finds the server's dependencies in a folder above npm's cache.
	if err := os.Symlink(harness.Repo("e2e", "node_modules"), h.Mkdir("above")+"/node_modules"); err != nil {
		t.Fatal(err)
	}
	env := obj{"npm_config_cache": h.Path("above/cache")}
	for _, entry := range packages.Env() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	h.Servers(obj{"memory": obj{"command": "npx", "args": []string{"-y", name}, "env": env}, "plain": h.Fake("plain").Entry()})
	packages.PublishNode(registry.Release{Name: name, Version: "1.0.0", Program: "mcp-server-memory", Source: string(script)})

	c := h.Connect(harness.Options{})
	c.WaitTool("memory__create_entities")
	c.MustCall("memory__create_entities", `{"entities":[{"name":"kept","entityType":"note","observations":[]}]}`)
	wantIn(t, h.MustCtl("status", "memory"), "1.0.0")

	renamed := strings.ReplaceAll(string(script), `"search_nodes"`, `"find_nodes"`)
	packages.PublishNode(registry.Release{Name: name, Version: "2.0.0", Program: "mcp-server-memory", Source: renamed, Age: 5 * time.Hour})
	if got, want := h.MustCtl("upgrade"), "memory: "+name+" 1.0.0 -> 2.0.0, released 5h00m ago; restarted 1 process"; strings.Join(strings.Fields(got), " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	c.WaitTool("memory__find_nodes")
	wantIn(t, c.MustCall("memory__read_graph", nil), "kept")

	packages.SetDown(true)
	failed := h.Ctl("upgrade", "memory", "plain")
	if wantIn(t, failed.Output(), "the registry did not answer", "not started by npx"); failed.Code != 1 {
		t.Errorf("the exit code is %d", failed.Code)
	}
	asked := packages.Requests()
	h.MustCtl("restart")
	wantIn(t, c.MustCall("memory__read_graph", nil), "kept")
	if server := h.Status().Server("memory"); server.Version != "2.0.0" || packages.Requests() != asked {
		t.Errorf("a new daemon runs %q, and asked the registry %d times", server.Version, packages.Requests()-asked)
	}

	h.MustCtl("connect", "cursor")
	_, advised, _ := strings.Cut(h.Ctl("import", "--undo").Stderr, `"MEMORY_FILE_PATH": `)
	wantIn(t, h.Read(strings.Trim(advised, "\"\n")), "kept")
}
