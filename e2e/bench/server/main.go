// Command server is an MCP server that costs next to nothing, so that a
// benchmark measures what stands in front of it.
//
// It lists the tools in the JSON file that it is given. Each answers with as
// many bytes of text as its "bytes" argument asks for.
package main

import (
	"log"
	"os"
	"strings"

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
	texts := map[int64]string{}
	input := jsonrpc.NewReader(os.Stdin, jsonrpc.MaxMessageBytes)
	var out []byte
	for {
		line, err := input.Next()
		if err != nil {
			return
		}
		request, fault := jsonrpc.Parse(line)
		if fault != nil || !request.IsRequest() {
			continue
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`
		case "ping":
			answer = `"result":{}`
		case "tools/list":
			answer = `"result":{"tools":` + string(tools) + `}`
		case "tools/call":
			size, _ := request.Params.Get("arguments").Get("bytes").Int()
			if texts[size] == "" {
				texts[size] = textResult(int(size))
			}
			answer = texts[size]
		}
		out = append(append(out[:0], `{"jsonrpc":"2.0","id":`...), request.ID...)
		out = append(append(append(out, ','), answer...), "}\n"...)
		if _, err := os.Stdout.Write(out); err != nil {
			return
		}
	}
}

// textResult holds a string whose JSON takes size bytes between its quotes.
func textResult(size int) string {
	line := strings.Trim(string(jsonrpc.String(prose)), `"`)
	text := strings.Repeat(line, size/len(line)) + strings.Repeat("x", size%len(line))
	return `"result":{"content":[{"type":"text","text":"` + text + `"}]}`
}
