package listener

import (
	"bufio"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestRefusals(t *testing.T) {
	h, fake, endpoint := serve(t)
	c, modern := connect(t, endpoint, harness.Legacy), connect(t, endpoint, harness.Modern)
	call, own := c.callLine("a__echo", nil), strings.TrimSuffix(endpoint.URL, "/mcp")
	for _, row := range []struct {
		status        int
		header, value string
	}{
		{401, "Authorization", ""},
		{401, "Authorization", "Bearer "},
		{401, "Authorization", "Bearer " + endpoint.Token + "x"},
		{401, "Authorization", "Basic " + endpoint.Token},
		{404, "Authorization", "Bearer " + h.Token("other").Token},
		{403, "Origin", "http://page.invalid"},
		{403, "Origin", "null"},
		{403, "Origin", "http://localhost:1"},
		{403, "Host", "page.invalid"},
		{403, "Host", "localhost.page.invalid"},
		{400, sessionHeader, ""},
		{404, sessionHeader, "../other"},
		{400, "Mcp-Protocol-Version", "1999-01-01"},
		{415, "Content-Type", "text/plain"},
		{431, "X-Long", strings.Repeat("x", 80<<10)},
	} {
		got := c.want(row.status, http.MethodPost, call, row.header, row.value)
		if challenge := got.header.Get("WWW-Authenticate"); row.status == 401 && challenge != `Bearer realm="mcpmux"` {
			t.Errorf("the challenge is %q", challenge)
		}
	}
	for _, header := range []string{"Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name"} {
		for _, value := range []string{"", "other"} {
			if got := <-modern.want(400, http.MethodPost, modern.callLine("a__echo", nil), header, value).messages; got.Code() != -32020 || got.ID() != "1" {
				t.Errorf("%s %q: %s", header, value, got)
			}
		}
	}
	c.want(400, http.MethodPost, `{"jsonrpc":`)
	c.want(413, http.MethodPost, initializeLine(strings.Repeat("x", 65<<10)))
	modern.want(404, http.MethodPost, modern.line("no/such", nil))
	modern.want(405, http.MethodGet, "")
	modern.want(405, http.MethodDelete, "")
	elsewhere := c
	elsewhere.Endpoint = endpoint.At("a")
	elsewhere.want(404, http.MethodPost, ping)
	for _, path := range []string{"/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server/mcp", "/mcp/.well-known/openid-configuration", "/register"} {
		elsewhere.URL = own + path
		elsewhere.want(404, http.MethodGet, "", "Authorization", "")
	}
	if ran := fake.Received("tools/call"); len(ran) > 0 {
		t.Errorf("a refused call ran: %v", ran)
	}

	c.want(200, http.MethodPost, call, "Origin", own)
	c.want(200, http.MethodPost, call, "Host", "host.docker.internal:7411")
	c.want(200, http.MethodDelete, "")
	c.want(404, http.MethodPost, call)
}

func TestALargeBodyIsRefusedBeforeItIsSent(t *testing.T) {
	_, _, endpoint := serve(t)
	address, _ := url.Parse(endpoint.URL)
	conn, err := net.Dial("tcp", address.Host)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", endpoint.Token, 64<<20+1)
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, " 413 ") {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestATokenDecidesTheServersAndTheProject(t *testing.T) {
	h := harness.New(t)
	project := h.Project("project")
	// A repository in the home folder is not the project of a token that has none.
	h.Project(h.Dir)
	h.ServersOverHTTP(obj{"a": h.Fake("a").Entry(obj{"mode": "per-session"}), "b": h.Fake("b").Entry()})
	narrow, wide := h.Token("narrow", "--only", "a", "--project", project), h.Token("wide")
	c := h.ConnectHTTP(narrow, harness.Options{Capabilities: `{"roots":{}}`})
	if tools := c.Tools(); !slices.Contains(tools, "a__echo") || slices.Contains(tools, "b__echo") || !c.Call("b__echo", nil).Failed() {
		t.Errorf("the tools are %v", tools)
	}
	if dir := c.Whoami("a").Dir; dir != project {
		t.Errorf("it runs in %s", dir)
	}
	if dir := h.ConnectHTTP(wide, harness.Options{}).Whoami("a").Dir; !strings.HasPrefix(dir, h.Layout.StateDir) {
		t.Errorf("without a project it runs in %s", dir)
	}
	for _, server := range []string{"b", "!a", "a,b"} {
		caller{Endpoint: narrow.At(server), t: t}.want(403, http.MethodPost, initializeLine(harness.Legacy))
	}
	if got := h.ConnectHTTP(narrow.At("a"), harness.Options{}).MustCall("echo", obj{"text": "own name"}); got != "own name" {
		t.Errorf("got %s", got)
	}

	roots, ask := obj{"roots": []obj{{"uri": "file:///elsewhere"}}}, obj{"method": "roots/list"}
	id := c.StartCall("a__ask", ask)
	c.Answer(c.Next("roots/list"), roots)
	modern := h.ConnectHTTP(narrow, harness.Options{Version: harness.Modern, Capabilities: `{"roots":{}}`})
	round, responses := modern.Call("a__ask", ask), obj{}
	for key := range round.Get("result.inputRequests").Map() {
		responses[key] = roots
	}
	retried := modern.Request("tools/call", obj{"name": "a__ask", "arguments": ask, "requestState": round.Get("result.requestState").Str, "inputResponses": responses})
	for _, got := range []string{c.Reply(id).Text(), retried.Text()} {
		if strings.Contains(got, "elsewhere") || !strings.Contains(got, "file://"+project) {
			t.Errorf("the server was given the roots %s", got)
		}
	}
}

func TestALimitedTokenGetsNoTenantTool(t *testing.T) {
	h := harness.New(t)
	h.Config(obj{
		"servers": obj{"a": h.Fake("a").Entry()}, "http": obj{"listen": h.FreeAddress()},
		"tenantContext": obj{"baseUrl": "http://" + h.FreeAddress(), "apiKey": "key"},
	})
	const tool = "get_tenant_context"
	if tools := h.ConnectHTTP(h.Token("wide"), harness.Options{}).Tools(); !slices.Contains(tools, tool) {
		t.Errorf("a token for everything has %v", tools)
	}
	narrow := h.ConnectHTTP(h.Token("narrow", "--only", "a"), harness.Options{})
	if tools, reply := narrow.Tools(), narrow.Call(tool, nil); slices.Contains(tools, tool) || reply.Code() != -32602 {
		t.Errorf("a limited token has %v, and got %s", tools, reply)
	}
}

func TestTokenCommands(t *testing.T) {
	h, fake, endpoint := serve(t)
	printed := h.MustCtl("token", "create", "second", "--only", "a")
	for _, want := range []string{endpoint.URL, "claude mcp add", "Codex", "Gemini CLI", "Cursor", "VS Code"} {
		if !strings.Contains(printed, want) {
			t.Errorf("%q is missing from:\n%s", want, printed)
		}
	}
	for _, args := range [][]string{
		{"create", "all"}, {"create", "a b"}, {"create", "x", "--only", ""}, {"create", "x", "--project", ""}, {"create", "x", "--project", "missing"}, {"revoke", "x"},
	} {
		if got := h.Ctl(append([]string{"token"}, args...)...); got.Code == 0 {
			t.Errorf("%q: %+v", args, got)
		}
	}
	legacy, modern := connect(t, endpoint, harness.Legacy), connect(t, endpoint, harness.Modern)
	streams := []reply{legacy.listen(), modern.listen()}
	held := legacy.later(legacy.request(http.MethodPost, legacy.callLine("a__hold", obj{"gate": "never"})))
	fake.Wait("tools/call", 1)
	_ = filepath.WalkDir(h.Dir, func(path string, file fs.DirEntry, _ error) error {
		if file.Type().IsRegular() && (strings.Contains(h.Read(path), endpoint.Token) || strings.Contains(path+h.Read(path), legacy.session)) {
			t.Errorf("%s holds the token or the session's id", path)
		}
		return nil
	})
	if status := h.MustCtl("status"); !strings.Contains(status, "token all") || !strings.Contains(status, endpoint.URL) {
		t.Errorf("the status is:\n%s", status)
	}

	h.MustCtl("token", "revoke", "all")
	if sessions := h.Status().GetSessions(); len(sessions) > 0 {
		t.Errorf("it still has %v", sessions)
	}
	for _, stream := range append(streams, <-held) {
		stream.all()
	}
	fake.Wait("notifications/cancelled", 1)
	legacy.want(401, http.MethodPost, ping)
	if listed := (harness.Message{Raw: h.MustCtl("token", "list", "--json")}); !slices.Equal(listed.Strings("tokens.#.name"), []string{"second"}) {
		t.Errorf("the list is %s", listed)
	}
}
