package remote

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// sdkServer is a server on the official Go SDK, which checks the headers of modern requests.
type sdkServer struct {
	*sdk.Server
	waiting, cancelled chan struct{}
}

func newSDKServer() *sdkServer {
	s := &sdkServer{sdk.NewServer(&sdk.Implementation{Name: "sdk", Version: "1"}, nil), make(chan struct{}), make(chan struct{})}
	s.addEcho("echo")
	s.AddTool(&sdk.Tool{Name: "wait", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			close(s.waiting)
			<-ctx.Done()
			close(s.cancelled)
			return nil, ctx.Err()
		})
	return s
}

// addEcho adds a tool that returns its arguments and the header that repeats one of them.
func (s *sdkServer) addEcho(name string) {
	schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	s.AddTool(&sdk.Tool{Name: name, InputSchema: schema}, func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		text := string(call.Params.Arguments) + " " + call.Extra.Header.Get("Mcp-Param-Region") + " " + call.Extra.Header.Get("X-Key")
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
	})
}

func (s *sdkServer) handler(options sdk.StreamableHTTPOptions) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.Server }, &options)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func closed(signal chan struct{}) func() bool {
	return func() bool {
		select {
		case <-signal:
			return true
		default:
			return false
		}
	}
}

func TestModernServer(t *testing.T) {
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			server := newSDKServer()
			url := serve(t, server.handler(sdk.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}))
			h := harness.New(t)
			h.Servers(harness.Obj{"web": harness.Obj{"url": url}})
			c := h.Connect(harness.Options{Version: era})
			c.WaitTool("web__echo")
			wantText(t, c.MustCall("web__echo", `{"region":"eu","n":9007199254740993}`), `{"region":"eu","n":9007199254740993} eu`)
			wantText(t, h.Status().Server("web").GetProtocolVersion(), harness.Modern)

			call := c.StartCall("web__wait", nil)
			harness.Eventually(t, "the call arrives", closed(server.waiting))
			c.Cancel(call)
			harness.Eventually(t, "the server sees the cancellation", closed(server.cancelled))

			server.addEcho("later")
			c.WaitTool("web__later")
			wantText(t, c.MustCall("web__later", `{"region":"世"}`), "=?base64?5LiW?=")
		})
	}
}
