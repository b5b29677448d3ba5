package daemon_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/daemon"
)

const startsVariable = "SLOW_SERVER_STARTS"

// As a server, the test binary notes its start, and reads nothing for as long as a first installation may take.
func TestMain(m *testing.M) {
	starts, err := os.OpenFile(os.Getenv(startsVariable), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		m.Run()
		return
	}
	_, _ = starts.WriteString("start\n")
	time.Sleep(12 * time.Second)
	const result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"tools":[{"name":"t","inputSchema":{"type":"object"}}],"content":[]}`
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if id := gjson.Get(lines.Text(), "id"); id.Exists() {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id.Raw, result)
		}
	}
}

func TestASlowFirstInstallationIsWaitedFor(t *testing.T) {
	self, _ := os.Executable()
	starts, err := os.CreateTemp("", "starts")
	if err != nil {
		t.Fatal(err)
	}
	defer starts.Close()
	gateway, err := daemon.New(daemon.Config{Servers: map[string]daemon.Server{
		"slow": {Command: self, Env: map[string]string{startsVariable: starts.Name()}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer gateway.Close()
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	defer requests.Close()
	defer replies.Close()
	go func() { _ = gateway.Serve(t.Context(), in, out) }()
	go fmt.Fprint(requests, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"slow__t"}}
`)
	lines := bufio.NewScanner(replies)
	for lines.Scan() && gjson.Get(lines.Text(), "id").Int() != 2 {
	}
	noted, _ := io.ReadAll(starts)
	if !gjson.Get(lines.Text(), "result.tools").Exists() || strings.Count(string(noted), "start") != 1 {
		t.Errorf("after %q the reply is %s", noted, lines.Text())
	}
}
