package backend

import (
	"context"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A Fallback keeps initialize back until the client, which has sent server/discover, has said what it would put in it.
type Fallback struct {
	refused func(jsonrpc.Raw)
	settled chan struct{}
	client  *call.Client
}

// NewFallback takes the function that passes the server's error for server/discover on, if there is one. It runs on the loop.
func NewFallback(refused func(jsonrpc.Raw)) *Fallback {
	return &Fallback{refused: refused, settled: make(chan struct{})}
}

// Settle gives the client as of its next request. It is called once.
func (f *Fallback) Settle(client *call.Client) {
	f.client = client
	close(f.settled)
}

// awaitGivingUp returns true once the client has gone on to initialize, and false when ctx ends.
func (f *Fallback) awaitGivingUp(ctx context.Context) bool {
	select {
	case <-f.settled:
		return !f.client.Modern()
	case <-ctx.Done():
		return false
	}
}

func (b *Backend) awaitClient(ctx context.Context) error {
	f := b.config.Fallback
	if f == nil {
		return nil
	}
	b.config.Loop.Wait(func() { f.refused(b.Handshake.DiscoverError) })
	select {
	case <-f.settled:
		b.config.Loop.Wait(func() { b.config.Client = f.client })
		return nil
	case <-b.link.Ended():
		return b.Err()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
