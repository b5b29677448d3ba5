// Command demo is a small notebook server for `make demo`. Its notes live in
// memory, so sessions see each other's only if they share the process.
// With the argument db, code or browser, it stands in for such a server.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

type notebook struct {
	mu    sync.Mutex
	notes []string
}

func (n *notebook) add(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	text, err := request.RequireString("text")
	if err != nil {
		return mcp.NewToolResultErrorFromErr("adding a note", err), nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notes = append(n.notes, text)
	return mcp.NewToolResultText(fmt.Sprintf("note %d, kept by process %d", len(n.notes), os.Getpid())), nil
}

func (n *notebook) list(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return mcp.NewToolResultText(strings.Join(n.notes, "; ")), nil
}

func main() {
	log.SetFlags(0)
	var book notebook
	s := server.NewMCPServer("notes", "1.0.0")
	s.AddTool(mcp.NewTool("add", mcp.WithDescription("Add a note"), mcp.WithString("text", mcp.Required())), book.add)
	s.AddTool(mcp.NewTool("list", mcp.WithDescription("List the notes")), book.list)
	if len(os.Args) > 1 {
		s = server.NewMCPServer(os.Args[1], "1.0.0", server.WithElicitation())
		s.AddTools(standIns[os.Args[1]]...)
	}
	if err := server.ServeStdio(s); err != nil {
		log.Fatal(err)
	}
}
