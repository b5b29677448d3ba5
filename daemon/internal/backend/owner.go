package backend

import (
	"container/list"
	"errors"
	"iter"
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
	// remembered is how many finished tasks of a session are kept, and how many of its elicitations by URL.
	remembered = 1024
)

var (
	errNoOwner    = errors.New("no session has a call in progress")
	errManyOwners = errors.New("several sessions have calls or tasks in progress")
	errLateOwner  = errors.New("it may be for another session's call that ended in the last 2 s, or was given up in the last minute")
)

// owners remembers whom a server may be working for.
type owners struct {
	// bySession has under nil what is done for sessions that have left, or for none that can be named.
	bySession map[call.Peer]*owner
	tasks     map[string]*task
	// taskOfRequest finds a task by the request that created it, whose id is its progress token.
	taskOfRequest map[int64]*task
	// orphans are the latest tasks that were forgotten.
	orphans      map[string]bool
	elicitations map[string]call.Peer
	// askers are the tools that have asked a question which could be no other session's. asksLate is set once one has come with no call in progress.
	askers   map[string]bool
	asksLate bool
	// abandonedUntil is how long the server may go on with what was given up.
	abandonedUntil time.Time
}

// owner is what the server does for one session.
type owner struct {
	session call.Peer
	// pending holds its requests, oldest first.
	pending list.List
	// until is how long the server may go on with requests that have ended.
	until time.Time
	// tasks are oldest first, and are pruned once there are pruneAt. working are those that may still run.
	tasks        []*task
	pruneAt      int
	working      map[*task]bool
	elicitations []string
	left         bool
}

func newOwners() owners {
	return owners{
		bySession: map[call.Peer]*owner{}, tasks: map[string]*task{}, taskOfRequest: map[int64]*task{},
		orphans: map[string]bool{}, elicitations: map[string]call.Peer{}, askers: map[string]bool{},
	}
}

func (o *owners) of(session call.Peer) *owner {
	found := o.bySession[session]
	if found == nil {
		found = &owner{session: session, working: map[*task]bool{}}
		o.bySession[session] = found
	}
	return found
}

func (o *owner) keepCandidate(span time.Duration) {
	if until := time.Now().Add(span); until.After(o.until) {
		o.until = until
	}
}

func (o *owners) abandon(by *owner) {
	by.keepCandidate(abandonedFor)
	o.abandonedUntil = by.until
}

// expectedAsker returns the id of the only call in progress, if its tool is known to ask and it has yet to. A question is then
// that call's, though another session's has just been answered, unless the server is one that also asks outside its calls.
func (o *owners) expectedAsker() (id jsonrpc.Raw) {
	var sole *request
	alone := true
	for _, other := range o.bySession {
		switch {
		case !other.isCandidate():
		case !other.isAtWork():
			alone = false
		case sole != nil || other.pending.Len() != 1 || len(other.working) > 0:
			return ""
		default:
			sole = other.pending.Front().Value.(*request)
		}
	}
	if o.asksLate = o.asksLate || sole == nil; o.asksLate || time.Now().Before(o.abandonedUntil) {
		return ""
	}
	if sole.call == nil || sole.call.Tool == "" || sole.asked || !alone && !o.askers[sole.call.Tool] {
		return ""
	}
	o.askers[sole.call.Tool], sole.asked = true, true
	return jsonrpc.Int(sole.id)
}

// isCandidate reports whether a message that names nobody may be for this session.
func (o *owner) isCandidate() bool {
	for t := range o.working {
		if !t.hasExpired() {
			return true
		}
		delete(o.working, t)
	}
	return o.pending.Len() > 0 || !time.Now().After(o.until)
}

func (o *owner) isAtWork() bool { return o.pending.Len() > 0 || len(o.working) > 0 }

// calls yields those that are pending, newest first.
func (o *owner) calls(yield func(*call.Call) bool) {
	for e := o.pending.Back(); e != nil; e = e.Prev() {
		if c := e.Value.(*request).call; c != nil && !yield(c) {
			return
		}
	}
}

func (b *Backend) addPending(r *request) {
	b.pending[r.id] = r
	// The gateway makes these for a session too, but for none that it can name.
	if r.session != nil || r.method == call.Subscribe || r.method == call.Unsubscribe || r.method == call.CancelTask {
		r.owner = b.owners.of(r.session)
		r.place, r.owner.left = r.owner.pending.PushBack(r), false
	}
}

func (b *Backend) removePending(r *request) {
	if delete(b.pending, r.id); r.owner != nil {
		r.owner.pending.Remove(r.place)
	}
}

// learnOwners notes what the reply to a call says about messages yet to come.
func (b *Backend) learnOwners(r *request, reply call.Reply) {
	if r.client.Tasks != call.NoTasks {
		b.followTask(r, reply)
	}
	if b.modern {
		return
	}
	r.owner.keepCandidate(AnsweredFor)
	if reply.Code() == mcp.URL_ELICITATION_REQUIRED {
		for _, elicitation := range reply.Error.Get("data", "elicitations").Elements() {
			b.owners.expectCompletion(elicitation.Object(), r.session)
		}
	}
}

// findOwner never guesses: a message that could be for either of two sessions has no owner.
// The calls are all of that session's that may have given rise to the message, newest first.
func (b *Backend) findOwner(m jsonrpc.Message, parent jsonrpc.Raw) (session call.Peer, calls iter.Seq[*call.Call], err error) {
	only := b.config.Events.Owner()
	named, names := b.owners.named(m)
	switch r := b.pending[number(parent)]; {
	case named != nil:
		session = named
	case r != nil && r.call != nil:
		return r.session, slices.Values([]*call.Call{r.call}), nil
	case only != nil:
		session = only
	case parent != "":
		return nil, nil, errNoOwner
	default:
		if session, err = b.soleCandidate(); err != nil {
			return nil, nil, err
		}
	}
	calls = b.owners.of(session).calls
	// What names something unknown is for a session that has left, unless it overtook the result that creates a task.
	createsTask := func(c *call.Call) bool { return c.Params.Get("task") != "" && m.Method != call.ElicitationDone }
	if names && named == nil && only == nil && (b.owners.orphans[taskOf(m)] || !slices.ContainsFunc(slices.Collect(calls), createsTask)) {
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
	return t.owner.session, true
}

func (b *Backend) soleCandidate() (call.Peer, error) {
	var sole *owner
	for _, o := range b.owners.bySession {
		if !o.isCandidate() {
			continue
		}
		if sole != nil && sole.isAtWork() && o.isAtWork() {
			return nil, errManyOwners
		}
		if sole != nil {
			return nil, errLateOwner
		}
		sole = o
	}
	session := b.config.Events.OnlySession()
	if sole != nil {
		session = sole.session
	}
	if session == nil {
		return nil, errNoOwner
	}
	return session, nil
}

// expectCompletion remembers whom to tell when an elicitation by URL is complete.
func (o *owners) expectCompletion(elicitation jsonrpc.Object, session call.Peer) {
	id := strings.Clone(elicitation.Get("elicitationId").Text())
	if id == "" || o.elicitations[id] == session {
		return
	}
	asked := o.of(session)
	o.elicitations[id], asked.elicitations = session, append(asked.elicitations, id)
	o.forgetElicitations(asked, remembered)
}

func (o *owners) forgetElicitations(asked *owner, keep int) {
	for ; len(asked.elicitations) > keep; asked.elicitations = asked.elicitations[1:] {
		if id := asked.elicitations[0]; o.elicitations[id] == asked.session {
			delete(o.elicitations, id)
		}
	}
}

// Forget drops what is remembered for a session that has left, and cancels its tasks.
// If it has calls that run on, the rest is dropped when a later session leaves.
func (b *Backend) Forget(session call.Peer) {
	unnamed := b.owners.of(nil)
	b.owners.of(session).left = true
	for _, o := range b.owners.bySession {
		if !o.left {
			continue
		}
		b.owners.forgetElicitations(o, 0)
		if b.cancelTasks(o); o.pending.Len() == 0 {
			// The server may still be at work for it, but nothing of the session need be kept to know that.
			if o.until.After(unnamed.until) {
				unnamed.until = o.until
			}
			delete(b.owners.bySession, o.session)
		}
	}
}

// SoleCaller returns the session that a log message would go to, or nil.
func (b *Backend) SoleCaller() call.Peer {
	session, _ := b.soleCandidate()
	return session
}
