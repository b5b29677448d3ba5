//go:build unix

package wrapped

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
	"github.com/mcpmux/mcpmux/e2e/harness"
)

const everyCapability = `{"roots":{"listChanged":true},"sampling":{},"elicitation":{},"experimental":{"vendor/x":{"n":1}}}`

func TestARealServerLooksTheSameThroughTheShim(t *testing.T) {
	for _, s := range pinned.All {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			program := harness.Repo("e2e", "bench", "catalogs", "node_modules", ".bin", s.Program)
			if _, err := os.Stat(program); err != nil {
				harness.Missing(t, "%v; run make e2e/bench/catalogs/node_modules", err)
			}
			h := harness.New(t)
			options := harness.Options{Version: harness.Modern, Capabilities: everyCapability}
			for name, value := range s.Env() {
				options.Env = append(options.Env, name+"="+value)
			}
			options.Env = append(options.Env, "NODE_OPTIONS=--require="+harness.Repo("e2e", "wrapped", "testdata", "offline.cjs"), "MEMORY_FILE_PATH="+h.Path("memory"))
			if s.Name == "everything" {
				// With roots it logs on a timer.
				options.Capabilities = `{"sampling":{},"elicitation":{}}`
			}
			compare(t, h, options, append([]string{program}, s.Args...), func(p *player) {
				p.call("no_such_tool", "{}")
				if s.Arguments != "" {
					p.call(s.Tool, s.Arguments)
					p.call(s.Tool, `{"thought":1,"message":2,"width":"3"}`)
				}
				if s.Name == "everything" {
					playEverything(p)
				}
			})
		})
	}
}

func playEverything(p *player) {
	p.call("get-tiny-image", "{}")
	p.call("get-resource-links", `{"count":2}`)
	p.call("get-structured-content", `{"location":"Chicago"}`)
	p.call("trigger-sampling-request", `{"prompt":"p"}`)
	p.call("trigger-elicitation-request", "{}")
	p.ask("tools/call", `{"name":"trigger-long-running-operation","arguments":{"duration":0.02,"steps":2},"_meta":{"progressToken":"mine"}}`)
	p.ask("prompts/get", `{"name":"args-prompt","arguments":{"city":"Oslo"}}`)
	p.ask("completion/complete", `{"ref":{"type":"ref/prompt","name":"completable-prompt"},"argument":{"name":"department","value":"E"}}`)
	p.ask("resources/read", `{"uri":"demo://resource/static/document/features.md"}`)
}

func TestAServerIsGivenTheSameThroughTheShim(t *testing.T) {
	for name, c := range map[string]struct {
		client string
		flags  []string
	}{
		"both legacy":     {harness.Legacy, nil},
		"an old client":   {"2024-11-05", nil},
		"an old server":   {harness.Legacy, []string{"-revision", "2025-03-26"}},
		"a legacy server": {harness.Modern, []string{"-page", "7"}},
		"both modern":     {harness.Modern, []string{"-era", "both"}},
		"a legacy client": {harness.Legacy, []string{"-era", "both"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			fake := h.Fake("fake", append(c.flags, "-instructions", "Use with care.")...)
			options := harness.Options{
				Version: c.client, Capabilities: everyCapability, Dir: h.Mkdir(h.Project("a project") + "/a folder"),
				Env: []string{"API_TOKEN=secret-0123456789", "CLAUDE_PROJECT_DIR=" + h.Path("a project"), "CLAUDE_CODE_SESSION_ID=1", "EMPTY=", "TERM=dumb"},
			}
			compare(t, h, options, append([]string{fake.Path}, fake.Args...), func(p *player) {
				var identity harness.Identity
				if err := json.Unmarshal([]byte(p.call("whoami", "{}").Text()), &identity); err != nil || identity.Dir != options.Dir {
					t.Errorf("it runs in %q (%v)", identity.Dir, err)
				}
				identity.PID = 0
				delete(identity.Env, "MCPMUX_TREE") // By this the daemon finds the processes that a server leaves.
				p.seen[len(p.seen)-1] = p.canonical(harness.JSON(identity))
				p.call("params", `{"big":9007199254740993,"text":"\u00e9"}`)
				p.call("raw", `{"result":{"resultType":"complete","content":[{"type":"hologram","uri":"file:///a"}],"vendor":1.0}}`)
				p.call("raw", `{"error":{"code":7,"message":"m","data":[1]}}`)
				p.call("ask", `{"method":"roots/list","params":{}}`)
				p.ask("tools/call", `{"name":"progress","arguments":{"count":2},"_meta":{"progressToken":7}}`)
				p.call("log", `{"count":1,"level":"error","text":"t"}`)
				p.ask("prompts/get", `{"name":"greet","arguments":{"who":"you"}}`)
				p.askIfLegacy("resources/subscribe", `{"uri":"file:///hello.txt"}`)
				p.call("update", `{"uri":"file:///hello.txt"}`)
				p.ask("resources/read", `{"uri":"file:///hello.txt"}`)
			})
		})
	}
}
