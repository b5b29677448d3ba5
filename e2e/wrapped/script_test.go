//go:build unix

package wrapped

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// player plays a script as a client, and writes down what it sees.
type player struct {
	*harness.Client
	t       *testing.T
	options harness.Options
	root    string
	// seen holds the responses in order, each after the progress and the questions that came before it.
	seen []string
}

// newPlayer starts the command. A Version that is modern is tried first, as Claude Code and Codex do.
func newPlayer(t *testing.T, h *harness.Home, options harness.Options, argv []string) *player {
	return &player{Client: h.Stdio(h.Command(argv[0], argv[1:]...), options), t: t, options: options, root: "file://" + h.Work}
}

func (p *player) open() {
	introduction := harness.Obj{"capabilities": json.RawMessage(p.options.Capabilities), "clientInfo": harness.Obj{"name": "harness", "version": "1.0"}}
	if p.Modern() {
		if !p.ask("server/discover", "{}").Failed() {
			return
		}
		p.options.Version = harness.Legacy
	}
	p.ask("initialize", introduction.With(harness.Obj{"protocolVersion": p.options.Version}))
	p.Notify("notifications/initialized", "{}")
}

var answers = map[string]string{
	"sampling/createMessage": `{"role":"assistant","model":"m","content":{"type":"text","text":"sampled"}}`,
	"elicitation/create":     `{"action":"decline"}`,
	"ping":                   `{}`,
}

func (p *player) ask(method string, params any) harness.Message {
	id := fmt.Sprintf(`"step %d"`, len(p.seen))
	if p.options.Version == harness.Modern {
		p.Send(p.Line(id, method, params))
	} else {
		p.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, harness.JSON(params)))
	}
	for {
		m := p.WaitFor("the reply to "+method, func(harness.Message) bool { return true })
		switch {
		case m.Method() == "":
			if m.ID() != id {
				p.t.Errorf("%s got the reply %s", id, m)
			}
			p.seen = append(p.seen, fmt.Sprintf("%s %.80s: %s", method, harness.JSON(params), p.canonical(m.Raw)))
			return m
		// These two come whenever a server starts, and that is later behind the shim. What they lead to is compared.
		case m.Method() == "roots/list":
			p.Answer(m, harness.Obj{"roots": []harness.Obj{{"uri": p.root, "name": "work"}}})
		case strings.HasSuffix(m.Method(), "/list_changed"):
		case m.ID() != "":
			p.Answer(m, answers[m.Method()])
			fallthrough
		default:
			p.seen = append(p.seen, p.canonical(m.Raw))
		}
	}
}

// canonical leaves out ids, which the client and the server choose, and the order of members.
func (p *player) canonical(text string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		p.t.Fatal(err)
	}
	if members, ok := value.(map[string]any); ok {
		delete(members, "id")
	}
	return harness.JSON(value)
}

// list notes a list of several pages as its items, since the daemon gives them all in one.
func (p *player) list(method, member string) {
	first, page := len(p.seen), p.ask(method, "{}")
	items := page.Get("result." + member).Array()
	for page.Get("result.nextCursor").Exists() {
		page = p.ask(method, `{"cursor":`+page.Get("result.nextCursor").Raw+`}`)
		items = append(items, page.Get("result."+member).Array()...)
	}
	if !page.Failed() {
		p.seen = append(p.seen[:first], method+": "+p.canonical(strings.Replace(page.Raw, page.Get("result."+member).Raw, "[]", 1)))
	}
	for _, item := range items {
		p.seen = append(p.seen, method+": "+item.Raw)
	}
}

// askIfLegacy is for the methods that the modern revision has dropped.
func (p *player) askIfLegacy(method string, params any) {
	if p.options.Version != harness.Modern {
		p.ask(method, params)
	}
}

func (p *player) call(tool string, arguments any) harness.Message {
	return p.ask("tools/call", harness.CallParams(tool, arguments))
}

// playCommon asks what any client may, whether or not the server offers it.
func (p *player) playCommon() {
	p.open()
	p.askIfLegacy("ping", "{}")
	p.list("tools/list", "tools")
	p.list("prompts/list", "prompts")
	p.list("resources/list", "resources")
	p.list("resources/templates/list", "resourceTemplates")
	p.ask("prompts/get", `{"name":"no_such_prompt"}`)
	p.ask("resources/read", `{"uri":"nothing://missing"}`)
	p.ask("completion/complete", `{"ref":{"type":"ref/prompt","name":"no_such_prompt"},"argument":{"name":"a","value":""}}`)
	p.askIfLegacy("logging/setLevel", `{"level":"debug"}`)
	p.ask("vendor/unknown", `{"big":9007199254740993}`)
	p.list("tools/list", "tools")
}

// compare plays the script directly, and then twice through the shim: the second time the daemon has the server's lists.
func compare(t *testing.T, h *harness.Home, options harness.Options, argv []string, script func(*player)) {
	play := func(argv []string) *player {
		p := newPlayer(t, h, options, argv)
		p.playCommon()
		script(p)
		p.Close()
		return p
	}
	want := play(argv).seen
	for _, session := range []string{"first", "second"} {
		p := play(append([]string{"mcpmux", "--name", "under test", "--"}, argv...))
		if strings.Contains(p.Stderr(), "mcpmux: running") {
			t.Fatalf("the daemon was left out: %s", p.Stderr())
		}
		if !slices.Equal(p.seen, want) {
			t.Errorf("the %s session differs:\n%s", session, differences(want, p.seen))
		}
	}
}

// differences shows the messages that one side alone has, each from near where it parts from its like.
func differences(direct, wrapped []string) string {
	var report strings.Builder
	show := func(label string, own, others []string) {
		for _, line := range own {
			if slices.Contains(others, line) {
				continue
			}
			from := 0
			for _, other := range others {
				same := 0
				for same < min(len(line), len(other)) && line[same] == other[same] {
					same++
				}
				from = max(from, same-30)
			}
			fmt.Fprintf(&report, "%s %.40s ... %.200s\n", label, line, line[from:])
		}
	}
	show("directly", direct, wrapped)
	show("wrapped ", wrapped, direct)
	return cmp.Or(report.String(), "in the order of its messages")
}
