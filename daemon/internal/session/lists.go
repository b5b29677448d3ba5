package session

import (
	"math"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/builtin"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// How long a server with no stored catalog is waited for, from its start.
const (
	handshakeWait = 2 * time.Second
	listWait      = 10 * time.Second
)

// patience has no end for a wrapped server, which the client would have waited for itself.
func (s *Session) patience(usual time.Duration) time.Duration {
	if s.wraps() {
		return math.MaxInt32 * time.Second
	}
	return usual
}

// await calls then once every server has answered wait, unless the request has ended. No notice of those lists is sent meanwhile.
func (s *Session) await(x *request, kinds []catalog.Kind, wait func(*server.Binding, func()), then func()) {
	count := func(change int) {
		for _, kind := range kinds {
			s.listing[kind] += change
		}
	}
	count(1)
	// A list that the client will not get must not count as its notice.
	x.stop = func() { x.stop = nil; count(-1); s.viewChanged() }
	rebinds, open := s.rebinds, len(s.routes)+1
	answered := func() {
		if open--; open > 0 || !s.requests[x] {
			return
		}
		if x.stop(); rebinds == s.rebinds {
			then()
		} else {
			s.await(x, kinds, wait, then)
		}
	}
	for _, rt := range s.routes {
		wait(rt.binding, func() { s.loop.Do(answered) })
	}
	answered()
}

func (s *Session) awaitList(x *request, kind catalog.Kind, then func()) {
	s.await(x, []catalog.Kind{kind}, func(b *server.Binding, done func()) { b.AwaitList(kind, s.patience(listWait), done) }, then)
}

// leavesListToServer reports whether a wrapped server is asked in a way that its catalog cannot answer, and has nothing to withhold.
func (s *Session) leavesListToServer(x *request, kind catalog.Kind) bool {
	own := s.wrappedCatalog()
	if own == nil {
		return false
	}
	entry := s.routes[0].terms.Entry
	unusual := x.params.Without("cursor", "_meta").Len() > 0 || kind >= catalog.Skills && !own.Declares(kind)
	return unusual && !entry.Pin && entry.Tools.Include == nil && entry.Tools.Exclude == nil
}

func (s *Session) list(x *request, kind catalog.Kind) {
	if cursor := x.params.Get("cursor"); cursor.Text() != "" {
		x.refuse(jsonrpc.CodeInvalidParams, "unknown cursor %s: the list comes in one page", cursor)
		return
	}
	x.params = jsonrpc.Object{}
	answer := func(items jsonrpc.Raw) {
		result := jsonrpc.Object{}.With(kind.Terms().Member, items)
		if own := s.wrappedCatalog(); own != nil {
			for name, value := range own.Lists[kind].Rest.Object().All() {
				result = result.With(name, value)
			}
		}
		x.finish(call.Reply{Result: result})
	}
	if kind == catalog.Tools && s.Options.Search && s.merges() {
		answer(jsonrpc.Array(builtin.SearchTools()))
		return
	}
	s.awaitList(x, kind, func() {
		v := s.viewFor(x.client)
		if s.announced[kind] = v.Versions[kind]; !s.refuseListAsWrapped(x, kind) {
			answer(v.List(kind).JSON)
		}
	})
}

// describe answers initialize and server/discover.
func (s *Session) describe(x *request) {
	x.params = jsonrpc.Object{}
	s.await(x, catalog.Kinds[:], func(b *server.Binding, done func()) { b.AwaitHandshake(s.patience(handshakeWait), done) }, func() {
		v := s.viewFor(x.client)
		if !s.described {
			// The client has yet to list anything.
			s.described, s.announced = true, v.Versions
		}
		s.unlisted = s.wraps() && len(s.routes) > 0 && s.routes[0].snapshot.Catalog == nil
		if s.describeAsWrapped(x) {
			return
		}
		own, result := v.Describe(s.notices()), jsonrpc.Object{}
		if x.client.Modern() {
			result = call.WithMeta(own.Without("serverInfo").With("supportedVersions", supportedVersions), mcp.MetaKeyServerInfo, own.Get("serverInfo"))
		} else {
			result = result.With("protocolVersion", jsonrpc.String(x.client.Revision))
			for name, value := range own.All() {
				result = result.With(name, value)
			}
		}
		x.finish(call.Reply{Result: result})
	})
}

// notices say what is wrong, and which command fixes it.
func (s *Session) notices() []string {
	all := slices.Clone(s.plan.Problems)
	for _, rt := range s.routes {
		if trouble := rt.snapshot.Trouble(); trouble != "" && !rt.terms.Entry.Disabled {
			all = append(all, rt.name+" is unavailable: "+trouble)
		} else if rt.snapshot.NeedsApproval() {
			all = append(all, rt.name+" has changed since it was pinned; what changed is withheld until "+rt.snapshot.ApproveCommand())
		}
	}
	return all
}
