//go:build unix

package sharing

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func listing(tools ...string) obj {
	var definitions []obj
	for _, name := range tools {
		definitions = append(definitions, obj{"name": name, "inputSchema": obj{"type": "object"}})
	}
	return obj{"tools": definitions}
}

// warmUp runs one daemon until it has stored what a server lists.
func warmUp(t *testing.T, h *harness.Home, tool string) {
	t.Helper()
	c := h.Connect(options{})
	c.WaitTool("a__" + tool)
	harness.WaitCatalog(t, h, tool)
	c.Close()
	h.MustCtl("stop")
}

func closeGate(t *testing.T, h *harness.Home, gate string) {
	t.Helper()
	if err := os.Remove(h.Path("gates/" + gate)); err != nil {
		t.Fatal(err)
	}
}

func TestAColdDaemonListsEverythingBeforeAnyServerAnswers(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		lists := h.Write("lists.json", listing("whoami", "older"))
		harness.OneServer(h, nil, "-start-gate", "up", "-lists", lists, "-instructions", "Ask politely.")
		h.Release("up")
		warmUp(t, h, "older")
		closeGate(t, h, "up")
		h.Write(lists, listing("whoami", "newer"))

		c := h.Connect(client)
		c.Listen()
		harness.Contains(t, "the instructions", harness.Instructions(c), "Ask politely.")
		harness.Offers(t, c, "a__whoami", "a__older")
		harness.Contains(t, "prompts", c.MustRequest("prompts/list", nil).Raw, "a__greet")
		harness.Contains(t, "resources", c.MustRequest("resources/list", nil).Raw, "a://file:///hello.txt")
		harness.Contains(t, "templates", c.MustRequest("resources/templates/list", nil).Raw, "a://file:///{name}")
		waiting := c.StartCall("a__whoami", nil)

		h.Release("up")
		harness.Equal(t, "whether the call that waited failed", c.Reply(waiting).Failed(), false)
		c.Next(harness.ToolsChanged)
		harness.Offers(t, c, "a__whoami", "a__newer")
	})
}

func TestAFailedRefreshKeepsTheStoredCatalog(t *testing.T) {
	h := harness.NewParallel(t)
	// The tool's name is in no argument, so only a catalog can put it into the state.
	fake := harness.OneServer(h, obj{"maxRestarts": 0}, "-lists", h.Write("lists.json", listing("kept", "notify")),
		"-fail-until", "starts", "-start-gate", "up", "-refuse", "tools/list", "-refuse-from", "refuses")
	h.Release("starts")
	h.Release("up")
	warmUp(t, h, "kept")
	stillStored := func() {
		t.Helper()
		h.MustCtl("stop")
		h.Release("starts")
		closeGate(t, h, "up")
		cold := h.Connect(options{})
		harness.Offers(t, cold, "a__kept", "a__notify")
		h.Release("up")
		cold.Close()
		h.MustCtl("stop")
	}

	// The server exits as it starts.
	closeGate(t, h, "starts")
	h.Daemon()
	h.WaitState("a", "failed")
	stillStored()

	// The server runs, and fails to list: at its start, and after it has announced a change.
	h.Release("refuses")
	c := h.Connect(options{})
	h.WaitStatus("the failure to be reported", func(s harness.Status) bool {
		return s.Server("a").GetState() == "ready" && strings.Contains(fmt.Sprint(s.Server("a").GetWarnings()), "refused on request")
	})
	before := len(fake.Received("tools/list"))
	c.MustCall("a__notify", obj{"method": harness.ToolsChanged})
	fake.Wait("tools/list", before+1)
	harness.Offers(t, c, "a__kept", "a__notify")
	c.Close()
	stillStored()
}

func TestStoredResourcesStayWithTheirIdentity(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, obj{"mode": "per-project", "lazy": true})
	first := h.Connect(options{Env: []string{"AWS_PROFILE=production"}})
	first.MustCall("a__add", `{"kind":"resources","name":"salaries"}`)
	harness.Contains(t, "its own resources", first.MustRequest("resources/list", nil).Raw, "salaries")
	first.Close()
	h.MustCtl("restart")
	harness.Lacks(t, "another profile's resources", h.Connect(options{Env: []string{"AWS_PROFILE=dev"}}).MustRequest("resources/list", nil).Raw, "salaries")
}

func TestDamagedStateIsSetAsideAndStopsNothing(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(string) string{
		"cut short":   func(text string) string { return text[:len(text)/2] },
		"empty":       func(string) string { return "" },
		"zeroed":      func(text string) string { return strings.Repeat("\x00", len(text)) },
		"wrong shape": func(string) string { return `{"version":"x","data":[null,1]}` },
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.NewParallel(t)
			harness.OneServer(h, nil, "-tools", "whoami")
			project := h.Project("project")
			h.Write("project/.mcp-mux.json", obj{"servers": obj{"p": h.Fake("p", "-tools", "whoami").Entry()}})
			h.MustCtl("trust", project, "--yes")
			warmUp(t, h, "whoami")
			var catalog string
			for path, text := range harness.StateFiles(h) {
				h.Write(path, damage(text))
				if strings.Contains(text, "inputSchema") {
					catalog = damage(text)
				}
			}

			c := h.Connect(options{Dir: project})
			harness.Offers(t, c, "a__whoami")
			h.MustCtl("trust", project, "--yes")
			c.WaitTool("p__whoami")
			harness.WaitCatalog(t, h, "whoami")
			for text := range maps.Values(harness.StateFiles(h)) {
				if text == catalog {
					return
				}
			}
			t.Error("the damaged catalog was not kept")
		})
	}
}

// A file size limit of zero fails every write as a full disk does, and needs no root.
func TestAFullDiskLosesNoEarlierState(t *testing.T) {
	h := harness.NewParallel(t)
	lists := h.Write("lists.json", listing("whoami", "older"))
	h.Servers(obj{"a": obj{"command": h.Fake("a").Path, "args": []string{"-lists", lists, "-stderr", "a log line"}}})
	for _, project := range []string{"first", "second"} {
		h.Write(filepath.Join(h.Project(project), ".mcp-mux.json"), obj{"servers": obj{"p": obj{"command": "true"}}})
	}
	h.MustCtl("trust", h.Path("first"), "--yes")
	warmUp(t, h, "older")
	h.Write(lists, listing("whoami", "newer"))

	const full = `ulimit -f 0; exec "$0" "$@"`
	c := h.Stdio(h.Command("/bin/sh", "-c", full, harness.Bin(t, "mcpmux")), options{})
	c.Handshake()
	c.WaitTool("a__newer")
	c.Whoami("a")
	refused := h.Run(h.Command("/bin/sh", "-c", full, harness.Bin(t, "mcpctl"), "trust", h.Path("second"), "--yes"))
	harness.Differ(t, "the exit status of an approval that was not saved", refused.Code, 0)
	c.Close()
	h.MustCtl("stop")

	harness.Contains(t, "the state", fmt.Sprint(harness.StateFiles(h)), "older")
	harness.Contains(t, "the approvals", h.MustCtl("trust", "--list"), h.Path("first"))
}
