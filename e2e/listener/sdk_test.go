package listener

import (
	"io"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func typeScriptClient(major, sdk string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		harness.NodeModule(t, "@modelcontextprotocol", sdk)
		return []string{harness.Node(t), harness.Repo("e2e", "listener", "sdk", "typescript.js"), major}
	}
}

// Each client gets progress, answers a question, and makes one more call after a restart of the daemon.
func TestClientsOnTheOfficialSDKs(t *testing.T) {
	for _, sdk := range []struct {
		name, revision string
		command        func(*testing.T) []string
	}{
		{"TypeScript 1", harness.Legacy, typeScriptClient("1", "sdk")},
		{"TypeScript 2", harness.Modern, typeScriptClient("2", "client")},
		{"Python", harness.Legacy, func(t *testing.T) []string {
			return []string{harness.Python(t), harness.Repo("e2e", "listener", "sdk", "python.py")}
		}},
		{"Go", harness.Modern, func(t *testing.T) []string { return []string{harness.Build(t, "e2e/listener/sdk/goclient")} }},
	} {
		t.Run(sdk.name, func(t *testing.T) {
			h, _, endpoint := serve(t)
			argv := sdk.command(t)
			cmd := h.Command(argv[0], append(argv[1:], endpoint.URL, endpoint.Token)...)
			input, err := cmd.StdinPipe()
			if err != nil {
				t.Fatal(err)
			}
			client := h.Start(cmd)
			await := func(text string) {
				t.Helper()
				harness.Eventually(t, text, func() bool { return client.Exited() || strings.Contains(client.Stdout(), text) })
				if !strings.Contains(client.Stdout(), text) {
					t.Fatalf("%q is missing from:\n%s", text, client.Stdout())
				}
			}
			await("progress 1\n")
			h.Release("reported")
			await("waiting\n")
			await(`"who":"me"`)
			if sessions := h.Status().GetSessions(); len(sessions) != 1 || sessions[0].GetProtocolVersion() != sdk.revision {
				t.Errorf("want one session of %s, got %v", sdk.revision, sessions)
			}
			h.MustCtl("restart")
			_, _ = io.WriteString(input, "\n")
			await("still here\n")
			if code := client.Wait(); code != 0 {
				t.Errorf("exit status %d", code)
			}
		})
	}
}
