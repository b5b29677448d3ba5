package protocol

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// script is what a client does with server-everything. NAME and URI stand for the prefixes.
var script = []struct{ method, params string }{
	{"logging/setLevel", `{"level":"debug"}`},
	{"ping", `{}`},
	{"tools/list", `{}`},
	{"prompts/list", `{}`},
	{"resources/list", `{}`},
	{"resources/templates/list", `{}`},
	{"tools/call", `{"name":"NAMEecho","arguments":{"message":"字 \u2028 <&> \ud83d\ude00"}}`},
	{"tools/call", `{"name":"NAMEget-sum","arguments":{"a":1e21,"b":0.10}}`},
	{"tools/call", `{"name":"NAMEget-sum","arguments":{"a":"one"}}`},
	{"tools/call", `{"name":"NAMEget-tiny-image"}`},
	{"tools/call", `{"name":"NAMEget-annotated-message","arguments":{"messageType":"error","includeImage":true}}`},
	{"tools/call", `{"name":"NAMEget-structured-content","arguments":{"location":"Chicago"}}`},
	{"tools/call", `{"name":"NAMEget-resource-links","arguments":{"count":3}}`},
	{"tools/call", `{"name":"NAMEget-resource-reference","arguments":{"resourceType":"Text","resourceId":2}}`},
	{"tools/call", `{"name":"NAMEtrigger-long-running-operation","arguments":{"duration":0.05,"steps":5},"_meta":{"progressToken":"p"}}`},
	{"tools/call", `{"name":"NAMEget-roots-list","arguments":{}}`},
	{"tools/call", `{"name":"NAMEtrigger-sampling-request","arguments":{"prompt":"Well?"}}`},
	{"tools/call", `{"name":"NAMEtrigger-elicitation-request","arguments":{}}`},
	{"tools/call", `{"name":"NAMEtrigger-url-elicitation","arguments":{"url":"https://example.com/in","elicitationId":"e1"}}`},
	{"tools/call", `{"name":"NAMEtrigger-url-elicitation","arguments":{"url":"https://example.com/in","errorPath":true}}`},
	{"prompts/get", `{"name":"NAMEsimple-prompt"}`},
	{"prompts/get", `{"name":"NAMEargs-prompt","arguments":{"city":"Oslo"}}`},
	{"prompts/get", `{"name":"NAMEargs-prompt","arguments":{}}`},
	{"prompts/get", `{"name":"NAMEresource-prompt","arguments":{"resourceType":"Text","resourceId":"1"}}`},
	{"completion/complete", `{"ref":{"type":"ref/prompt","name":"NAMEcompletable-prompt"},"argument":{"name":"name","value":""},"context":{"arguments":{"department":"Sales"}}}`},
	{"completion/complete", `{"ref":{"type":"ref/resource","uri":"URIdemo://resource/dynamic/text/{resourceId}"},"argument":{"name":"resourceId","value":"4"}}`},
	{"resources/read", `{"uri":"URIdemo://resource/static/document/features.md"}`},
	{"resources/read", `{"uri":"URIdemo://resource/dynamic/text/7"}`},
	{"resources/read", `{"uri":"URIdemo://nothing"}`},
	{"resources/subscribe", `{"uri":"URIdemo://resource/dynamic/text/7"}`},
	{"resources/unsubscribe", `{"uri":"URIdemo://resource/dynamic/text/7"}`},
}

var (
	prefixes = strings.NewReplacer("all__", "", "[all] ", "", "all://", "")
	// What differs between any two runs: clock times and UUIDs.
	accidents = regexp.MustCompile(`\d+:\d\d:\d\d.[AP]M|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// transcript plays the script, and returns the bytes that the client got but for names and ids.
func transcript(t *testing.T, c *client, namePrefix, uriPrefix string) []string {
	c.Handshake()
	// The first call starts the server, which then asks for the roots of its own accord.
	c.MustCall(namePrefix+"echo", `{"message":"start"}`)
	rootsOrReceipt := func(m message) bool { return m.Method() == roots || m.Method() == "notifications/message" }
	for m := c.WaitFor(roots, rootsOrReceipt); m.Method() == roots; m = c.WaitFor("the roots' receipt", rootsOrReceipt) {
		c.Answer(m, rootsAnswer)
	}
	c.WaitTool(namePrefix + "get-roots-list")
	preamble := len(c.Messages())

	answers := map[string]string{elicit: `{"action":"accept"}`, sample: sampleAnswer}
	for _, step := range script {
		d := &dialogue{t: t, c: c, id: c.Start(step.method, strings.NewReplacer("NAME", namePrefix, "URI", uriPrefix).Replace(step.params))}
		for m := d.next(); m.Method() != ""; m = d.next() {
			d.answer(answers[m.Method()])
		}
	}

	// The gateway counts subscriptions, so it confirms an end before the server hears of it.
	isLastLog := func(m message) bool { return strings.Contains(m.Get("params.data").Str, "Unsubscribe") }
	lastLog := c.WaitFor("the server's log of the last step", isLastLog)

	var lines []string
	for _, m := range append(slices.DeleteFunc(c.Messages()[preamble:], isLastLog), lastLog) {
		parts := []string{m.Method() + m.Get("params").Raw + m.Get("result").Raw + m.Get("error").Raw}
		if tools := m.Get("result.tools"); tools.Exists() {
			parts = nil
			for _, tool := range tools.Array() {
				if namePrefix == "" || !strings.HasPrefix(tool.Get("name").Str, "gateway_") {
					parts = append(parts, tool.Raw)
				}
			}
		}
		for _, part := range parts {
			if !strings.HasSuffix(m.Method(), "/list_changed") { // Notices may be merged, and come later.
				lines = append(lines, accidents.ReplaceAllString(prefixes.Replace(part), "*"))
			}
		}
	}
	return lines
}

func TestServerEverythingBehavesAsItDoesDirectly(t *testing.T) {
	r := newRig(t, legacy, legacy)
	entry := harness.NPMServer(t, "everything")
	r.Servers(obj{"all": entry.With(perSession)})
	options := func(args ...string) harness.Options {
		return harness.Options{Capabilities: allCapabilities, Args: args}
	}
	direct := r.Stdio(r.Command(harness.Node(t), entry["args"].([]string)...), options())
	want := transcript(t, direct, "", "")
	if len(want) < len(script) {
		t.Fatalf("the direct run has only %d messages", len(want))
	}

	passthrough := r.Shim(options("--passthrough", "all"))
	for name, got := range map[string][]string{
		"merged":      transcript(t, r.Shim(options()), "all__", "all://"),
		"passthrough": transcript(t, passthrough, "", ""),
	} {
		if slices.Equal(got, want) {
			continue
		}
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		t.Errorf("%s differs from message %d on:\n got %.1500s\nwant %.1500s", name, at, strings.Join(got[at:], "\n"), strings.Join(want[at:], "\n"))
	}
	for _, path := range []string{"result.serverInfo", "result.instructions", "result.capabilities"} {
		wantJSON(t, passthrough.Opening, path, direct.Opening.Get(path).Raw)
	}
}

func TestServerEverythingRunsATask(t *testing.T) {
	r := newRig(t, legacy, legacy)
	r.Servers(obj{"all": harness.NPMServer(t, "everything")})
	r.waitReady("all")
	c, other := r.connect(), r.connect()
	c.WaitTool("all__simulate-research-query")
	created := c.MustRequest("tools/call", `{"name":"all__simulate-research-query","arguments":{"topic":"python","ambiguous":true},"task":{}}`)
	task := obj{"taskId": created.Get("result.task.taskId").Str}
	d := &dialogue{t: t, c: c, id: c.Start("tasks/result", task)}
	d.question()
	wantContains(t, d.answer(`{"action":"accept","content":{"interpretation":"snake"}}`).reply().Text(), "snake")
	wantJSON(t, c.Request("tasks/get", task), "result.status", `"completed"`)
	wantJSON(t, other.Request("tasks/list", nil), "result.tasks", "[]")
	wantNever(t, other, created.Get("result.task.taskId").Str)
}

// server-everything logs the URI of each subscription as it takes it.
func TestALogAboutASubscriptionReachesNoOtherSession(t *testing.T) {
	r := newRig(t, legacy, legacy)
	r.Servers(obj{"all": harness.NPMServer(t, "everything")})
	r.waitReady("all")
	busy, subscriber := r.connect(), r.connect()
	busy.StartCall("all__trigger-long-running-operation", `{"duration":600,"steps":1}`)
	busy.MustCall("all__echo", `{"message":"the long call has arrived"}`)
	subscribe(subscriber, "all://demo://private")()
	busy.MustCall("all__echo", `{"message":"all logs have arrived"}`)
	wantNever(t, busy, "private")
}
