//go:build clients && linux

package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// A second run starts while the first one's session is open, in another project.
func TestTwoRunsOfAClientShareAServer(t *testing.T) {
	for _, client := range []Client{Claude, Codex, Gemini} {
		for _, way := range []string{"wrapped", "config"} {
			t.Run(client.Program+"/"+way, func(t *testing.T) {
				h := harness.New(t)
				fake, shim := h.Fake("s"), harness.Bin(t, "mcpmux")
				servers := harness.Obj{"s": fake.Entry()}
				if way == "wrapped" {
					servers = harness.Obj{}
					words := strings.Join(append([]string{fake.Path}, fake.Args...), "' '")
					shim = h.Script("wrapped", fmt.Sprintf("exec '%s' --name s --mode shared -- '%s'", shim, words))
				}
				first := pointAt(h, shim)
				// Runs of one user have one temp folder and one model, though the stand-in moves.
				first.Env = []string{"TMPDIR=" + h.Mkdir("tmp")}
				h.Config(harness.Obj{"servers": servers, "ignoreEnv": []string{"*_BASE_URL"}})
				second := first
				second.Dir = h.Project("other")
				call := Call{Server: "mux", Tool: "echo", Arguments: `{"text":"hi"}`}
				outer := call
				outer.Before = func() { client.CallTool(t, second, call) }
				client.CallTool(t, first, outer)
				if calls := fake.Received("tools/call"); len(calls) != 2 || calls[0].PID != calls[1].PID {
					t.Errorf("want two calls to one process, got %v\n%s", calls, h.MustCtl("status"))
				}
			})
		}
	}
}
