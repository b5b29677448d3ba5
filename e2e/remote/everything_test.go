package remote

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// onLoopback keeps server-everything, which takes no host, off the network, and has it print its port.
const onLoopback = `import net from "node:net";
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => console.log("port=" + this.address().port + "."));
};`

// everything is the real server-everything on one of its HTTP transports.
type everything struct {
	t         *testing.T
	h         *harness.Home
	transport string
	port      string
	process   *harness.Process
}

func startEverything(t *testing.T, h *harness.Home, transport string) *everything {
	e := &everything{t: t, h: h, transport: transport, port: "0"}
	e.start()
	return e
}

func (e *everything) start() {
	cmd := e.h.Command(harness.Node(e.t), "--import", e.h.Write("loopback.mjs", onLoopback),
		harness.NodeModule(e.t, "@modelcontextprotocol", "server-everything", "dist", "index.js"), e.transport)
	cmd.Env = append(cmd.Env, "PORT="+e.port)
	e.process = e.h.Start(cmd)
	e.port = printed(e.t, e.process, "port=", ".")
}

// printed waits for a server to print a value between two marks.
func printed(t *testing.T, server *harness.Process, before, after string) (value string) {
	t.Helper()
	harness.Eventually(t, "the server prints "+before, func() (complete bool) {
		_, rest, _ := strings.Cut(server.Stdout(), before)
		value, _, complete = strings.Cut(rest, after)
		return complete
	})
	return value
}

func (e *everything) url() string {
	path := map[string]string{"streamableHttp": "/mcp", "sse": "/sse"}[e.transport]
	return "http://" + net.JoinHostPort("127.0.0.1", e.port) + path
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("got %q; want it to hold %q", got, want)
	}
}

func TestEverythingOnBothTransports(t *testing.T) {
	for transport, entry := range map[string]harness.Obj{"streamableHttp": {"type": "http"}, "sse": {"type": "sse"}} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			server := startEverything(t, h, transport)
			// Without a type, the transport has to be found out.
			h.Servers(harness.Obj{"typed": entry.With(harness.Obj{"url": server.url()}), "found": harness.Obj{"url": server.url()}})
			var c *harness.Client
			for _, era := range harness.Eras {
				c = h.Connect(harness.Options{Version: era})
				for _, name := range []string{"typed", "found"} {
					c.WaitTool(name + "__echo")
					wantText(t, c.MustCall(name+"__echo", `{"message":"世界"}`), "世界")
				}
				uri := c.MustRequest("resources/list", nil).Strings("result.resources.#.uri")[0]
				wantText(t, c.MustRequest("resources/read", harness.Obj{"uri": uri}).Get("result.contents.0.uri").String(), uri)

				c.MustRequest("tools/call", `{"name":"typed__trigger-long-running-operation","arguments":{"duration":0.1,"steps":3},"_meta":{"progressToken":"p"}}`)
				if progress := c.Received("notifications/progress"); len(progress) != 3 {
					t.Errorf("%s: progress before the result: %v", era, progress)
				}
			}
			if row := h.Status().Server("found"); row.GetState() != "ready" || row.GetPid() != 0 || row.GetTarget() != server.url() {
				t.Errorf("status: %v", row)
			}

			server.process.Kill()
			server.start()
			for _, tool := range []string{"typed__echo", "found__echo"} {
				wantText(t, c.Call(tool, `{"message":"again"}`).Text(), "state is gone")
				wantText(t, c.MustCall(tool, `{"message":"again"}`), "again")
			}
		})
	}
}

func TestQuestionsReachTheSessionThatRaisedThem(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Servers(harness.Obj{"web": harness.Obj{"url": startEverything(t, h, "streamableHttp").url(), "mode": "shared"}})
	const tool = "web__trigger-elicitation-request"
	var sessions []*harness.Client
	var calls []string
	var questions []harness.Message
	for range 2 {
		c := h.Connect(harness.Options{Capabilities: `{"elicitation":{}}`})
		c.WaitTool(tool)
		sessions, calls = append(sessions, c), append(calls, c.StartCall(tool, nil))
		questions = append(questions, c.Next("elicitation/create"))
	}
	for _, i := range []int{1, 0} {
		name := fmt.Sprint("session-", i)
		sessions[i].Answer(questions[i], harness.Obj{"action": "accept", "content": harness.Obj{"name": name}})
		wantText(t, sessions[i].Reply(calls[i]).Raw, name)
		if asked := sessions[i].Received("elicitation/create"); len(asked) != 1 {
			t.Errorf("session %d was asked %v", i, asked)
		}
	}
	if instances := h.Status().Instances("web"); len(instances) != 1 {
		t.Errorf("the sessions did not share: %v", instances)
	}
}
