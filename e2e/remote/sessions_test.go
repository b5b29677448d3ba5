package remote

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// counter is a server whose tool counts the calls in each Mcp-Session-Id.
func counter() http.Handler {
	server, counts := newSDKServer(), sync.Map{}
	server.AddTool(&sdk.Tool{Name: "count", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			count, _ := counts.LoadOrStore(call.Session.ID(), new(atomic.Int32))
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strconv.Itoa(int(count.(*atomic.Int32).Add(1)))}}}, nil
		})
	return server.handler(sdk.StreamableHTTPOptions{})
}

// countInTurn has two new sessions count twice each.
func countInTurn(h *harness.Home) (counts string) {
	sessions := []*harness.Client{h.Connect(harness.Options{}), h.Connect(harness.Options{Version: harness.Modern})}
	for i := range 4 {
		sessions[i%2].WaitTool("web__count")
		counts += sessions[i%2].MustCall("web__count", nil)
	}
	return counts
}

func TestARemoteSessionBelongsToOneClientUnlessAModeIsWritten(t *testing.T) {
	for want, keys := range map[string]harness.Obj{"1122": {}, "1234": {"mode": "shared"}} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			url := serve(t, counter())
			h := harness.New(t)
			h.Servers(harness.Obj{"web": keys.With(harness.Obj{"url": url})})
			wantText(t, countInTurn(h), want)
		})
	}
}

func TestEachSessionKeepsItsLoadBalancersCookie(t *testing.T) {
	t.Parallel()
	nodes := []http.Handler{counter(), counter(), counter()}
	var assigned atomic.Int32
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var node int
		if cookie, err := r.Cookie("AWSALB"); err == nil {
			node, _ = strconv.Atoi(cookie.Value)
		} else {
			node = int(assigned.Add(1)) % len(nodes)
		}
		http.SetCookie(w, &http.Cookie{Name: "AWSALB", Value: strconv.Itoa(node), Path: "/"})
		nodes[node].ServeHTTP(w, r)
	}))
	h := harness.New(t)
	h.Servers(harness.Obj{"web": harness.Obj{"url": url, "mode": "per-session"}})
	wantText(t, countInTurn(h), "1122")
	if assigned.Load() < 2 {
		t.Error("the sessions shared a cookie")
	}
}

func TestAGatewayThatRefusesDiscoverAlone(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusBadGateway} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			t.Parallel()
			server := counter()
			url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Mcp-Method") == "server/discover" {
					w.WriteHeader(status)
					return
				}
				server.ServeHTTP(w, r)
			}))
			h := harness.New(t)
			h.Servers(harness.Obj{"web": harness.Obj{"url": url, "mode": "shared", "headers": harness.Obj{"Authorization": "Bearer key"}}})
			wantText(t, countInTurn(h), "1234")
		})
	}
}
