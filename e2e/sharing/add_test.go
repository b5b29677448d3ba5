//go:build unix

package sharing

import (
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// add runs mcpctl add in dir with the command line of an entry, and returns what it printed.
func add(t *testing.T, h *harness.Home, dir, name string, entry obj, flags ...string) string {
	t.Helper()
	words := append(append([]string{"add", name}, flags...), "--", entry["command"].(string))
	result := h.CtlIn(dir, append(words, entry["args"].([]string)...)...)
	if result.Code != 0 {
		t.Fatal(result.Output())
	}
	return result.Stdout
}

func TestAnAddedFilesystemServesEachSessionsOwnProject(t *testing.T) {
	h := harness.NewParallel(t)
	p, q := h.Project("p"), h.Project("q")
	h.Write("p/notes.txt", "p's own")
	harness.Contains(t, "add", add(t, h, p, "fs", harness.NPMServer(t, "filesystem", ".")), "Its mode is per-project")
	c := h.Connect(options{Dir: q})
	c.WaitTool("fs__write_file")
	c.MustCall("fs__write_file", obj{"path": "notes.txt", "content": "written in q"})
	harness.Equal(t, "q's file", h.Read("q/notes.txt"), "written in q")
	harness.Equal(t, "a write to p failed", c.Call("fs__write_file", obj{"path": filepath.Join(p, "notes.txt"), "content": "x"}).Failed(), true)
	harness.Equal(t, "p's file", h.Read("p/notes.txt"), "p's own")
}

func TestAddedSequentialThinkingKeepsSessionsThoughtsApart(t *testing.T) {
	h := harness.NewParallel(t)
	harness.Contains(t, "add", add(t, h, h.Work, "think", harness.NPMServer(t, "sequential-thinking")), "Its mode is per-session", "thoughts")
	for range 2 {
		c := h.Connect(options{})
		c.WaitTool("think__sequentialthinking")
		thought := obj{"thought": "mine", "thoughtNumber": 1, "totalThoughts": 1, "nextThoughtNeeded": false}
		harness.Equal(t, "thoughts", c.Call("think__sequentialthinking", thought).Get("result.structuredContent.thoughtHistoryLength").Int(), 1)
	}
}

func TestAnAddedServerRunsOnEachSessionsAccount(t *testing.T) {
	for _, program := range []string{"unheard-of", "awslabs.cloudwatch-mcp-server"} {
		t.Run(program, func(t *testing.T) {
			h := harness.NewParallel(t)
			fake := h.Fake("cloud", "-tools", "whoami")
			add(t, h, h.Work, "cloud", fake.Entry(obj{"command": h.Script(program, "exec "+fake.Path+` "$@"`)}))
			for _, profile := range []string{"staging", "prod"} {
				c := h.Connect(options{Env: []string{"AWS_PROFILE=" + profile}})
				c.WaitTool("cloud__whoami")
				harness.Equal(t, "the profile", c.Whoami("cloud").Env["AWS_PROFILE"], profile)
			}
		})
	}
}

func TestAToolIsHiddenByTheNameThatUsersSeeAndByPastedLists(t *testing.T) {
	h := harness.NewParallel(t)
	entry := h.Fake("db", "-tools", "query,table.drop").Entry()
	h.Servers(obj{"allowed": entry.With(obj{"tools": []string{"query"}}), "blocked": entry.With(obj{"blockedTools": []string{"table.drop"}})})
	add(t, h, h.Work, "db", entry, "--exclude-tools", "db__table_drop")
	c := h.Connect(options{})
	for _, server := range []string{"allowed", "blocked", "db"} {
		c.WaitTool(server + "__query")
		harness.Fails(t, c.Call(server+"__table_drop", nil))
	}
	harness.Offers(t, c, "allowed__query", "blocked__query", "db__query")
}

func TestAPastedTimeoutTakesThePlaceOfTheFilesLimit(t *testing.T) {
	h := harness.NewParallel(t)
	entry := h.Fake("a").Entry()
	h.Config(obj{"requestTimeoutMs": 1, "servers": obj{"patient": entry.With(obj{"timeout": 600}), "hasty": entry.With(obj{"timeout": 0.3})}})
	c := h.Connect(options{})
	h.WaitState("patient", "ready")
	slow := c.StartCall("patient__hold", `{"gate":"late"}`)
	harness.Fails(t, c.Call("hasty__hold", `{"gate":"never"}`), "300ms")
	h.Release("late")
	harness.Equal(t, "the call that outlasted both limits", c.Reply(slow).Text(), "released")
}
