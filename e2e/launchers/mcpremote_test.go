//go:build unix

package launchers

import (
	"crypto/md5"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// remote has the tool whoami, which tells its session and key. It answers 401 to the method that is guarded.
func remote(t *testing.T, guarded string) (url string) {
	var sessions atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		method, id := gjson.GetBytes(body, "method").Str, gjson.GetBytes(body, "id").Raw
		result := `{}`
		switch {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case method == guarded:
			w.WriteHeader(http.StatusUnauthorized)
			return
		case id == "":
			w.WriteHeader(http.StatusAccepted)
			return
		case method == "initialize":
			w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"remote","version":"1"}}`
		case method == "tools/list":
			result = `{"tools":[{"name":"whoami","inputSchema":{"type":"object"}}]}`
		case method == "tools/call":
			result = fmt.Sprintf(`{"content":[{"type":"text","text":"session %s, key %s"}]}`, r.Header.Get("Mcp-Session-Id"), r.Header.Get("X-Key"))
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp"
}

// standIn is a program named mcp-remote that serves by itself.
func standIn(h *harness.Home) (program string, fake *harness.Fake) {
	fake = h.Fake("stand-in")
	return h.Script("bin/mcp-remote", "exec "+fake.Path+" "+strings.Join(fake.Args, " ")), fake
}

func TestMCPRemoteIsServedWithoutAProcess(t *testing.T) {
	t.Parallel()
	url, h := remote(t, ""), harness.New(t)
	program, fake := standIn(h)
	h.Env = append(h.Env, "KEY=hunter2")
	wrapped := harness.Options{Args: []string{"--name", "r", "--", program, url, "--header", "X-Key: ${KEY}"}}
	first, second := h.Connect(wrapped).MustCall("whoami", nil), h.Connect(wrapped).MustCall("whoami", nil)
	if wantIn(t, first, "key hunter2"); first == second || len(fake.Starts()) > 0 {
		t.Errorf("got %q and %q, with %d processes", first, second, len(fake.Starts()))
	}
}

func TestMCPRemoteTakesOverWhenALoginIsWanted(t *testing.T) {
	t.Parallel()
	for _, guarded := range []string{"initialize", "tools/call"} {
		t.Run(guarded, func(t *testing.T) {
			url, h := remote(t, guarded), harness.New(t)
			program, fake := standIn(h)
			c := h.Connect(harness.Options{Args: []string{"--name", "r", "--", program, url}})
			if c.MustCall("whoami", nil); len(fake.Received("tools/call")) != 1 || len(fake.Received("server/discover")) > 0 {
				t.Errorf("mcp-remote got %v", fake.Journal())
			}
			wantIn(t, h.Ctl("doctor").Stdout, "r runs through mcp-remote")
		})
	}
}

func TestMCPRemoteWithALoginIsSharedAndDoctorOffersTheChange(t *testing.T) {
	t.Parallel()
	url, h := remote(t, ""), harness.New(t)
	program, _ := standIn(h)
	h.Write(fmt.Sprintf("%s/.mcp-auth/mcp-remote-0.1.29/%x_tokens.json", h.Dir, md5.Sum([]byte(url))), "{}")
	h.Servers(obj{"r": obj{"command": program, "args": []string{url}}})
	wrapped := harness.Options{Args: []string{"--name", "w", "--", program, url}}
	if first, second := h.Connect(wrapped).MustCall("whoami", nil), h.Connect(wrapped).MustCall("whoami", nil); gjson.Get(first, "pid").Int() == 0 ||
		gjson.Get(first, "pid").Int() != gjson.Get(second, "pid").Int() {
		t.Errorf("got %s and %s", first, second)
	}
	offer := "add --replace --no-start --url " + url + " r"
	wantIn(t, h.Ctl("doctor", "--json").Stdout, "mcpctl "+offer, "mcpctl login r")
	h.MustCtl(strings.Fields(offer + " --yes")...)
	wantIn(t, h.MustCtl("call", "r__whoami"), "session ")
}

func TestMCPRemoteThatWaitsForALoginOpensOneTab(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]string{"it gives up": "exit 1", "its start times out": "cat >/dev/null"} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			program := h.Script("bin/mcp-remote", `echo >>`+h.Path("tabs")+`
case "$*" in *--silent*) ;; *) echo "Please authorize this client by visiting: URL" >&2;; esac
`+then)
			args := []string{"https://a.example/mcp", "--silent", "--host", "localhost"}
			h.Servers(obj{"r": obj{"command": program, "args": args, "startTimeoutMs": 3000, "restartBackoffMs": 1}})
			h.Connect(harness.Options{})
			wantIn(t, h.WaitState("r", "failed").LastError, "login in the browser")
			if tabs := len(h.Read("tabs")); tabs != 1 {
				t.Errorf("it opened %d tabs", tabs)
			}
		})
	}
}
