// Command demo is what `make demo` runs. In a scratch home that it removes, it
// imports a client's real servers and uses them from several sessions. With -ui
// it keeps test servers busy, and shows them with mcpctl ui until it is interrupted.
//
//	demo BIN_DIR NODE_MODULES
//	demo -ui BIN_DIR SERVER
package main

import (
	"context"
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
		log.Fatal("usage: demo BIN_DIR NODE_MODULES, or demo -ui BIN_DIR SERVER")
	}
	if err := run(flag.Arg(0), flag.Arg(1), *page); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run(bin, servers string, page bool) (err error) {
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
	if servers, err = filepath.Abs(servers); err != nil {
		return err
	}
	s := scratch{bin, home}
	defer func() { err = errors.Join(err, s.mcpctl("stop")) }()
	if page {
		return s.showPage(ctx, servers)
	}
	defer fmt.Println("\nmake demo UI=1 shows a busier gateway in the browser.")
	return s.showImport(ctx, servers)
}

// scratch is a gateway that knows nothing of the user's own config, secrets and clients.
type scratch struct{ bin, home string }

func (s scratch) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Dir = s.home
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "USERPROFILE=" + s.home, paths.HomeVariable + "=" + s.home, secret.KeyringVariable + "=off",
		"MEMORY_FILE_PATH=" + filepath.Join(s.home, "memory.jsonl"),
	}
	return cmd
}

func (s scratch) connect(ctx context.Context, name, dir string, args ...string) (*client.Client, error) {
	session, err := client.NewStdioMCPClientWithOptions("mcpmux", nil, nil,
		transport.WithCommandFunc(func(ctx context.Context, shim string, _, _ []string) (*exec.Cmd, error) {
			cmd := s.command(ctx, shim, args...)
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

func (s scratch) mcpctl(args ...string) error {
	fmt.Println("\n$ mcpctl", strings.Join(args, " "))
	cmd := s.command(context.Background(), "mcpctl", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
