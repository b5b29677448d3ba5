package session

import (
	"cmp"
	"context"

	"github.com/mcpmux/mcpmux/daemon/internal/builtin"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Status describes a session.
type Status struct {
	call.Counts
	ClientName, ClientVersion, Revision string
	ProjectFile                         string
	Tools                               int
	// LongestToolName is empty for a wrapped server, whose names the gateway does not choose.
	LongestToolName string
}

// Status describes the session as it is now.
func (s *Session) Status() (status Status) {
	var v *view.View
	s.loop.Wait(func() {
		status.Counts, status.ProjectFile = s.counts, s.plan.ProjectFile
		for _, x := range s.byCall {
			if !x.streams {
				status.InFlight++
			}
		}
		if s.client != nil {
			status.ClientName, status.ClientVersion = s.client.Info.Get("name").Text(), s.client.Info.Get("version").Text()
			status.Revision, v = cmp.Or(s.client.Revision, call.ModernRevision), s.viewFor(s.client)
		}
	})
	switch {
	case v == nil:
	case v.Search && !v.Passthrough:
		status.Tools = len(builtin.SearchTools())
	default:
		for _, tool := range v.List(catalog.Tools).Items {
			if status.Tools++; s.Options.Caller.Wrapped == nil && len(tool.Name) > len(status.LongestToolName) {
				status.LongestToolName = tool.Name
			}
		}
	}
	return status
}

// Inspect is for a session without a client. It waits for the tools, and returns the servers and the view of them.
func (s *Session) Inspect(ctx context.Context) (servers []registry.Assignment, v *view.View, err error) {
	listed := make(chan struct{})
	client := &call.Client{Revision: call.LegacyRevisions[0], Capabilities: jsonrpc.EmptyObject}
	if s.Options.Caller.Elicitation {
		client.Capabilities = `{"elicitation":{"form":{},"url":{}}}`
	}
	s.run(func() {
		s.introduce(client)
		x := &request{session: s}
		s.requests[x] = true
		s.awaitList(x, catalog.Tools, func() { close(listed) })
	})
	select {
	case <-listed:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	s.loop.Wait(func() {
		for _, rt := range s.routes {
			servers = append(servers, registry.Assignment{Entry: *rt.terms.Entry, Server: rt.binding.Server})
		}
		v = s.viewFor(nil)
	})
	return servers, v, nil
}
