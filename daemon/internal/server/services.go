package server

import (
	"context"
	"io"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/activity"
	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	children "github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// Services are what all servers of a daemon share.
type Services struct {
	Open     func(context.Context, *Opening) (transport.Link, error)
	LogFile  func(server string) io.Writer
	Catalogs *catalog.Store
	Pins     *pins.Store
	History  *events.History
	Budget   *budget.Budget
	// Memory measures a process tree, in bytes.
	Memory   func(pid int) int64
	Activity func(link transport.Link, since time.Time) activity.Reading
	// Observe is told of every call that ends, before its session is. It must not block.
	Observe func(Ended)
}

// A Keeper holds the servers of a daemon. Its methods never block.
type Keeper interface {
	// Changed is told of each change of a server's status.
	Changed(*Server)
	// Renew moves all that use a server to its successor.
	Renew(old, successor *Server)
	// Unshare gives each session of a server a process of its own, from now on.
	Unshare(*Server)
	// Schedule calls the server's List when its turn has come to start for its lists. Listed ends that turn.
	Schedule(s *Server, hasCatalog bool)
	Listed(*Server)
	// Stored gives a catalog to the other servers with that key.
	Stored(*Server, *catalog.Catalog)
	// Paused reports whether every call is to stay in its queue.
	Paused() bool
}

// Opening is what a link is made from.
type Opening struct {
	Launch *plan.Launch
	Log    *logs.Server
	Sink   transport.Sink
	// Parent, unless it is nil, starts the process, or has Kept it. Stderr, unless it is nil, gets the process's beside the log.
	Parent *children.Parent
	Kept   *children.Kept
	Stderr io.Writer
	// EmptyProfile asks for a browser without the user's logins. Open sets it if the process gets one.
	EmptyProfile bool
}

// Ended is a call that has ended, with what an observer needs to know of its server.
type Ended struct {
	*call.Call
	Reply call.Reply
	// Launch is nil for a call that has reached no server that can run.
	Launch  *plan.Launch
	Policy  plan.Policy
	Secrets *redact.Redactor
	PID     int
}
