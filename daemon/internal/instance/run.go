package instance

import (
	"context"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/config"
)

// run is one process of an instance. It takes the backend's events.
type run struct {
	instance  *Instance
	log       *logs.Server
	refreshes sync.WaitGroup
	storing   sync.Mutex // keeps an older catalog from being shelved last

	// The instance's lock guards the rest.
	pid     int
	backend *backend.Backend
	catalog *catalog.Catalog
	lists   [len(catalog.Kinds)]listState
	readyAt time.Time
	// open is set while calls go straight to the backend.
	open   bool
	used   bool
	closed bool
}

func (i *Instance) newRun() *run {
	r := &run{instance: i, log: logs.NewServer(i.services.LogFile(i.Launch.Name), i.secrets)}
	i.update(func() { i.run = r })
	return r
}

func (r *run) config() backend.Config {
	i := r.instance
	i.mu.Lock()
	defer i.mu.Unlock()
	return backend.Config{
		Name: i.Launch.Name, Client: i.client, Root: i.Launch.Root, Open: r.openLink, Events: r,
		SkipProbe: i.skipProbe, Remote: i.Launch.URL != "", StartTimeout: i.policy.StartTimeout, MaxRequestBytes: i.policy.MaxRequestBytes,
	}
}

func (r *run) openLink(ctx context.Context, sink transport.Sink) (transport.Link, error) {
	l, err := r.instance.services.Open(ctx, r.instance.Launch, r.log, sink)
	if err == nil {
		r.instance.mu.Lock()
		r.pid = l.PID()
		r.instance.mu.Unlock()
	}
	return l, err
}

func (r *run) close() {
	r.instance.update(func() { r.closed = true })
	r.backend.Close()
	r.refreshes.Wait()
}

func (r *run) Note(source, text string) { r.log.Note(source, text) }

func (r *run) NeedsUser(cause error) {
	r.instance.update(func() { r.instance.lastError = r.Mask(cause.Error()) })
}

func (r *run) Mask(text string) string { return r.instance.secrets.String(text) }

func (r *run) Owner() call.Peer {
	i := r.instance
	if i.Launch.Mode != config.PerSession {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for user := range i.users {
		return user
	}
	return nil
}
