package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// The newest revision of each era.
const (
	Legacy = "2025-11-25"
	Modern = "2026-07-28"
)

// Eras has one revision of each era, for tests that run in both.
var Eras = []string{Legacy, Modern}

// Revisions has every revision.
var Revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", Legacy, Modern}

// MetaPrefix opens the _meta keys of the modern era.
const MetaPrefix = "io.modelcontextprotocol/"

// Options describe a client. The zero value is a legacy one in Work.
type Options struct {
	// Version is the protocol revision.
	Version string
	// Capabilities is JSON text.
	Capabilities string
	// Name is the client's name.
	Name string
	// Args are the shim's arguments.
	Args []string
	// Dir is the working directory.
	Dir string
	// Env adds to the home's environment.
	Env []string
}

// Shim starts mcpmux, without a handshake.
func (h *Home) Shim(options Options) *Client {
	h.tb.Helper()
	return h.Stdio(h.Command("mcpmux", options.Args...), options)
}

// Connect starts mcpmux and opens a session.
func (h *Home) Connect(options Options) *Client {
	h.tb.Helper()
	c := h.Shim(options)
	c.Handshake()
	return c
}

// Modern reports the client's era.
func (c *Client) Modern() bool { return c.options.Version >= Modern }

// Handshake opens the session in the client's era, and sets Opening.
func (c *Client) Handshake() Message {
	c.home.tb.Helper()
	return c.must(c.TryHandshake())
}

// TryHandshake is Handshake with an error.
func (c *Client) TryHandshake() (Message, error) {
	method, params := "server/discover", "{}"
	if !c.Modern() {
		method, params = "initialize", "{"+c.introduction("", "capabilities")+"}"
	}
	var err error
	if c.Opening, err = c.TryRequest(method, params); err == nil && c.Opening.Failed() {
		err = fmt.Errorf("%s failed: %s", method, c.Opening)
	}
	if err == nil && !c.Modern() {
		err = c.TrySend(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return c.Opening, err
}

func (c *Client) introduction(prefix, capabilities string) string {
	return fmt.Sprintf(`"%sprotocolVersion":%q,"%s%s":%s,"%sclientInfo":{"name":%q,"version":"1.0"}`,
		prefix, cmp.Or(c.options.Version, Legacy), prefix, capabilities, cmp.Or(c.options.Capabilities, "{}"),
		prefix, cmp.Or(c.options.Name, "harness"))
}

// Line spells a request with an id given as JSON. For a modern client it adds
// the _meta keys of that era, and keeps all else as given.
func (c *Client) Line(id, method string, params any) string {
	text := JSON(params)
	if c.Modern() {
		keys := c.introduction(MetaPrefix, "clientCapabilities")
		if meta := gjson.Get(text, "_meta"); meta.Exists() {
			text = text[:meta.Index] + withMembers(meta.Raw, keys) + text[meta.Index+len(meta.Raw):]
		} else {
			text = withMembers(text, `"_meta":{`+keys+`}`)
		}
	}
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + text + `}`
}

func withMembers(object, members string) string {
	open := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(object), "}"))
	if open != "{" {
		open += ","
	}
	return open + members + "}"
}

// firstID leaves small ids to tests that choose their own.
const firstID = 1000

// Start sends a request, and returns its id for Reply.
func (c *Client) Start(method string, params any) string {
	c.home.tb.Helper()
	id, err := c.TryStart(method, params)
	c.home.check(err)
	return id
}

// TryStart is Start with an error.
func (c *Client) TryStart(method string, params any) (string, error) {
	id := strconv.FormatInt(firstID+c.lastID.Add(1), 10)
	return id, c.TrySend(c.Line(id, method, params))
}

// Request sends a request and waits for its response, which may be an error.
func (c *Client) Request(method string, params any) Message {
	c.home.tb.Helper()
	return c.must(c.TryRequest(method, params))
}

// TryRequest is Request with an error.
func (c *Client) TryRequest(method string, params any) (Message, error) {
	id, err := c.TryStart(method, params)
	if err != nil {
		return Message{}, err
	}
	return c.TryReply(id)
}

// MustRequest is a Request that has to succeed.
func (c *Client) MustRequest(method string, params any) Message {
	c.home.tb.Helper()
	reply := c.Request(method, params)
	if reply.Failed() {
		c.home.tb.Fatalf("%s %.300s failed: %s", method, JSON(params), reply)
	}
	return reply
}

// Notify sends a notification.
func (c *Client) Notify(method string, params any) {
	c.home.tb.Helper()
	c.Send(`{"jsonrpc":"2.0","method":"` + method + `","params":` + JSON(params) + `}`)
}

// Cancel cancels the request with an id given as JSON.
func (c *Client) Cancel(id string) {
	c.home.tb.Helper()
	c.Notify("notifications/cancelled", `{"requestId":`+id+`}`)
}

// Answer responds to a question with a result.
func (c *Client) Answer(question Message, result any) {
	c.home.tb.Helper()
	c.Send(`{"jsonrpc":"2.0","id":` + question.ID() + `,"result":` + JSON(result) + `}`)
}

// CallParams spells the params of tools/call.
func CallParams(tool string, arguments any) string {
	return `{"name":` + strconv.Quote(tool) + `,"arguments":` + JSON(arguments) + `}`
}

// StartCall sends a tool call, and returns its id for Reply.
func (c *Client) StartCall(tool string, arguments any) string {
	c.home.tb.Helper()
	return c.Start("tools/call", CallParams(tool, arguments))
}

// Call calls a tool, and returns the response, which may be an error.
func (c *Client) Call(tool string, arguments any) Message {
	c.home.tb.Helper()
	return c.Request("tools/call", CallParams(tool, arguments))
}

// MustCall is a Call that has to succeed. It returns the first text.
func (c *Client) MustCall(tool string, arguments any) string {
	c.home.tb.Helper()
	return c.MustRequest("tools/call", CallParams(tool, arguments)).Text()
}

// Tools lists the names of the tools.
func (c *Client) Tools() []string {
	c.home.tb.Helper()
	return c.MustRequest("tools/list", nil).Strings("result.tools.#.name")
}

// WaitTool lists until a tool is offered.
func (c *Client) WaitTool(tool string) {
	c.home.tb.Helper()
	Eventually(c.home.tb, "the tool "+tool, func() bool { return slices.Contains(c.Tools(), tool) })
}

// Listen makes a modern client hear of list changes, as a legacy one does anyway.
func (c *Client) Listen() {
	c.home.tb.Helper()
	if c.Modern() {
		c.Start("subscriptions/listen", `{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true}}`)
		c.Next("notifications/subscriptions/acknowledged")
	}
}
