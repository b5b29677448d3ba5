package backend

import (
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	firstReopenPause   = time.Second
	longestReopenPause = time.Minute
)

// Subscribe asks for a resource's updates, on behalf of that session if it is not nil, and returns how to end them.
func (b *Backend) Subscribe(uri string, session call.Peer, done func(call.Reply)) (unsubscribe func()) {
	if b.modern {
		return b.listenTo("resourceSubscriptions", jsonrpc.String(uri), b.config.Client, done).stop
	}
	params := jsonrpc.Object{}.With("uri", jsonrpc.String(uri))
	if _, inherited := b.inherit(uri); inherited {
		done(call.Done)
	} else {
		b.send(&request{method: call.Subscribe, client: b.config.Client, session: session, done: func(r call.Reply) {
			if r.Error == "" {
				b.noteSubscription(uri, 0)
			}
			done(r)
		}}, params)
	}
	return func() {
		b.dropSubscription(uri)
		b.ask(call.Unsubscribe, params, ignore)
	}
}

// listen keeps one subscriptions/listen open on a modern server.
type listen struct {
	backend *Backend
	client  *call.Client
	filter  jsonrpc.Raw
	// acknowledged is told of each acknowledgement, and refused if there never is one.
	acknowledged func(filter jsonrpc.Raw, again bool)
	refused      func(call.Reply)

	current *request
	// openedAt is when it was last acknowledged, and isOpen is set while that request lasts.
	openedAt time.Time
	isOpen   bool
	pause    time.Duration
	reopen   serial.Timer
}

func (l *listen) open() {
	l.current = &request{method: call.Listen, client: l.client, done: l.ended, acknowledged: func(filter jsonrpc.Raw) {
		again := !l.openedAt.IsZero()
		l.openedAt, l.isOpen = time.Now(), true
		l.backend.noteSubscription(string(l.filter), l.current.id)
		l.acknowledged(filter, again)
	}}
	id, inherited := l.backend.inherit(string(l.filter))
	if !inherited {
		l.backend.send(l.current, jsonrpc.Object{}.With("notifications", l.filter))
		return
	}
	l.current.id = id
	l.backend.addPending(l.current)
	l.current.acknowledged(l.filter)
}

func (l *listen) ended(r call.Reply) {
	l.forget()
	if l.openedAt.IsZero() {
		l.refused(r)
		return
	}
	if l.isOpen && time.Since(l.openedAt) > l.pause {
		l.pause = 0
	}
	l.isOpen, l.pause = false, min(max(2*l.pause, firstReopenPause), longestReopenPause)
	l.reopen.Set(l.backend.config.Loop, l.pause, l.open)
}

func (l *listen) stop() {
	l.reopen.Stop()
	l.forget()
	l.backend.abandon(l.current, "")
}

// forget spares a later listen with the same filter.
func (l *listen) forget() {
	if l.backend.subscriptions[string(l.filter)] == l.current.id {
		l.backend.dropSubscription(string(l.filter))
	}
}

// listenForChanges asks about every list that the server has, even one that it does not say may change.
func (b *Backend) listenForChanges() {
	var filter jsonrpc.Object
	for _, list := range []string{"tools", "prompts", "resources"} {
		if b.Handshake.Capabilities.Get(list) != "" {
			filter = filter.With(list+"ListChanged", jsonrpc.True)
		}
	}
	if b.Handshake.Capabilities.Get("extensions", call.EventsExtension) != "" {
		filter = filter.With("eventsListChanged", jsonrpc.True)
	}
	if filter.Len() == 0 {
		return
	}
	l := &listen{backend: b, client: b.config.Client, filter: filter.Raw(), refused: ignore}
	l.acknowledged = func(_ jsonrpc.Raw, again bool) {
		for member := range filter.All() {
			// A change may have been missed while no listen was open.
			if again {
				b.config.Events.ListChanged("notifications/" + strings.TrimSuffix(member, "ListChanged") + "/list_changed")
			}
		}
	}
	l.open()
}

// listenTo opens a listen whose filter has one list of one thing, and tells done whether the server took it.
func (b *Backend) listenTo(list string, thing jsonrpc.Raw, client *call.Client, done func(call.Reply)) *listen {
	l := &listen{backend: b, client: client, filter: jsonrpc.Object{}.With(list, "["+thing+"]").Raw()}
	unsupported := call.Fail(jsonrpc.CodeMethodNotFound, "%s: offers no updates of %s", b.config.Name, thing)
	l.refused = func(r call.Reply) {
		if r.Error == "" {
			r = unsupported
		}
		done(r)
	}
	l.acknowledged = func(filter jsonrpc.Raw, again bool) {
		switch {
		case again:
		case len(filter.Get(list).Elements()) == 0:
			l.stop()
			done(unsupported)
		default:
			done(call.Done)
		}
	}
	l.open()
	return l
}
