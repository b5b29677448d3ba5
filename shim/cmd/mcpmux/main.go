// Command mcpmux is the stdio shim that an MCP client's config names.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/term"

	"github.com/mcpmux/mcpmux/internal/autostart"
	"github.com/mcpmux/mcpmux/internal/inherited"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/rawio"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/program/handover"
	"github.com/mcpmux/mcpmux/internal/tidy"
	"github.com/mcpmux/mcpmux/internal/version"
	"github.com/mcpmux/mcpmux/shim"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

type usageError struct{ error }

func main() {
	// Two goroutines that hand lines to each other are faster, and smaller, on one thread.
	runtime.GOMAXPROCS(1)
	err := run(os.Args[1:])
	if status, isStatus := errors.AsType[shim.ExitError](err); isStatus {
		exitAs(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mcpmux:", err)
		if errors.As(err, new(usageError)) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(args []string) error {
	// Gemini CLI adds an extension's own arguments to an override that has none, so the name comes in a variable.
	if name := os.Getenv("MCPMUX_FOLLOW"); name != "" {
		return handOver(append([]string{"follow", name, "gemini"}, args...))
	}
	line, err := parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp) || len(args) == 0 && term.IsTerminal(int(os.Stdin.Fd())):
		fmt.Print(usage)
		return nil
	case err != nil:
		return usageError{err}
	case line.version:
		fmt.Println("mcpmux", version.Version)
		return nil
	case line.ctlArgs != nil:
		return handOver(line.ctlArgs)
	}
	relay, err := newRelay(&line.hello)
	if server := line.hello.Wrapped; server != nil {
		if err == nil {
			err = relay.Connect()
		}
		if err != nil {
			// Stdio is as the client gave it, and nothing has been read.
			cmd, err := shim.DirectCommand(server, restriction, err, os.Stderr)
			if err == nil {
				err = handover.Become(cmd)
			}
			return shim.StatusOf(err, os.Stderr)
		}
	}
	if err != nil {
		return err
	}
	tidy.AfterBursts()
	stdin, stdout, restore := pollableStdio()
	defer restore()
	return relay.Run(shim.Stdio{In: rawio.Wrap(stdin), Out: rawio.Wrap(stdout), Unread: stdoutUnread})
}

func newRelay(hello *stream.Hello) (*shim.Relay, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	if hello.Dir, err = os.Getwd(); err != nil {
		return nil, fmt.Errorf("finding the working directory: %w", err)
	}
	hello.PID, hello.Version, hello.Env, hello.Umask = os.Getpid(), version.Version, os.Environ(), inherited.Umask()
	if hello.Wrapped != nil {
		hello.Wrapped.Access = inherited.Access()
	}
	if runtime.GOOS != "windows" {
		hello.Parent = &stream.Parent{Namespaces: inherited.Namespaces()}
	}
	return shim.New(shim.Options{
		DialTether: func(ctx context.Context) (*net.UnixConn, error) { return ipc.DialTether(ctx, layout) },
		Hello:      hello, Stderr: os.Stderr, Restriction: restriction,
		Dial:  func(ctx context.Context) (net.Conn, error) { return ipc.Dial(ctx, layout) },
		Start: func(ctx context.Context) (net.Conn, error) { return autostart.Dial(ctx, layout, ipc.OnDemand) },
	}), nil
}
