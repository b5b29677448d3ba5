package daemon_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/mcpmux/mcpmux/daemon"
)

func Example() {
	gateway, err := daemon.New(daemon.Config{Servers: map[string]daemon.Server{
		// "files": {Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-filesystem", "."}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer gateway.Close()

	client := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"gateway_status"}}`)
	if err := gateway.Serve(context.Background(), client, os.Stdout); err != nil {
		log.Print(err)
	}
	// Output: {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"[]"}]}}
}
