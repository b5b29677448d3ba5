package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/pool"
	"github.com/mcpmux/mcpmux/daemon/internal/router"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// ErrCannotApprove means that a server is not pinned, or has not said what it offers.
var ErrCannotApprove = errors.New("there is nothing to approve")

// onlooker stands in for the client of a view that only looks.
type onlooker struct{}

func (onlooker) Notify(string, jsonrpc.Object) {}

func (onlooker) Ask(q call.Question, answer func(call.Reply)) func() {
	answer(call.Fail(jsonrpc.CodeMethodNotFound, "there is no client to answer %s", q.Method))
	return func() {}
}

// Tools returns the servers and tools that a session of the caller would get, or those of one server.
func (g *Gateway) Tools(ctx context.Context, caller plan.Session, name string) ([]Server, []router.Tool, error) {
	caller.ID = rand.Text()
	if name != "" {
		caller.Only = []string{name}
		if _, unknown := g.shared.Pool.Select(plan.Session{Dir: caller.Dir, Env: caller.Env, ConfigFile: caller.ConfigFile}, caller.Only, pool.NoInstance); len(unknown) > 0 {
			return nil, nil, unknownServer(name)
		}
	}
	view := router.Open(g.shared, router.Options{Facts: caller}, onlooker{})
	defer view.Close()
	client := &call.Client{Capabilities: jsonrpc.EmptyObject}
	view.Greet(client)
	listed := make(chan struct{})
	view.Dispatch(call.New(call.ListTools, jsonrpc.Object{}, client, func(call.Reply) { close(listed) }))
	select {
	case <-listed:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	seats, tools := view.Inventory()
	rows := make([]pool.Row, len(seats))
	for n, seat := range seats {
		rows[n].Seat = seat
	}
	return g.describe(rows), tools, nil
}

// PinChanges returns what a pinned server has changed, and the digest that approves exactly that.
func (g *Gateway) PinChanges(ctx context.Context, caller plan.Session, name string) ([]pins.Change, string, error) {
	key, offer, err := g.pinned(ctx, caller, name)
	if err != nil {
		return nil, "", err
	}
	return g.shared.Pins.Check(key, offer)
}

// Approve pins the changes that the digest stands for, and shows them to the sessions.
func (g *Gateway) Approve(ctx context.Context, caller plan.Session, name, digest string) error {
	key, offer, err := g.pinned(ctx, caller, name)
	if err == nil {
		err = g.shared.Pins.Approve(key, offer, digest)
	}
	if err == nil {
		g.shared.Pool.Reload()
	}
	return err
}

// pinned prefers an instance that has changes, since a server may offer each client other tools.
func (g *Gateway) pinned(ctx context.Context, caller plan.Session, name string) (key pins.Key, offer pins.Offer, err error) {
	rows, unknown := g.shared.Pool.Select(caller, []string{name}, pool.NoInstance)
	if len(unknown) > 0 {
		return key, offer, unknownServer(name)
	}
	if !slices.ContainsFunc(rows, func(row pool.Row) bool { return row.Pin }) {
		return key, offer, fmt.Errorf(`%w: %s is not pinned; give it "pin": true`, ErrCannotApprove, name)
	}
	hasCatalog := func(row pool.Row) bool { return row.Instance != nil && row.Instance.Offer().Catalog != nil }
	if !slices.ContainsFunc(rows, hasCatalog) {
		servers, _, err := g.Tools(ctx, caller, name)
		if err != nil {
			return key, offer, err
		}
		for _, server := range servers {
			rows = append(rows, server.Row)
		}
	}
	err = fmt.Errorf("%w: %s has not listed its tools; see mcpctl status %s", ErrCannotApprove, name, name)
	for _, row := range rows {
		if !hasCatalog(row) {
			continue
		}
		if err := row.Instance.AwaitSettled(ctx); err != nil {
			return key, offer, err
		}
		key, offer = router.PinsOf(row.Server, row.Instance.Offer().Catalog)
		err = nil
		if changes, _, _ := g.shared.Pins.Check(key, offer); len(changes) > 0 {
			break
		}
	}
	return key, offer, err
}
