package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/process/browser"
	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/bridge"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/http"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/stdio"
)

// openLink chooses the transport, and sees to all that a process needs around it.
func (g *Gateway) openLink(ctx context.Context, o *server.Opening) (transport.Link, error) {
	if o.Kept != nil {
		return stdio.Adopt(ctx, o.Parent, o.Kept, o.Log, o.Sink)
	}
	if o.Launch.URL != "" {
		return http.Open(o.Launch, g.options.Secrets, o.Log, o.Sink)
	}
	if confined := o.Launch.Sandbox; confined == nil || confined.Network {
		if link := g.bridges.Open(o.Launch, o.Log, o.Sink); link != nil {
			return link, nil
		}
	}
	if err := errors.Join(makeFolder(o.Launch), makeFolder(o.Launch.Browser)); err != nil {
		return nil, err
	}
	if o.Launch.Browser != nil {
		link, err := g.browsers.Join(ctx, o.Launch, o.Sink, func(host *plan.Launch, sink transport.Sink) (transport.Link, error) {
			return g.start(ctx, &server.Opening{Launch: o.Launch.Browser, Log: o.Log, Sink: sink}, host, browser.Profile{})
		})
		if !errors.Is(err, browser.ErrUnfit) {
			o.EmptyProfile = true
			return link, err
		}
		o.Log.Note("mcpmux", err.Error())
		g.history.Add(events.Event{Kind: events.Fallback, Server: o.Launch.Name, Detail: err.Error()})
	}
	launch, profile, err := g.profiles.Assign(bridge.Audible(o.Launch), o.EmptyProfile)
	if err != nil {
		return nil, err
	}
	o.EmptyProfile = profile.Temporary != ""
	return g.start(ctx, o, launch, profile)
}

// start runs launch, which is the opening's own with what its server needs added.
func (g *Gateway) start(ctx context.Context, o *server.Opening, launch *plan.Launch, profile browser.Profile) (transport.Link, error) {
	link, err := stdio.Open(ctx, g.supervisor, process.Spec{
		Command: launch.Command, Args: launch.Args, Env: launch.Env, Dir: launch.Dir, Umask: launch.Umask, KeepNpx: launch.KeepNpx,
		SparesDetached: launch.SparesDetached, Holds: profile.Holds, Scratch: profile.Temporary,
		Sandbox: launch.Sandbox, Parent: o.Parent, Server: launch.Name, Stderr: o.Stderr,
		Started: func(ctx context.Context, version string, worked bool) bool {
			return g.started(ctx, o.Launch, version, worked)
		},
	}, o.Log, o.Sink)
	if errors.Is(err, command.ErrNotFound) {
		// No restart makes a program appear, so no call should wait for one. The second error adds no text.
		err = fmt.Errorf("%w%.0w", err, transport.ErrNeedsUser)
	}
	return link, err
}

func makeFolder(launch *plan.Launch) error {
	if launch == nil || !launch.PrivateDir {
		return nil
	}
	return os.MkdirAll(launch.Dir, 0o700)
}
