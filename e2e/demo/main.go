// Command demo is what `make demo` runs: several sessions on one process of a
// server, in a scratch home that it removes.
//
//	demo BIN_DIR SERVER
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/internal/paths"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: demo BIN_DIR SERVER")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run(bin, server string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	home, err := os.MkdirTemp("", "mcpmux-demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	if bin, err = filepath.Abs(bin); err != nil {
		return err
	}
	if err := configure(home, server); err != nil {
		return err
	}
	// A project file above the checkout would add its servers to the sessions.
	if err := os.Chdir(home); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mcpctl(bin, "stop")) }()

	fmt.Println("\nThree clients each start mcpmux, and the first starts the daemon.")
	var last *client.Client
	for _, name := range []string{"editor", "terminal", "desktop"} {
		session, err := connect(ctx, bin, name)
		if err != nil {
			return err
		}
		defer session.Close()
		if err := call(ctx, session, name, "notes__add", map[string]string{"text": "hello from " + name}); err != nil {
			return err
		}
		last = session
	}
	fmt.Println("\nOne process serves them all, so each sees the others' notes.")
	if err := call(ctx, last, "desktop", "notes__list", nil); err != nil {
		return err
	}
	return mcpctl(bin, "status")
}

func configure(home, server string) error {
	server, err := filepath.Abs(server)
	if err != nil {
		return err
	}
	command, err := json.Marshal(server)
	if err != nil {
		return err
	}
	config := fmt.Sprintf(`{"servers": {"notes": {"command": %s}}}`, command)
	fmt.Println("The config:", config)
	return errors.Join(os.WriteFile(paths.Under(home).ConfigFile, []byte(config), 0o600), os.Setenv(paths.HomeVariable, home))
}

func connect(ctx context.Context, bin, name string) (*client.Client, error) {
	session, err := client.NewStdioMCPClient(filepath.Join(bin, "mcpmux"), nil)
	if err != nil {
		return nil, err
	}
	var request mcp.InitializeRequest
	request.Params.ClientInfo = mcp.Implementation{Name: name, Version: "1.0.0"}
	if _, err := session.Initialize(ctx, request); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return session, nil
}

func call(ctx context.Context, session *client.Client, who, tool string, arguments map[string]string) error {
	var request mcp.CallToolRequest
	request.Params.Name = tool
	if arguments != nil {
		request.Params.Arguments = arguments
	}
	result, err := session.CallTool(ctx, request)
	if err != nil {
		return fmt.Errorf("calling %s: %w", tool, err)
	}
	if result.IsError || len(result.Content) == 0 {
		return fmt.Errorf("calling %s: %v", tool, result.Content)
	}
	fmt.Printf("  %-8s  %-11s  %s\n", who, tool, mcp.GetTextFromContent(result.Content[0]))
	return nil
}

func mcpctl(bin string, args ...string) error {
	fmt.Println("\n$ mcpctl", strings.Join(args, " "))
	cmd := exec.Command(filepath.Join(bin, "mcpctl"), args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
