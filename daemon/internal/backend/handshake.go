package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/ipc/tether"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// silenceTime is how long silence after server/discover may still be a slow start.
const silenceTime = 8 * time.Second

var (
	errSilent = errors.New("no reply")
	errSlow   = errors.New("did not finish its handshake")
)

// Handshake is what a server says about itself.
type Handshake struct {
	Revision     string
	Info         jsonrpc.Raw
	Capabilities jsonrpc.Raw
	Instructions string
	Tasks        call.TaskForm
	// Result is all of it, as sent.
	Result jsonrpc.Raw
	// DiscoverError is how a legacy server refused server/discover, if it was asked and did.
	DiscoverError jsonrpc.Raw
}

func handshakeOf(result jsonrpc.Object, modern bool, discoverError jsonrpc.Raw) Handshake {
	h := Handshake{Result: result.Raw(), Capabilities: result.Get("capabilities"), Instructions: result.Get("instructions").Text(), DiscoverError: discoverError}
	if modern {
		h.Revision, h.Info = call.ModernRevision, result.Get("_meta").Get(mcp.MetaKeyServerInfo)
		if h.Capabilities.Get("extensions", call.TasksExtension) != "" {
			h.Tasks = call.ExtensionTasks
		}
		return h
	}
	h.Revision, h.Info = result.Get("protocolVersion").Text(), result.Get("serverInfo")
	if h.Revision == call.ModernRevision {
		// Whatever it calls itself, a server that answers initialize has a session.
		h.Revision = call.LegacyRevisions[0]
	}
	if h.Capabilities.Get("tasks") != "" {
		h.Tasks = call.CoreTasks
	}
	return h
}

// Connect starts a server. Where a new version of its package fails, another gets this same start.
func Connect(ctx context.Context, config Config) (b *Backend, legacy bool, err error) {
	var packaged transport.Packaged
	open := config.Open
	config.Open = func(ctx context.Context, sink transport.Sink) (transport.Link, error) {
		link, err := open(ctx, sink)
		packaged, _ = link.(transport.Packaged)
		return link, err
	}
	for _, mayFallBack := range []bool{true, false} {
		if b, legacy, err = findEra(ctx, config); packaged == nil {
			break
		}
		if err == nil && packaged.Untried() {
			if err = b.survivesListing(ctx); err != nil {
				b.Close()
				b = nil
			}
		}
		if ctx.Err() != nil {
			break
		}
		if again := packaged.Started(ctx, err == nil); !again || !mayFallBack {
			break
		}
		config.Note("mcpmux", fmt.Sprintf("starting another version: %v", err))
	}
	return b, legacy, err
}

// survivesListing fails only if the server ends. One that is slow may be waiting for its client.
func (b *Backend) survivesListing(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, silenceTime/2)
	defer cancel()
	if b.Handshake.Capabilities.Get("tools") == "" {
		return nil
	}
	if _, err := b.Request(ctx, call.ListTools, jsonrpc.Object{}); ctx.Err() == nil {
		return err
	}
	return nil
}

// findEra starts a server and finds its era. Some legacy servers exit on
// server/discover, fall silent, or refuse initialize after it; they get a fresh
// start. If even that fails, legacy is the Config.Legacy for the next attempt.
func findEra(ctx context.Context, config Config) (b *Backend, legacy bool, err error) {
	if config.Memo != nil {
		b, _, err = attempt(ctx, config, (*Backend).takeOver)
		return b, !config.Memo.Modern, err
	}
	if !config.Legacy {
		var started bool
		if b, started, err = attempt(ctx, config, (*Backend).discoverFirst); err == nil {
			return b, b.Handshake.Revision != call.ModernRevision, nil
		}
		// A remote server that cannot be reached has said nothing about its era.
		unreachable := config.Remote && !errors.Is(err, errSilent)
		if !started || unreachable || errors.Is(err, errSlow) || ctx.Err() != nil {
			return nil, false, err
		}
		config.Note("mcpmux", fmt.Sprintf("starting again without server/discover: %v", err))
	}
	if b, _, err = attempt(ctx, config, (*Backend).initializeFirst); errors.Is(err, transport.ErrExpired) {
		b, _, err = attempt(ctx, config, (*Backend).initializeFirst)
	}
	return b, err != nil || b.Handshake.Revision != call.ModernRevision, err
}

func attempt(ctx context.Context, config Config, handshake func(*Backend, context.Context) error) (b *Backend, started bool, err error) {
	if config.StartTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, config.StartTimeout, fmt.Errorf("%w within %v (startTimeoutMs)", errSlow, config.StartTimeout))
		defer cancel()
	}
	b = &Backend{
		config: config, owners: newOwners(), pending: map[int64]*request{}, calls: map[*call.Call]*request{}, questions: map[jsonrpc.Raw]*question{},
		subscriptions: map[string]int64{},
	}
	b.drained = func() { config.Loop.Do(config.Events.Unblocked) }
	sink := earlySink{b, make(chan struct{})}
	b.link, err = config.Open(ctx, sink)
	if _, b.lasting = b.link.(transport.Lasting); b.lasting {
		b.lastID = tether.FirstLastingID
	}
	close(sink.linked)
	if err != nil {
		return nil, false, err
	}
	if err := handshake(b, ctx); err != nil {
		b.Close()
		return nil, true, err
	}
	return b, true, nil
}

// earlySink keeps a server that speaks first from finding no link to be answered on.
type earlySink struct {
	*Backend
	linked chan struct{}
}

func (s earlySink) Receive(m jsonrpc.Message, parent jsonrpc.Raw) {
	if !m.IsResponse() {
		<-s.linked
	}
	s.Backend.Receive(m, parent)
}

// refusal is a server's no to one kind of handshake. The other may still work.
type refusal struct{ error }

// awaitSilence returns when the server has ignored server/discover, or ctx ends. One that has yet to read it is still starting.
func (b *Backend) awaitSilence(ctx context.Context) {
	patience := min(silenceTime, cmp.Or(b.config.StartTimeout/2, silenceTime))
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

func (b *Backend) discoverFirst(ctx context.Context) error {
	patient, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		b.awaitSilence(patient)
		cancel(errSilent)
	}()
	go func() {
		if f := b.config.Fallback; f != nil && f.awaitGivingUp(patient) {
			cancel(refusal{errSilent})
		}
	}()
	err := b.discover(patient)
	if _, refused := errors.AsType[refusal](err); refused {
		return b.initialize(ctx)
	}
	return err
}

// initializeFirst still finds a modern server that was slow to start, or was legacy until its last update.
func (b *Backend) initializeFirst(ctx context.Context) error {
	err := b.initialize(ctx)
	if _, refused := errors.AsType[refusal](err); !refused {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, silenceTime/4)
	defer cancel()
	if b.discover(ctx) == nil {
		return nil
	}
	return err
}

func (b *Backend) open(ctx context.Context, method string, params jsonrpc.Object) (jsonrpc.Object, error) {
	b.config.Loop.Wait(func() { b.modern = method == call.Discover })
	r, err := b.Request(ctx, method, params)
	b.config.Loop.Wait(func() {
		if b.needsUser != nil {
			err = b.needsUser
		} else if err == nil && r.Error != "" {
			err = refusal{fmt.Errorf("refused %s: %s", method, r.Message())}
		}
		if b.modern {
			b.Handshake.DiscoverError = r.Error
		}
	})
	return r.Result, err
}

func (b *Backend) discover(ctx context.Context) error {
	result, err := b.open(ctx, call.Discover, jsonrpc.Object{})
	if err != nil {
		return err
	}
	versions := result.Get("supportedVersions")
	if !slices.Contains(versions.Elements(), jsonrpc.String(call.ModernRevision)) {
		return refusal{fmt.Errorf("speaks only the revisions %s", versions)}
	}
	b.config.Loop.Wait(func() {
		b.Handshake = handshakeOf(result, true, "")
		b.remember()
		b.listenForChanges()
	})
	return nil
}

func (b *Backend) initialize(ctx context.Context) error {
	if err := b.awaitClient(ctx); err != nil {
		return err
	}
	client := b.config.Client
	result, err := b.open(ctx, call.Initialize, client.Rest.Object().
		With("protocolVersion", jsonrpc.String(cmp.Or(client.Revision, call.LegacyRevisions[0]))).
		With("capabilities", client.Capabilities).
		With("clientInfo", client.Info))
	if err != nil {
		return err
	}
	b.config.Loop.Wait(func() {
		b.Handshake = handshakeOf(result, false, b.Handshake.DiscoverError)
		b.Notify(call.Initialized, jsonrpc.Object{})
		b.remember()
	})
	return nil
}
