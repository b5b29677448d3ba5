package registry

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/config"
)

// clientFor keeps the clients that show MCP Apps apart from the others only at a server of the config that has some.
func (c *change) clientFor(lease *Lease, launch *plan.Launch) server.Client {
	if launch.Wrapped || launch.Mode == config.PerSession || c.hasApps[launch.Identity] {
		return lease.Client
	}
	return lease.Client.WithoutApps()
}

// serverFor gives a session a server for every entry, since even one that cannot run must queue or refuse its calls.
func (c *change) serverFor(lease *Lease, entry plan.Server) *server.Server {
	launch, client, k, runs := entry.Launch, lease.Client, key{}, false
	if launch != nil {
		client = c.clientFor(lease, launch)
		k, runs = client.Key(launch)
	}
	if lease.assign == nil && (!runs || isPerSession(entry) || lease.resident && !launch.Policy.Resident) {
		return nil
	}
	if own := c.ownInUse(lease, entry); own != nil {
		return own
	}
	id := ""
	if !runs {
		launch, k = nil, key{Identity: fmt.Sprintf("%q%q%q%t%t", entry.File, entry.Name, entry.Withheld, entry.Disabled, entry.Pending)}
	}
	if s := c.byKey[k]; s != nil {
		return s
	}
	if runs {
		if s := c.nearest(k, entry.IsVisited(), launch.FollowsRoots && !launch.Policy.Lazy && client.AwaitsRoots()); s != nil {
			return s
		}
		c.lastID++
		id = strconv.Itoa(c.lastID)
	}
	parent := lease.parent
	if launch != nil && launch.Browser != nil {
		parent = nil // No one session's shim can be the parent of what all use.
	}
	return c.add(k, server.New(c.Registry, c.services, id, entry, launch, client, parent))
}

func (c *change) add(k key, s *server.Server) *server.Server {
	c.byKey[k], c.members[s], c.created = s, &member{key: k}, append(c.created, s)
	return s
}

// ownInUse keeps a session's own process when its entry changes, for what the session has built up in it. New credentials of a remote one, and a changed sandbox, apply at once.
func (c *change) ownInUse(lease *Lease, entry plan.Server) *server.Server {
	at := slices.IndexFunc(lease.Servers, func(old Assignment) bool { return old.Entry.Name == entry.Name })
	if at < 0 || !isPerSession(entry) || lease.Servers[at].Server.Launch == nil {
		return nil
	}
	s := lease.Servers[at].Server
	changed := s.Launch.Identity != entry.Launch.Identity || s.Launch.Policy.Lazy != entry.Launch.Policy.Lazy
	mayStay := s.Launch.Mode == config.PerSession && s.Launch.File == entry.File && s.Launch.URL == "" && s.Launch.Confinement == entry.Launch.Confinement
	if changed && mayStay && s != c.yielding && s.Status().InUse {
		return s
	}
	return nil
}

// nearest finds a server that spares a second process: for a visitor, which is to reach that of a client's
// sessions, and for a session whose calls will wait until it has given its roots.
func (c *change) nearest(k key, anyClient, anyRoots bool) (oldest *server.Server) {
	if !anyClient && !anyRoots {
		return nil
	}
	for other, s := range c.byKey {
		fits := other.Identity == k.Identity && other.Apps == k.Apps && (anyClient || other.Client == k.Client) && (anyRoots || other.Roots == k.Roots)
		if fits && (oldest == nil || server.CompareIDs(s.ID, oldest.ID) < 0) {
			oldest = s
		}
	}
	return oldest
}
