package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// probeTime is how long silence after server/discover may still be a slow start.
const probeTime = 8 * time.Second

var (
	errSilent = errors.New("no reply")
	errSlow   = errors.New("did not finish its handshake")
)

// Greeting is what a server says about itself.
type Greeting struct {
	Revision     string
	Info         jsonrpc.Raw
	Capabilities jsonrpc.Raw
	Instructions string
	Tasks        call.TaskForm
}

// Connect starts a server and finds its era. Some legacy servers exit on the
// probe, fall silent, or refuse initialize after it; they get a fresh start.
// If even that fails, skipProbe says how to make the next attempt.
func Connect(ctx context.Context, config Config) (b *Backend, skipProbe bool, err error) {
	if !config.SkipProbe {
		var started bool
		if b, started, err = attempt(ctx, config, (*Backend).probeFirst); err == nil {
			return b, b.Greeting.Revision != call.ModernRevision, nil
		}
		// A remote server that cannot be reached has said nothing about its era.
		unreachable := config.Remote && !errors.Is(err, errSilent)
		if !started || unreachable || errors.Is(err, errSlow) || ctx.Err() != nil {
			return nil, false, err
		}
		config.Events.Note("mcpmux", fmt.Sprintf("starting again without server/discover: %v", err))
	}
	b, _, err = attempt(ctx, config, (*Backend).initializeFirst)
	return b, err != nil || b.Greeting.Revision != call.ModernRevision, err
}

func attempt(ctx context.Context, config Config, greet func(*Backend, context.Context) error) (b *Backend, started bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, config.StartTimeout,
		fmt.Errorf("%w within %v (startTimeoutMs)", errSlow, config.StartTimeout))
	defer cancel()
	b = &Backend{
		config: config, owners: newOwners(), pending: map[int64]*request{},
		questions: map[jsonrpc.Raw]*question{}, subscriptions: map[string]*subscription{},
	}
	// The lock keeps an early message from finding no link.
	b.mu.Lock()
	b.link, err = config.Open(ctx, sink{b})
	b.mu.Unlock()
	if err != nil {
		return nil, false, err
	}
	if err := greet(b, ctx); err != nil {
		b.Close()
		return nil, true, err
	}
	return b, true, nil
}

// refusal is a server's no to one way of greeting it. The other may still work.
type refusal struct{ error }

// awaitSilence returns when the server has ignored the probe, or ctx ends. One that has yet to read it is still starting.
func (b *Backend) awaitSilence(ctx context.Context) {
	patience := min(probeTime, b.config.StartTimeout/2)
	for wait, wasUnread := patience, false; ; wait = patience / 2 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		piped, ok := b.link.(transport.Piped)
		unread := ok && piped.Unread()
		if !unread && !wasUnread {
			return
		}
		wasUnread = unread
	}
}

func (b *Backend) probeFirst(ctx context.Context) error {
	probe, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		b.awaitSilence(probe)
		cancel(errSilent)
	}()
	err := b.discover(probe)
	if _, refused := errors.AsType[refusal](err); refused {
		return b.initialize(ctx)
	}
	return err
}

func (b *Backend) initializeFirst(ctx context.Context) error {
	err := b.initialize(ctx)
	if _, refused := errors.AsType[refusal](err); refused && b.probeLast(ctx) {
		return nil
	}
	return err
}

// probeLast finds a modern server that was slow to start, or was legacy until its last update.
func (b *Backend) probeLast(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTime/4)
	defer cancel()
	return b.discover(ctx) == nil
}

func (b *Backend) enter(e era) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.era = e
}

func (b *Backend) greet(ctx context.Context, method string, params jsonrpc.Object) (jsonrpc.Object, error) {
	r, err := b.Request(ctx, method, params)
	if cause := b.needsUser.Load(); cause != nil {
		err = *cause
	} else if err == nil && r.Error != "" {
		err = refusal{fmt.Errorf("refused %s: %s", method, r.Message())}
	}
	b.Greeting = Greeting{Capabilities: r.Result.Get("capabilities"), Instructions: r.Result.Get("instructions").Text()}
	return r.Result, err
}

func (b *Backend) discover(ctx context.Context) error {
	b.enter(modern{b})
	result, err := b.greet(ctx, call.Discover, jsonrpc.Object{})
	if err != nil {
		return err
	}
	versions := result.Get("supportedVersions")
	if !slices.Contains(versions.Elements(), jsonrpc.String(call.ModernRevision)) {
		return refusal{fmt.Errorf("speaks only the revisions %s", versions)}
	}
	b.Greeting.Revision, b.Greeting.Info = call.ModernRevision, result.Get("_meta").Get(mcp.MetaKeyServerInfo)
	if b.Greeting.Capabilities.Get("extensions", call.TasksExtension) != "" {
		b.Greeting.Tasks = call.ExtensionTasks
	}
	modern{b}.listenForChanges()
	return nil
}

func (b *Backend) initialize(ctx context.Context) error {
	b.enter(&legacy{Backend: b})
	result, err := b.greet(ctx, call.Initialize, jsonrpc.Object{}.
		With("protocolVersion", jsonrpc.String(call.LegacyRevisions[0])).
		With("capabilities", b.config.Client.Capabilities).
		With("clientInfo", b.config.Client.Info))
	if err != nil {
		return err
	}
	b.Greeting.Revision, b.Greeting.Info = result.Get("protocolVersion").Text(), result.Get("serverInfo")
	if b.Greeting.Revision == call.ModernRevision {
		// Whatever it calls itself, a server that answers initialize has a session.
		b.Greeting.Revision = call.LegacyRevisions[0]
	}
	if b.Greeting.Capabilities.Get("tasks") != "" {
		b.Greeting.Tasks = call.CoreTasks
	}
	b.enter(&legacy{Backend: b, logs: b.Greeting.Capabilities.Get("logging") != ""})
	b.Notify(call.Initialized, jsonrpc.Object{})
	return nil
}
