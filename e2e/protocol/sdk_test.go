package protocol

import (
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func typeScriptSample(script, sdk string) func(*testing.T) obj {
	return func(t *testing.T) obj {
		harness.NodeModule(t, "@modelcontextprotocol", sdk)
		return obj{"command": harness.Node(t), "args": []string{harness.Repo("e2e", "servers", "sdk", script)}}
	}
}

func pythonSample(t *testing.T) obj {
	return obj{"command": harness.Python(t), "args": []string{harness.Repo("e2e", "servers", "sdk", "python.py")}}
}

func TestServersOnTheOfficialSDKs(t *testing.T) {
	t.Parallel()
	for name, entry := range map[string]func(*testing.T) obj{
		"TypeScript 1": typeScriptSample("typescript1.js", "sdk"),
		"TypeScript 2": typeScriptSample("typescript2.js", "server"),
		"Python":       pythonSample,
		"Go":           func(t *testing.T) obj { return obj{"command": harness.Build(t, "e2e/servers/sdk/gosample")} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "", "")
			r.Servers(obj{"sdk": entry(t)})
			r.waitReady("sdk")
			for _, r.client = range only("2025-06-18", legacy, modern) {
				c := r.connect()
				wantContains(t, harness.JSON(c.Tools()), "sdk__add", "sdk__greet")
				wantEqual(t, "the sum", c.Request("tools/call", `{"name":"sdk__add","arguments":{"a":2,"b":3},"_meta":{"progressToken":"p"}}`).Text(), "5")
				wantEqual(t, "progress", values(c.Received("notifications/progress"), "params.progressToken"), []string{"p"})
				d := startDialogue(t, c, harness.CallParams("sdk__greet", nil))
				wantJSON(t, d.question(), "params.message", `"Who?"`)
				wantEqual(t, "the greeting", d.answer(`{"action":"accept","content":{"who":"me"}}`).reply().Text(), "Hello, me")
				uri := c.MustRequest("resources/list", nil).Get("result.resources.0.uri").Str
				wantJSON(t, c.Request("resources/read", obj{"uri": uri}), "result.contents.0.[uri,text]", `["sdk://note://today","A note."]`)
				wantJSON(t, c.Request("prompts/get", `{"name":"sdk__review"}`), "result.messages.0.content.text", `"Review this."`)
			}
			wantEqual(t, "restarts", int(r.Status().Server("sdk").GetRestarts()), 0)
		})
	}
}
