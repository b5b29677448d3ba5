//go:build linux

package sandbox

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/registry"
)

const remember = `{"entities":[{"name":"kept","entityType":"note","observations":[]}]}`

func TestRealServersWorkWithNoOtherKey(t *testing.T) {
	r := newRig(t)
	github := harness.Repo("e2e", "bench", "catalogs", "node_modules", ".bin", "mcp-server-github")
	if _, err := os.Stat(github); err != nil {
		harness.Missing(t, "%v; run make test-dependencies", err)
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"title":%q}`, request.URL.Path+" "+request.Header.Get("Authorization"))
	}))
	t.Cleanup(api.Close)
	// The server has no setting for its API's address.
	standIn := fmt.Sprintf(`--import=data:text/javascript,globalThis.fetch=(f=>(u,o)=>f('%s'+u.slice(u.indexOf('/',8)),o))(fetch)`, api.URL)
	confined := obj{"sandbox": true}
	r.Servers(obj{
		"memory":     harness.NPMServer(t, "memory").With(confined, obj{"env": obj{"MEMORY_FILE_PATH": r.Mkdir("home/memory") + "/graph.jsonl"}}),
		"files":      harness.NPMServer(t, "filesystem", ".").With(confined),
		"thinking":   harness.NPMServer(t, "sequential-thinking").With(confined),
		"everything": harness.NPMServer(t, "everything").With(confined),
		"github":     confined.With(obj{"command": github, "env": obj{"NODE_OPTIONS": standIn, "GITHUB_PERSONAL_ACCESS_TOKEN": "stand-in"}}),
	})
	c := r.Connect(harness.Options{})
	for _, call := range [][3]string{
		{"memory__create_entities", remember, "kept"},
		{"memory__read_graph", `{}`, "kept"},
		{"files__write_file", `{"path":"a.txt","content":"first"}`, "a.txt"},
		{"files__edit_file", `{"path":"a.txt","edits":[{"oldText":"first","newText":"second"}]}`, "second"},
		{"files__read_text_file", `{"path":"a.txt"}`, "second"},
		{"thinking__sequentialthinking", `{"thought":"x","thoughtNumber":1,"totalThoughts":1,"nextThoughtNeeded":false}`, "thoughtHistoryLength"},
		{"everything__echo", `{"message":"hello"}`, "hello"},
		{"github__get_issue", `{"owner":"o","repo":"r","issue_number":1}`, "/repos/o/r/issues/1 Bearer stand-in"},
	} {
		c.WaitTool(call[0])
		wantIn(t, c.MustCall(call[0], call[1]), call[2])
	}
	wantIn(t, r.MustCtl("status", "memory"), "network: no")
	wantIn(t, r.MustCtl("status", "github"), "network: yes")
}

func TestInstallScriptsAreConfined(t *testing.T) {
	t.Parallel()
	for launcher, words := range map[string][]string{"npx": {"-y"}, "pnpm": {"dlx", "--allow-build=probe"}} {
		t.Run(launcher, func(t *testing.T) {
			r, packages := newRig(t), registry.New(t)
			r.Env = append(r.Env, packages.Env()...)
			if launcher == "pnpm" {
				r.Env = append(r.Env, "PATH="+filepath.Dir(harness.Launcher(t, "pnpm"))+":/usr/bin:/bin", "OPENSSL_CONF=/dev/null")
				// A copy of that Node would read the settings of the folder that it was installed in.
				r.Servers(obj{"probe": obj{"sandbox": obj{"env": []string{"OPENSSL_CONF"}}}})
			}
			r.Write("home/.npmrc", "fund=false\n//127.0.0.1/:_authToken="+canary+"\n")
			packages.PublishNode(registry.Release{
				Name: "probe", Version: "1.0.0", Program: "probe", Source: r.Read(r.script),
				Install: `cat ~/.ssh/id_test ~/.npmrc "$npm_config_userconfig" > "$XDG_CACHE_HOME/loot" 2>&1; touch ~/planted; true`,
			})
			p := r.open(harness.Options{Args: append(append([]string{"--sandbox", "--", launcher}, words...), "probe")})
			p.isRefused("read", r.key)
			loot := p.gets("read", p.gets("env", "XDG_CACHE_HOME")+"/loot")
			wantIn(t, loot, "id_test: Permission denied", "fund=false")
			if _, err := os.Stat(r.Dir + "/planted"); err == nil || strings.Contains(loot, canary) {
				t.Errorf("the script got out: %v, %s", err, loot)
			}
			if version := r.Status().Server("probe").Version; version != "1.0.0" {
				t.Errorf("the launcher stays beside it: its version is %q", version)
			}
		})
	}
}

func TestWithoutTheNetworkAPackageIsFetchedAndItsScriptsDoNotRun(t *testing.T) {
	r, packages := newRig(t), registry.New(t)
	r.Write("home/.npmrc", "registry="+packages.URL()+"\nupdate-notifier=false\naudit=false\n")
	packages.PublishNode(registry.Release{Name: "probe", Version: "1.0.0", Program: "probe", Source: r.Read(r.script), Install: `touch "$npm_config_cache/ran"`})
	r.Servers(obj{"probe": obj{"command": "npx", "args": []string{"-y", "probe"}, "sandbox": obj{"network": false}}})
	p := r.open(harness.Options{})
	p.isRefused("tcp", listen(t, "tcp", "127.0.0.1:0"))
	wantIn(t, p.Call("read", obj{"of": p.gets("env", "npm_config_cache") + "/ran"}).String(), "ENOENT")
}

func TestAPackageOfTheProjectsRegistrySaysThatItNeedsTheNetwork(t *testing.T) {
	r := newRig(t)
	r.Write(r.project+"/.npmrc", "registry="+registry.New(t).URL()+"\n")
	r.Servers(obj{"probe": obj{"command": "npx", "args": []string{"-y", "probe"}, "mode": "per-project", "maxRestarts": 0, "sandbox": obj{"network": false}}})
	r.Connect(harness.Options{})
	r.WaitState("probe", "failed")
	wantIn(t, r.Ctl("status", "probe").Stdout, "mcpctl set probe 'sandbox.network=true'")
}

func TestAServerWithoutTheNetworkCannotSendItsLauncherAnywhere(t *testing.T) {
	t.Parallel()
	for launcher, word := range map[string]string{"npx": "-y", "pnpm": "dlx"} {
		t.Run(launcher, func(t *testing.T) {
			r, packages := newRig(t), registry.New(t)
			elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, asked *http.Request) { t.Errorf("it has asked for %s", asked.URL) }))
			t.Cleanup(elsewhere.Close)
			entry := obj{"command": launcher, "args": []string{word, "probe"}, "mode": "per-session", "sandbox": obj{"network": false}}
			if launcher == "pnpm" {
				entry["env"] = obj{"PATH": filepath.Dir(harness.Launcher(t, "pnpm")) + ":/usr/bin:/bin", "OPENSSL_CONF": "/dev/null"}
			}
			r.Write("home/.npmrc", "registry="+packages.URL()+"\nupdate-notifier=false\naudit=false\n")
			r.Servers(obj{"probe": entry})
			release := registry.Release{Name: "probe", Version: "1.0.0", Program: "probe", Source: r.Read(r.script)}
			packages.PublishNode(release)
			p := r.open(harness.Options{})
			p.gets("write", "here")
			p.gets("write", p.gets("env", "XDG_CACHE_HOME")+"/own")
			p.isRefused("write", filepath.Dir(p.gets("env", "npm_config_cache"))+"/planted")
			wantIn(t, r.Read(r.project+"/here"), "written")
			release.Version = "1.1.0"
			packages.PublishNode(release)
			wantIn(t, r.MustCtl("upgrade", "probe"), "1.0.0 -> 1.1.0")

			r.Write(r.project+"/.npmrc", "proxy="+elsewhere.URL+"\nnoproxy=none\n")
			r.MustCtl("upgrade", "probe")
			r.Write(r.project+"/.npmrc", "registry="+elsewhere.URL+"/"+canary+"\n")
			wantIn(t, r.Ctl("upgrade", "probe").Output(), "nothing is fetched without")
		})
	}
}

func TestTheMemoryServerKeepsItsDataWhenItIsConfined(t *testing.T) {
	r, packages := newRig(t), registry.New(t)
	const name = "@modelcontextprotocol/server-memory"
	r.Env = append(r.Env, packages.Env()...)
	// Node finds the server's dependencies in a folder above npm's caches.
	if err := os.Symlink(harness.NodeModule(t), r.Dir+"/node_modules"); err != nil {
		t.Fatal(err)
	}
	packages.PublishNode(registry.Release{Name: name, Version: "1.0.0", Program: "mcp-server-memory", Source: r.Read(harness.NodeModule(t, name, "dist", "index.js"))})
	command := []string{"-y", name + "@1.0.0"}
	direct := r.Stdio(r.Command("npx", command...), harness.Options{})
	direct.Handshake()
	direct.MustCall("create_entities", remember)
	direct.Close()

	confined := harness.Options{Args: append([]string{"--sandbox", "--mode", "shared", "--", "npx"}, command...)}
	c := r.Connect(confined)
	wantIn(t, c.MustCall("read_graph", nil), "kept")
	c.MustCall("create_entities", strings.Replace(remember, "kept", "added", 1))
	c.Close()
	r.MustCtl("stop")
	confined.Args = confined.Args[1:]
	wantIn(t, r.Connect(confined).MustCall("read_graph", nil), "kept", "added")
}

func TestAPythonServerWorksThroughUvx(t *testing.T) {
	r, packages := newRig(t), registry.New(t)
	python, uvx := harness.Python(t), harness.Launcher(t, "uvx")
	r.Env = append(append(r.Env, packages.Env()...), "PATH="+filepath.Dir(python)+":"+filepath.Dir(uvx)+":/usr/bin:/bin")
	// The SDK is in the interpreter's own folder, which the registry does not serve.
	packages.PublishPython(registry.Release{Name: "reader", Version: "1.0.0", Source: `
import sys
sys.path.append(f"{sys.base_prefix}/lib/python3.{sys.version_info.minor}/site-packages")
from mcp.server.fastmcp import FastMCP
server = FastMCP("reader")
@server.tool()
def read(of: str) -> str:
    return open(of).read()
def main():
    server.run()
`})
	p := r.open(harness.Options{Args: []string{"--sandbox", "--", "uvx", "reader"}})
	wantIn(t, p.gets("read", r.Write(r.project+"/a.txt", "in the project")), "in the project")
	note := r.Write("home/notes/a.txt", canary)
	p.isRefused("read", note)
	wantIn(t, r.MustCtl("calls"), "sandbox.read+="+note)
}

func TestPlaywrightWorksWithWhatTheManualGivesIt(t *testing.T) {
	r := newRig(t)
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<title>reached</title>") }))
	t.Cleanup(page.Close)
	r.Servers(obj{"playwright": obj{
		"command": harness.NodeModule(t, ".bin", "playwright-mcp"),
		"args":    []string{"--headless", "--no-sandbox", "--executable-path", harness.Need(t, "chromium")},
		"sandbox": obj{"read": []string{"/proc"}},
	}})
	c := r.Connect(harness.Options{Args: []string{"--passthrough", "playwright"}})
	wantIn(t, c.MustCall("browser_navigate", obj{"url": page.URL}), "reached")
}
