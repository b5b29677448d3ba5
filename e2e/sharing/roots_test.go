//go:build unix

package sharing

import (
	"flag"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

var firstCalls = flag.Int("roots.calls", 4, "the first calls that each case of TestAFirstCallNeverOvertakesTheRoots makes")

const withRoots = `{"roots":{"listChanged":true}}`

// callWithRoot calls a tool, and gives that one root whenever the client is asked meanwhile.
func callWithRoot(c *harness.Client, root, tool string, arguments obj) harness.Message {
	roots, params := obj{"roots": []obj{{"uri": "file://" + root}}}, obj{"name": tool, "arguments": arguments}
	for id := c.Start("tools/call", params); ; {
		m := c.WaitFor("a reply or a question", func(m harness.Message) bool { return m.Method() == "roots/list" || m.Method() == "" && m.ID() == id })
		switch {
		case m.Method() != "":
			c.Answer(m, roots)
		case m.Get("result.resultType").Str == "input_required":
			answers := obj{}
			m.Get("result.inputRequests").ForEach(func(key, _ gjson.Result) bool { answers[key.Str] = roots; return true })
			id = c.Start("tools/call", params.With(obj{"inputResponses": answers, "requestState": m.Get("result.requestState").Str}))
		default:
			return m
		}
	}
}

func TestAFirstCallNeverOvertakesTheRoots(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		secret, own := h.Write("src/b/secret.txt", "the secret"), h.Write("src/a/own.txt", "its own")
		h.Servers(obj{"fs": harness.NPMServer(t, "filesystem", h.Path("src")).With(obj{"mode": "per-session"})})
		client.Capabilities, client.Dir = withRoots, h.Project("src")
		for range *firstCalls {
			c := h.Connect(client)
			harness.Fails(t, callWithRoot(c, h.Path("src/a"), "fs__read_text_file", obj{"path": secret}), "Access denied")
			harness.Equal(t, "a file in the root", callWithRoot(c, h.Path("src/a"), "fs__read_text_file", obj{"path": own}).Text(), "its own")
			c.Close()
		}
	})
}

func TestSessionsWithEqualRootsShareAFilesystemServerAndAChangeMovesOneAway(t *testing.T) {
	h := harness.NewParallel(t)
	a, b := h.Write("src/a/file.txt", "in a"), h.Write("src/b/file.txt", "in b")
	server := harness.NPMServer(t, "filesystem", h.Path("src"))
	wrapped := options{Capabilities: withRoots, Dir: h.Project("src"), Args: append([]string{"--name", "fs", "--", harness.Node(t)}, server["args"].([]string)...)}
	read := func(c *harness.Client, root, path string) harness.Message {
		return callWithRoot(c, h.Path(root), "read_text_file", obj{"path": path})
	}
	running := func() (pids []int32) {
		for _, row := range h.Status().Instances("fs") {
			if row.GetState() == "ready" {
				pids = append(pids, row.GetPid())
			}
		}
		return pids
	}
	stays, moves := h.Connect(wrapped), h.Connect(wrapped)
	for _, c := range []*harness.Client{stays, moves} {
		harness.Fails(t, read(c, "src/a", b), "Access denied")
	}
	harness.Equal(t, "processes for equal roots", len(running()), 1)

	moves.Notify("notifications/roots/list_changed", nil)
	harness.Fails(t, read(moves, "src/b", a), "Access denied")
	harness.Equal(t, "a file in the new root", read(moves, "src/b", b).Text(), "in b")
	harness.Equal(t, "a file of the session that stayed", read(stays, "src/a", a).Text(), "in a")
	harness.Equal(t, "processes for different roots", len(running()), 2)
}
