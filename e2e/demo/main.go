// Command demo is what `make demo` runs: several sessions on one process of a
// server, in a scratch home that it removes. With -ui it keeps several
// servers busy, and shows them with mcpctl ui until it is interrupted.
//
//	demo [-ui] BIN_DIR SERVER
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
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
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
)

func main() {
	log.SetFlags(0)
	page := flag.Bool("ui", false, "open mcpctl ui on a busy gateway")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: demo [-ui] BIN_DIR SERVER")
	}
	if err := run(flag.Arg(0), flag.Arg(1), *page); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run(bin, server string, page bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	home, err := os.MkdirTemp("", "mcpmux-demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	if bin, err = filepath.Abs(bin); err != nil {
		return err
	}
	config := `{"servers": {"notes": {"command": %s}}}`
	if page {
		config = busyConfig
	}
	if err := configure(home, server, config); err != nil {
		return err
	}
	s := scratch{bin, home}
	defer func() { err = errors.Join(err, s.mcpctl("stop")) }()
	if page {
		return s.showPage(ctx)
	}
	defer fmt.Println("\nmake demo UI=1 shows a busier gateway in the browser.")
	return s.showSharing(ctx)
}

func (s scratch) showSharing(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	fmt.Println("\nThree clients each start mcpmux, and the first starts the daemon.")
	var last *client.Client
	for _, name := range []string{"editor", "terminal", "desktop"} {
		session, err := s.connect(ctx, name, s.home)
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
	return s.mcpctl("status")
}

func configure(home, server, template string) error {
	server, err := filepath.Abs(server)
	if err != nil {
		return err
	}
	command, err := json.Marshal(server)
	if err != nil {
		return err
	}
	config := fmt.Sprintf(template, command)
	fmt.Println("The config:", config)
	return os.WriteFile(paths.Under(home).ConfigFile, []byte(config), 0o600)
}

// scratch is a gateway that knows nothing of the user's own config, secrets and clients.
type scratch struct{ bin, home string }

func (s scratch) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Dir = s.home
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "USERPROFILE=" + s.home, paths.HomeVariable + "=" + s.home, secret.KeyringVariable + "=off",
	}
	return cmd
}

func (s scratch) connect(ctx context.Context, name, dir string) (*client.Client, error) {
	session, err := client.NewStdioMCPClientWithOptions("mcpmux", nil, nil,
		transport.WithCommandFunc(func(ctx context.Context, shim string, _, _ []string) (*exec.Cmd, error) {
			cmd := s.command(ctx, shim)
			cmd.Dir = dir
			return cmd, nil
		}))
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

func (s scratch) mcpctl(args ...string) error {
	fmt.Println("\n$ mcpctl", strings.Join(args, " "))
	cmd := s.command(context.Background(), "mcpctl", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
