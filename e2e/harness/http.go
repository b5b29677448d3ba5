package harness

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// Endpoint is a URL of the daemon's HTTP listener, with a token.
type Endpoint struct {
	URL, Token string
	// Client has no proxy, and its connections end with the test.
	Client *http.Client
}

// FreeAddress returns a loopback address whose port is free.
func (h *Home) FreeAddress() string {
	h.tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.check(err)
	defer listener.Close()
	return listener.Addr().String()
}

// ServersOverHTTP writes a user config with these entries and a listener.
func (h *Home) ServersOverHTTP(entries Obj) {
	h.tb.Helper()
	h.Config(Obj{"servers": entries, "http": Obj{"listen": h.FreeAddress()}})
}

// Token runs mcpctl token create, which starts the daemon.
func (h *Home) Token(name string, flags ...string) Endpoint {
	h.tb.Helper()
	created := gjson.Parse(h.MustCtl(append([]string{"token", "create", name, "--json"}, flags...)...))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	h.tb.Cleanup(client.CloseIdleConnections)
	return Endpoint{URL: created.Get("url").Str, Token: created.Get("token").Str, Client: client}
}

// At returns the endpoint of one server under its own names.
func (e Endpoint) At(server string) Endpoint {
	e.URL += "/" + server
	return e
}

// Request has the headers that a client sends with that message, which may be "", but for a session's id.
func (e Endpoint) Request(ctx context.Context, method, line string) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, e.URL, strings.NewReader(line))
	if err != nil {
		panic(err)
	}
	r.Header.Set("Authorization", "Bearer "+e.Token)
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("Content-Type", "application/json")
	if m := (Message{line}); m.Meta(MetaPrefix + "protocolVersion").Exists() {
		r.Header.Set("Mcp-Protocol-Version", m.Meta(MetaPrefix+"protocolVersion").Str)
		r.Header.Set("Mcp-Method", m.Method())
		if name := cmp.Or(m.Get("params.name").Str, m.Get("params.uri").Str); name != "" {
			r.Header.Set("Mcp-Name", name)
		}
	}
	return r
}

// EachMessage reads a response of either kind, until it ends or take returns false.
func EachMessage(response *http.Response, take func(Message) bool) {
	isStream := response.Header.Get("Content-Type") == "text/event-stream"
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		text, isData := strings.CutPrefix(strings.TrimSpace(line), "data: ")
		if err != nil || (isData || !isStream) && !take(Message{text}) {
			return
		}
	}
}

// ConnectHTTP opens a session over HTTP. The client has no process. As in an
// SDK, a request whose connection fails gets an error, and is not sent again.
func (h *Home) ConnectHTTP(endpoint Endpoint, options Options) *Client {
	h.tb.Helper()
	input, stdin, err := os.Pipe()
	h.check(err)
	stdout, output, err := os.Pipe()
	h.check(err)
	c := &Client{
		Process: &Process{home: h, exited: make(chan struct{})},
		options: options, stdin: stdin, stdout: stdout, replies: map[string][]*heard{}, changed: make(chan struct{}),
	}
	relay := &httpRelay{Endpoint: endpoint, output: output}
	go func() {
		defer close(c.exited)
		go func() { relay.run(input); _, _ = input.Close(), output.Close() }()
		c.read(h)
	}()
	h.tb.Cleanup(func() { c.CloseStdin(); <-c.exited; _ = stdout.Close() })
	c.Handshake()
	return c
}

// httpRelay posts each line, and writes the messages of all responses as lines.
type httpRelay struct {
	Endpoint
	mu      sync.Mutex
	output  io.Writer
	session string
}

func (r *httpRelay) run(input io.Reader) {
	ctx, cancel := context.WithCancel(context.Background())
	var posts sync.WaitGroup
	for lines := bufio.NewReader(input); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		posts.Go(func() { r.send(ctx, http.MethodPost, Message{line}) })
	}
	cancel()
	posts.Wait()
	if r.session != "" {
		r.send(context.Background(), http.MethodDelete, Message{})
	}
}

func (r *httpRelay) send(ctx context.Context, method string, m Message) {
	request := r.Request(ctx, method, m.Raw)
	r.mu.Lock()
	if r.session != "" {
		request.Header.Set("Mcp-Session-Id", r.session)
	}
	r.mu.Unlock()
	owed := m.Method() != "" && m.ID() != ""
	response, err := r.Client.Do(request)
	if err == nil {
		defer response.Body.Close()
		err = fmt.Errorf("the response, with %s, ended", response.Status)
		EachMessage(response, func(reply Message) bool {
			if reply.Method() == "" && reply.ID() != m.ID() {
				err = fmt.Errorf("%s: %s", response.Status, reply)
				return false
			}
			owed = owed && reply.Method() != ""
			r.write(reply.Raw, response.Header.Get("Mcp-Session-Id"))
			return true
		})
	}
	if owed && ctx.Err() == nil {
		r.write(`{"jsonrpc":"2.0","id":`+m.ID()+`,"error":`+JSON(Obj{"code": -32000, "message": err.Error()})+`}`, "")
	}
}

func (r *httpRelay) write(line, session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = cmp.Or(r.session, session)
	_, _ = io.WriteString(r.output, line+"\n")
}
