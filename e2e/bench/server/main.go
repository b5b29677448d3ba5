// Command server is an MCP server that costs next to nothing, so that a
// benchmark measures what stands in front of it.
//
// It lists the tools in the JSON file that it is given. Each answers with as
// many bytes of text as its "bytes" argument asks for, or with as many resource
// links as "links" does. Its one resource holds 5 MiB.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"
	"sync"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Real results are mostly source and prose, whose escapes a scanner must stop for.
const prose = "\tif err := server.Start(ctx, \"example\"); err != nil { // the café opens at nine\n"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: server TOOLS.json")
	}
	tools, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	results := map[jsonrpc.Raw]string{}
	var out []byte
	_ = jsonrpc.NewReader(os.Stdin, jsonrpc.MaxMessageBytes).Each(func(line jsonrpc.Raw) {
		request, fault := jsonrpc.Parse(line)
		if fault != nil || !request.IsRequest() {
			return
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"bench","version":"1"}}`
		case "ping":
			answer = `"result":{}`
		case "tools/list":
			answer = `"result":{"tools":` + string(tools) + `}`
		case "resources/list":
			answer = `"result":{"resources":[{"uri":"file:///large.go","name":"large.go"}]}`
		case "resources/read":
			answer = resource()
		case "tools/call":
			arguments := request.Params.Get("arguments").Object()
			key := arguments.Get("bytes") + " " + arguments.Get("links")
			if results[key] == "" {
				results[key] = toolResult(arguments)
			}
			answer = results[key]
		}
		out = append(append(out[:0], `{"jsonrpc":"2.0","id":`...), request.ID...)
		out = append(append(append(out, ','), answer...), "}\n"...)
		if _, err := os.Stdout.Write(out); err != nil {
			return
		}
	}, func(r jsonrpc.Rejection) { log.Fatal(r.Fault) })
}

var resource = sync.OnceValue(func() string {
	return `"result":{"contents":[{"uri":"file:///large.go","text":` + text(5<<20) + `}]}`
})

func toolResult(arguments jsonrpc.Object) string {
	size, _ := arguments.Get("bytes").Int()
	links, _ := arguments.Get("links").Int()
	content := []string{`{"type":"text","text":` + text(int(size)) + `}`}
	for n := range links {
		content = append(content, fmt.Sprintf(`{"type":"resource_link","uri":"file:///project/src/file%d.go","name":"file%[1]d.go","mimeType":"text/x-go"}`, n))
	}
	return `"result":{"content":[` + strings.Join(content, ",") + `]}`
}

// text is a string whose JSON takes size bytes between its quotes.
func text(size int) string {
	line := strings.Trim(string(jsonrpc.String(prose)), `"`)
	return `"` + strings.Repeat(line, size/len(line)) + strings.Repeat("x", size%len(line)) + `"`
}
