// Command embed is an MCP server on stdio with a gateway inside it. Its
// arguments are the command line of the one server behind that gateway.
package main

import (
	"context"
	"log"
	"os"

	"github.com/mcpmux/mcpmux/daemon"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: embed COMMAND [ARGUMENT...]")
	}
	gateway, err := daemon.New(daemon.Config{Servers: map[string]daemon.Server{
		"inner": {Command: os.Args[1], Args: os.Args[2:]},
	}})
	if err != nil {
		log.Fatal(err)
	}
	err = gateway.Serve(context.Background(), os.Stdin, os.Stdout)
	gateway.Close()
	if err != nil {
		log.Fatal(err)
	}
}
