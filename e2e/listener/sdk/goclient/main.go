// Command goclient is a client on the official Go SDK, which does as typescript.js does: goclient URL TOKEN.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

func main() {
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"who": "me"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, report *mcp.ProgressNotificationClientRequest) {
			fmt.Println("progress", report.Params.Progress)
		},
	})
	session := must(client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: os.Args[1], HTTPClient: oauth2.NewClient(ctx, oauth2.StaticTokenSource(&oauth2.Token{AccessToken: os.Args[2]})),
	}, nil))
	defer session.Close()
	call := func(name string, arguments map[string]string) {
		result := must(session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments, Meta: mcp.Meta{"progressToken": name}}))
		fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	}
	must(session.ListTools(ctx, nil))
	call("a__progress", map[string]string{"then": "reported"})
	call("a__ask", map[string]string{})
	fmt.Println("waiting")
	must(os.Stdin.Read(make([]byte, 1)))
	call("a__echo", map[string]string{"text": "still here"})
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
