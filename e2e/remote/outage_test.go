package remote

import (
	"net"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// flaky is a server that can leave the network and come back at the same address.
type flaky struct {
	t       *testing.T
	address string
	server  *http.Server
}

func startFlaky(t *testing.T) *flaky {
	f := &flaky{t: t, address: "127.0.0.1:0"}
	f.up()
	t.Cleanup(f.down)
	return f
}

func (f *flaky) up() {
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		f.t.Fatal(err)
	}
	server := &http.Server{Handler: newSDKServer().handler(sdk.StreamableHTTPOptions{})}
	f.address, f.server = listener.Addr().String(), server
	go func() { _ = server.Serve(listener) }()
}

func (f *flaky) down() { _ = f.server.Close() }

// Each failed call counts toward the backoff, so that a few stand for a long outage.
func TestACallFailsFastInAnOutageAndWorksRightAfterIt(t *testing.T) {
	t.Parallel()
	server := startFlaky(t)
	h := harness.New(t)
	h.Servers(harness.Obj{"web": harness.Obj{"url": "http://" + server.address, "requestTimeoutMs": 0}})
	c := h.Connect(harness.Options{})
	c.WaitTool("web__echo")
	c.MustCall("web__echo", nil)

	server.down()
	// It may yet be written to a connection that was open.
	told := strings.Contains(c.Call("web__echo", nil).Text(), "state is gone")
	for range 12 {
		wantText(t, c.Call("web__echo", nil).Text(), "cannot reach "+server.address)
	}
	if server.up(); !told {
		wantText(t, c.Call("web__echo", nil).Text(), "state is gone")
	}
	wantText(t, c.MustCall("web__echo", `{"n":1}`), `{"n":1}`)
}

func TestToolsAppearWhenAServerThatWasDownFromTheStartIsBack(t *testing.T) {
	t.Parallel()
	server := startFlaky(t)
	server.down()
	h := harness.New(t)
	h.Servers(harness.Obj{"web": harness.Obj{"url": "http://" + server.address}})
	c := h.Connect(harness.Options{})
	c.Tools()
	h.WaitState("web", "failed")

	server.up()
	c.Next("notifications/tools/list_changed")
	c.WaitTool("web__echo")
	wantText(t, c.MustCall("web__echo", `{"n":1}`), `{"n":1}`)
}
