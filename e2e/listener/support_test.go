package listener

import (
	"net/http"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type obj = harness.Obj

const (
	sessionHeader = "Mcp-Session-Id"
	ping          = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

// caller sends single HTTP requests, as one session if it has an id.
type caller struct {
	harness.Endpoint
	t       *testing.T
	session string
	modern  bool
}

func initializeLine(revision string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision + `","capabilities":{"elicitation":{}},"clientInfo":{"name":"raw","version":"1"}}}`
}

func connect(t *testing.T, endpoint harness.Endpoint, revision string) caller {
	t.Helper()
	c := caller{Endpoint: endpoint, t: t, modern: revision == harness.Modern}
	if !c.modern {
		c.session = c.want(http.StatusOK, http.MethodPost, initializeLine(revision)).header.Get(sessionHeader)
		c.want(http.StatusAccepted, http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return c
}

// line always has the id 1.
func (c caller) line(method string, params obj) string {
	if c.modern {
		meta, _ := params["_meta"].(obj)
		params = params.With(obj{"_meta": meta.With(obj{harness.MetaPrefix + "protocolVersion": harness.Modern, harness.MetaPrefix + "clientCapabilities": obj{}})})
	}
	return harness.JSON(obj{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

func (c caller) callLine(tool string, arguments obj) string {
	return c.line("tools/call", obj{"name": tool, "arguments": arguments})
}

type reply struct {
	status int
	header http.Header
	// messages is closed when the response ends.
	messages chan harness.Message
	close    func() error
}

func (r reply) all() (all []harness.Message) {
	for m := range r.messages {
		all = append(all, m)
	}
	return all
}

// request takes headers as names and values. An empty value removes one.
func (c caller) request(method, line string, headers ...string) *http.Request {
	r := c.Request(c.t.Context(), method, line)
	headers = append([]string{sessionHeader, c.session}, headers...)
	for at := 0; at < len(headers); at += 2 {
		if r.Header.Set(headers[at], headers[at+1]); headers[at+1] == "" {
			r.Header.Del(headers[at])
		}
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	return r
}

// do returns once the headers are in. Any goroutine may call it.
func (c caller) do(r *http.Request) reply {
	c.t.Helper()
	response, err := c.Client.Do(r) //nolint:bodyclose // The reader below closes it.
	got := reply{messages: make(chan harness.Message, 100)}
	if err != nil {
		if r.Context().Err() == nil {
			c.t.Error(err)
		}
		close(got.messages)
		return got
	}
	got.status, got.header, got.close = response.StatusCode, response.Header, response.Body.Close
	go func() {
		defer close(got.messages)
		defer response.Body.Close()
		harness.EachMessage(response, func(m harness.Message) bool { got.messages <- m; return true })
	}()
	return got
}

func (c caller) want(status int, method, line string, headers ...string) reply {
	c.t.Helper()
	got := c.do(c.request(method, line, headers...))
	if got.status != status {
		c.t.Fatalf("%s %.200s with %.200q: got %d %v, want %d", method, line, headers, got.status, <-got.messages, status)
	}
	return got
}

// post returns the first message of the response.
func (c caller) post(line string) harness.Message {
	c.t.Helper()
	return <-c.want(http.StatusOK, http.MethodPost, line).messages
}

// later posts in the background.
func (c caller) later(r *http.Request) <-chan reply {
	replied := make(chan reply, 1)
	go func() { replied <- c.do(r) }()
	return replied
}

// listen opens the stream for what belongs to no call.
func (c caller) listen() reply {
	c.t.Helper()
	if !c.modern {
		return c.want(http.StatusOK, http.MethodGet, "")
	}
	stream := c.want(http.StatusOK, http.MethodPost, c.line("subscriptions/listen", obj{"notifications": obj{"toolsListChanged": true}}))
	if first := <-stream.messages; first.Meta(harness.MetaPrefix+"subscriptionId").Raw != "1" {
		c.t.Fatalf("the listen began with %s", first)
	}
	return stream
}

// serve starts a daemon that has the fake server "a", and a token for everything.
func serve(t *testing.T, keys ...obj) (*harness.Home, *harness.Fake, harness.Endpoint) {
	t.Helper()
	h := harness.New(t)
	fake := h.Fake("a")
	h.ServersOverHTTP(obj{"a": fake.Entry(keys...)})
	endpoint := h.Token("all")
	h.WaitStatus("the server's lists", func(s harness.Status) bool { return len(keys) > 0 || s.Server("a").GetTools() > 0 })
	return h, fake, endpoint
}
