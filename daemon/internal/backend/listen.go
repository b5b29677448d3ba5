package backend

import (
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	firstReopenPause   = time.Second
	longestReopenPause = time.Minute
)

// listen keeps one subscriptions/listen open on a modern server.
type listen struct {
	modern
	client *call.Client
	filter jsonrpc.Raw
	// granted is told of each acknowledgement, and refused if there never is one.
	granted func(filter jsonrpc.Raw, again bool)
	refused func(call.Reply)

	mu      sync.Mutex
	current *call.Call
	// openedAt is when it was last acknowledged.
	openedAt time.Time
	// held is set while the current request is the acknowledged one.
	held    bool
	stopped bool
	pause   time.Duration
}

func (l *listen) open() {
	params := jsonrpc.Object{}.With("notifications", l.filter)
	c := call.New(call.Listen, params, l.client, l.ended)
	l.mu.Lock()
	l.current = c
	stopped := l.stopped
	l.mu.Unlock()
	if !stopped {
		l.send(&request{call: c, acknowledged: l.acknowledged}, params)
	}
}

func (l *listen) acknowledged(filter jsonrpc.Raw) {
	l.mu.Lock()
	again := !l.openedAt.IsZero()
	l.openedAt, l.held = time.Now(), true
	l.mu.Unlock()
	l.granted(filter, again)
}

func (l *listen) ended(r call.Reply) {
	l.mu.Lock()
	opened := !l.openedAt.IsZero()
	if l.held && time.Since(l.openedAt) > l.pause {
		l.pause = 0
	}
	l.held = false
	l.pause = min(max(2*l.pause, firstReopenPause), longestReopenPause)
	pause := l.pause
	l.mu.Unlock()
	switch {
	case r.Cancelled:
	case opened:
		time.AfterFunc(pause, l.open)
	default:
		l.refused(r)
	}
}

func (l *listen) stop() {
	l.mu.Lock()
	l.stopped = true
	current := l.current
	l.mu.Unlock()
	if current != nil {
		current.Cancel("")
	}
}

// listenForChanges asks about every list that the server has, even one that it does not say may change.
func (m modern) listenForChanges() {
	var filter jsonrpc.Object
	for _, list := range []string{"tools", "prompts", "resources"} {
		if m.Greeting.Capabilities.Get(list) != "" {
			filter = filter.With(list+"ListChanged", jsonrpc.True)
		}
	}
	if filter.Len() == 0 {
		return
	}
	l := &listen{modern: m, client: m.config.Client, filter: filter.Raw(), refused: func(call.Reply) {}}
	l.granted = func(_ jsonrpc.Raw, again bool) {
		for list := range filter.All() {
			// A change may have been missed while no listen was open.
			if again {
				m.config.Events.ListChanged("notifications/" + list[:len(list)-len("ListChanged")] + "/list_changed")
			}
		}
	}
	l.open()
}

// openFor opens a listen whose filter has one list of one thing, and tells done whether that was granted.
func (l *listen) openFor(list string, done func(call.Reply)) {
	unsupported := call.Fail(jsonrpc.CodeMethodNotFound, "%s: offers no updates of %s", l.config.Name, l.filter.Get(list))
	l.refused = func(r call.Reply) {
		if r.Error == "" {
			r = unsupported
		}
		done(r)
	}
	l.granted = func(filter jsonrpc.Raw, again bool) {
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
}

func (m modern) subscribe(uri jsonrpc.Raw, _ call.Peer, done func(call.Reply)) func() {
	l := &listen{modern: m, client: m.config.Client, filter: `{"resourceSubscriptions":[` + uri + `]}`}
	l.openFor("resourceSubscriptions", done)
	return l.stop
}
