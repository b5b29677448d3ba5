// Package daemon runs an mcpmux gateway inside a Go program: no socket, no
// files, and nothing shared with the user's own daemon.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"

	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/outbox"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/daemon/internal/settings"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Gateway shares a set of servers among sessions. Its methods may be called concurrently.
type Gateway struct {
	core   *gateway.Gateway
	caller plan.Session
}

// New checks the config. The servers start with the first session, and stay until Close.
func New(config Config) (*Gateway, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	content, err := config.file()
	if err != nil {
		return nil, fmt.Errorf("encoding the config: %w", err)
	}
	fixed, err := settings.Fixed(content, dir)
	if err != nil {
		return nil, err
	}
	caller := plan.Session{Dir: dir, Env: os.Environ()}
	var faults []error
	for _, server := range fixed.Plan(caller).Servers {
		if server.Withheld != "" {
			faults = append(faults, fmt.Errorf("server %s: %s", server.Name, server.Withheld))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	core, err := gateway.New(gateway.Options{Settings: fixed, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	return &Gateway{core: core, caller: caller}, nil
}

// Serve speaks MCP to one client, one message a line. It returns nil once in has
// ended and the calls have been answered, or once the gateway is closed. It does
// not wait for a read that blocks: close in afterwards to end that.
func (g *Gateway) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	frames := outbox.New(g.core.Budget())
	defer frames.Discard()
	s, err := g.core.Attach(frames, session.Options{Caller: g.caller})
	if err != nil {
		return err
	}
	defer g.core.Detach(s)
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(ctx, s.Close)()
	go func() {
		receive := func(line jsonrpc.Raw) {
			frames.AwaitRoom(func() {})
			s.Receive(line)
		}
		if err := jsonrpc.NewReader(in, jsonrpc.MaxMessageBytes).Each(receive, s.Reject); err != nil {
			end(fmt.Errorf("reading from the client: %w", err))
			return
		}
		select {
		case <-s.EndInput():
			s.Close()
		case <-ctx.Done():
		}
	}()
	for frame, ok := frames.Next(nil); ok; frame, ok = frames.Next(nil) {
		parts := net.Buffers(frame.Messages.Parts())
		if _, err := parts.WriteTo(out); err != nil {
			return fmt.Errorf("writing to the client: %w", err)
		}
	}
	return context.Cause(ctx)
}

// Close lets running calls finish for up to ten seconds, and ends every session and server.
func (g *Gateway) Close() {
	g.core.Drain()
	g.core.Close()
}
