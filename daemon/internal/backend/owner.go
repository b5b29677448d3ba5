package backend

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// AnsweredFor is how long a legacy server may still ask or log about a call that it has answered.
	AnsweredFor = 2 * time.Second
	// abandonedFor is the same for a call that was given up. A late reply does not end
	// it: SDKs answer a cancelled request at once, while its handler runs on.
	abandonedFor = time.Minute
)

var (
	errNoOwner    = errors.New("no session has a call in progress")
	errManyOwners = errors.New("several sessions have calls that are in progress or have just ended")
)

// owners remembers whom a server may be working for, besides its pending requests.
type owners struct {
	// candidates say until when. They have nil for the sessions that have left.
	candidates map[call.Peer]time.Time
	tasks      map[string]*task
	// orphans are the latest tasks whose sessions have left.
	orphans      map[string]bool
	elicitations map[string]call.Peer
}

func newOwners() owners {
	return owners{map[call.Peer]time.Time{}, map[string]*task{}, map[string]bool{}, map[string]call.Peer{}}
}

func (o *owners) keepCandidate(session call.Peer, span time.Duration) {
	if until := time.Now().Add(span); session != nil && until.After(o.candidates[session]) {
		o.candidates[session] = until
	}
}

// learnOwners notes what the reply to a call says about messages yet to come.
func (b *Backend) learnOwners(r *request, reply call.Reply) {
	if r.client.Tasks != call.NoTasks {
		b.followTask(r, reply.Result)
	}
	if b.modern {
		return
	}
	b.owners.keepCandidate(r.session, AnsweredFor)
	if reply.Code() == mcp.URL_ELICITATION_REQUIRED {
		for _, elicitation := range reply.Error.Get("data", "elicitations").Elements() {
			b.owners.expectCompletion(elicitation.Object(), r.session)
		}
	}
}

// findOwner never guesses: a message that could be for either of two sessions has no owner.
// The calls are all of that session's that may have given rise to the message, oldest first.
func (b *Backend) findOwner(m jsonrpc.Message, parent jsonrpc.Raw) (session call.Peer, calls []*call.Call, err error) {
	only := b.config.Events.Owner()
	named, names := b.owners.named(m)
	switch r := b.pending[number(parent)]; {
	case named != nil:
		session = named
	case r != nil && r.call != nil:
		return r.session, []*call.Call{r.call}, nil
	case only != nil:
		session = only
	case parent != "":
		return nil, nil, errNoOwner
	default:
		if session, err = b.soleCandidate(); err != nil {
			return nil, nil, err
		}
	}
	for _, r := range slices.SortedFunc(maps.Values(b.pending), func(a, b *request) int { return cmp.Compare(a.id, b.id) }) {
		if r.session == session && r.call != nil {
			calls = append(calls, r.call)
		}
	}
	// What names something unknown is for a session that has left, unless it overtook the result that creates a task.
	createsTask := func(c *call.Call) bool { return c.Params.Get("task") != "" && m.Method != call.ElicitationDone }
	if names && named == nil && only == nil && (b.owners.orphans[taskOf(m)] || !slices.ContainsFunc(calls, createsTask)) {
		return nil, nil, errNoOwner
	}
	return session, calls, nil
}

// named reports whether a message names a task or an elicitation, and returns its session if that is known.
func (o *owners) named(m jsonrpc.Message) (session call.Peer, names bool) {
	if m.Method == call.ElicitationDone {
		id := m.Params.Get("elicitationId").Text()
		defer delete(o.elicitations, id)
		return o.elicitations[id], true
	}
	id := taskOf(m)
	t := o.tasks[id]
	if t == nil {
		return nil, id != ""
	}
	t.update(m.Params, m.Method == call.TaskChanged)
	return t.session, true
}

func (b *Backend) soleCandidate() (call.Peer, error) {
	maps.DeleteFunc(b.owners.candidates, func(_ call.Peer, until time.Time) bool { return time.Now().After(until) })
	candidates := map[call.Peer]bool{}
	for session := range b.owners.candidates {
		candidates[session] = true
	}
	for _, r := range b.pending {
		// The gateway makes these for a session too, but for none that it can name.
		if r.session != nil || r.method == call.Subscribe || r.method == call.Unsubscribe || r.method == call.CancelTask {
			candidates[r.session] = true
		}
	}
	for _, t := range b.owners.tasks {
		if !t.over {
			candidates[t.session] = true
		}
	}
	if len(candidates) > 1 {
		return nil, errManyOwners
	}
	for session := range candidates {
		if session != nil {
			return session, nil
		}
	}
	return nil, errNoOwner
}

// expectCompletion remembers whom to tell when an elicitation by URL is complete.
func (o *owners) expectCompletion(elicitation jsonrpc.Object, session call.Peer) {
	if id := elicitation.Get("elicitationId").Text(); id != "" {
		o.elicitations[strings.Clone(id)] = session
	}
}

// Forget drops what is remembered for a session that has left, and cancels its tasks.
func (b *Backend) Forget(session call.Peer) {
	maps.DeleteFunc(b.owners.elicitations, func(_ string, owner call.Peer) bool { return owner == session })
	b.cancelTasks(session)
	// The server may still be at work for it, but nothing of the session need be kept to know that.
	if until := b.owners.candidates[session]; until.After(b.owners.candidates[nil]) {
		b.owners.candidates[nil] = until
	}
	delete(b.owners.candidates, session)
}
