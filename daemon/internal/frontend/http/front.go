// Package http is the front end for clients that speak Streamable HTTP. It owns the listener,
// who may use it, and on which stream a message travels. What the messages mean is left to session.
package http

import (
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/access"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/ipc/porthold"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// retryTime is how often a port that is taken is tried again.
const retryTime = 2 * time.Second

// Settings are read anew at each use.
type Settings interface {
	Listener() *config.Listener
	Environment() []string
	// Has says why a session would find no server of that name.
	Has(session plan.Session, name string) error
}

// Options are what a front end is made of.
type Options struct {
	Gateway  *gateway.Gateway
	Settings Settings
	Layout   paths.Layout
	Log      *slog.Logger
	// Listening is called when it has begun to listen.
	Listening func()
}

// Front serves HTTP as the user config says. Its methods may be called concurrently.
type Front struct {
	options Options
	// bearers are by their tokens' hashes. The map is replaced, never changed.
	bearers atomic.Pointer[map[string]*bearer]
	// ending is set once the daemon has begun to end, stopped once it takes no more
	// connections, and portHeld if those that come then wait for the next daemon.
	ending, stopped, portHeld atomic.Bool

	mu sync.Mutex
	// server is nil unless it listens, and status unless the config asks for that.
	server *server
	status *pb.HttpListener
	retry  *time.Timer
}

// Start listens if the config says so. The front end must be closed.
func Start(options Options) *Front {
	f := &Front{options: options}
	f.bearers.Store(&map[string]*bearer{})
	f.apply(porthold.Take(options.Layout))
	return f
}

// Reload applies the config and the tokens as they are now. A token that is gone has no streams when it returns.
func (f *Front) Reload() { f.apply(nil) }

func (f *Front) apply(inherited net.Listener) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted := f.options.Settings.Listener()
	tokens, unreadable := access.Load(f.options.Layout)
	f.setTokens(tokens, wanted != nil, unreadable == nil)
	if f.stopped.Load() {
		return
	}
	if f.server != nil && !f.server.suits(wanted) {
		f.server.close(0)
		f.server = nil
	}
	if inherited != nil && !listensAs(inherited, wanted) {
		_, inherited = inherited.Close(), nil
	}
	before := f.status.GetError()
	if f.status = nil; wanted == nil {
		return
	}
	f.status = &pb.HttpListener{Error: wanted.Fault}
	if wanted.Fault == "" {
		if err := f.listen(wanted, inherited); err != nil {
			f.status.Error = err.Error()
		}
	}
	if f.server != nil {
		f.status.Url = f.server.url()
	}
	if unreadable != nil && f.status.Error == "" {
		f.status.Error = "no token is accepted: " + unreadable.Error()
	}
	if f.status.Error != "" && f.status.Error != before {
		f.options.Log.Warn("http: " + f.status.Error)
	}
}

func (f *Front) listen(wanted *config.Listener, inherited net.Listener) error {
	site, err := newSite(wanted)
	switch {
	case err != nil && inherited != nil:
		_ = inherited.Close()
		return err
	case err != nil:
		return err
	case f.server != nil:
		f.server.site.Store(site)
		return nil
	}
	if f.retry != nil {
		f.retry.Stop()
	}
	if f.server, err = serve(f, site, inherited); err != nil {
		f.retry = time.AfterFunc(retryTime, f.Reload)
		return err
	}
	f.options.Log.Info("http: listening", "url", f.server.url())
	f.options.Listening()
	return nil
}

// setTokens ends the sessions of the tokens that are gone, and of all if none is to be served.
func (f *Front) setTokens(tokens []access.Token, served, complete bool) {
	old, bearers := *f.bearers.Load(), map[string]*bearer{}
	for _, token := range tokens {
		if b := old[token.Hash]; served && b != nil {
			bearers[token.Hash] = b
		} else if served {
			bearers[token.Hash] = newBearer(f, token)
		}
	}
	f.bearers.Store(&bearers)
	for hash, b := range old {
		if bearers[hash] == nil {
			b.close(true)
		}
	}
	if complete {
		removeSessionsOfOthers(f.options.Layout, tokens)
	}
}

// Status is nil unless the config asks for a listener.
func (f *Front) Status() *pb.HttpListener {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

// Drain has each client close its connection after a response, so that none is about to use one when the daemon ends.
func (f *Front) Drain() { f.ending.Store(true) }

// Stop takes no more connections. It comes after the gateway's Drain and before its Close.
func (f *Front) Stop(restart bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.retry != nil {
		f.retry.Stop()
	}
	if f.server != nil {
		held := restart && porthold.Give(f.options.Layout, f.server.listener)
		f.server.stopAccepting(held)
		f.portHeld.Store(held)
	}
	f.stopped.Store(true)
}

// Close comes after the gateway's. It gives the responses under way that long to be written.
func (f *Front) Close(patience time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, b := range slices.Collect(maps.Values(*f.bearers.Load())) {
		b.close(false)
	}
	if f.server != nil {
		f.server.close(patience)
	}
}
