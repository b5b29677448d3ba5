// Package protocol tests each MCP feature and ownership rule on the built
// binaries, in every pairing of a client's and a server's era.
package protocol

import (
	"cmp"
	"flag"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type (
	obj     = harness.Obj
	client  = harness.Client
	message = harness.Message
)

const (
	legacy = harness.Legacy
	modern = harness.Modern
	prefix = harness.MetaPrefix

	codeMethodNotFound = -32601
	codeInvalidParams  = -32602

	allCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{"listChanged":true}}`
)

var perSession = obj{"mode": "per-session"}

func TestMain(m *testing.M) {
	// A test that waits out a silent server or a task should not keep a core idle.
	_ = flag.Set("test.parallel", "6")
	m.Run()
}

// rig is a scratch home whose clients speak one revision and whose servers speak another.
type rig struct {
	*harness.Home
	t              *testing.T
	client, server string
}

func newRig(t *testing.T, client, server string) *rig {
	t.Parallel()
	return &rig{Home: harness.New(t), t: t, client: client, server: server}
}

func across(t *testing.T, clients, servers []string, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, client := range clients {
		for _, server := range servers {
			t.Run("client="+client+",server="+server, func(t *testing.T) { test(t, newRig(t, client, server)) })
		}
	}
}

func pairings(t *testing.T, test func(*testing.T, *rig)) { across(t, harness.Eras, harness.Eras, test) }

func only(revisions ...string) []string { return revisions }

func (r *rig) fake(name string, flags ...string) *harness.Fake {
	if r.server == modern {
		return r.Fake(name, append(flags, "-era", "modern")...)
	}
	return r.Fake(name, append(flags, "-revision", r.server)...)
}

// docs configures a single fake server of that name.
func (r *rig) docs(keys obj, flags ...string) *harness.Fake {
	docs := r.fake("docs", flags...)
	r.Servers(obj{"docs": docs.Entry(keys)})
	return docs
}

func (r *rig) connect(shimArgs ...string) *client {
	r.t.Helper()
	return r.connectWith(allCapabilities, shimArgs...)
}

func (r *rig) connectWith(capabilities string, shimArgs ...string) *client {
	r.t.Helper()
	return r.Connect(harness.Options{Version: r.client, Capabilities: capabilities, Args: shimArgs})
}

// settle returns once c has all that the docs server has sent it so far, so
// that a test can assert that something did not come.
func settle(c *client) { c.MustCall("docs__echo", nil) }

// hold starts a call that waits at a gate, and returns its id once the server has it.
func hold(c *client, server *harness.Fake, tool, arguments string) string {
	before := len(server.Received("tools/call"))
	id := c.StartCall(tool, arguments)
	server.Wait("tools/call", before+1)
	return id
}

// emit has the docs server send a notification.
func emit(c *client, method, params string) {
	c.MustCall("docs__notify", `{"method":"`+method+`","params":`+params+`}`)
}

// relay has the docs server return a result with these members.
func (r *rig) relay(c *client, members string) message {
	r.t.Helper()
	if r.server == modern {
		members = `"resultType":"complete",` + members
	}
	return c.MustRequest("tools/call", harness.CallParams("docs__raw", `{"result":{`+members+`}}`))
}

// with adds members to a JSON object.
func with(object, members string) string {
	return strings.TrimSuffix(object, "}") + "," + members + "}"
}

func metaPath(key string) string { return "_meta." + gjson.Escape(key) }

// wantJSON compares the value at a gjson path with JSON text. "" wants it absent.
func wantJSON(t *testing.T, m message, path, want string) {
	t.Helper()
	got := m.Get(path)
	if got.Exists() != (want != "") || !reflect.DeepEqual(got.Value(), gjson.Parse(want).Value()) {
		t.Errorf("%s is %s, want %s, in %s", path, cmp.Or(got.Raw, "absent"), cmp.Or(want, "absent"), m)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.1500s", part, text)
		}
	}
}

func wantCode(t *testing.T, m message, code int64) {
	t.Helper()
	if m.Code() != code {
		t.Errorf("want error %d, got %s", code, m)
	}
}

func wantFailure(t *testing.T, m message) {
	t.Helper()
	if !m.Failed() {
		t.Errorf("want a failure, got %s", m)
	}
}

// wantNever fails if any message to c so far holds the text.
func wantNever(t *testing.T, c *client, text string) {
	t.Helper()
	for _, m := range c.Messages() {
		if strings.Contains(m.Raw, text) {
			t.Errorf("the client must not see %q, but got %s", text, m)
		}
	}
}

// values collects what the messages have at a gjson path.
func values(messages []message, path string) []string {
	var found []string
	for _, m := range messages {
		found = append(found, m.Get(path).String())
	}
	return found
}
