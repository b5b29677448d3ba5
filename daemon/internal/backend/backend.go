// Package backend is the edge toward one running server. It hides the server's
// protocol era, remaps ids and progress tokens, and finds the owner of what the
// server sends by itself. Which call goes when is left to package server.
package backend

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Events are what a backend tells its server, on the server's loop.
type Events interface {
	// Finished ends a call.
	Finished(*call.Call, call.Reply)
	// Undelivered hands back a call that has not run, because the link is ending.
	Undelivered(*call.Call)
	Progressed(*call.Call)
	// Streaming says that a call has become a stream.
	Streaming(*call.Call)
	// Asking counts a question up or down that the call may be waiting for.
	Asking(c *call.Call, change int)
	// Unblocked says that Accepts may have become true, or IsAsking false.
	Unblocked()
	// AskedUnattributed says that the server has asked a question without saying for which call. It returns what to do if that is refused.
	AskedUnattributed() (remedy string)
	// ListChanged passes on one of the three list_changed notifications.
	ListChanged(method string)
	ResourceUpdated(params jsonrpc.Object)
	// NeedsUser reports a fault that only the user can fix.
	NeedsUser(cause error)
	// Owner is the one session of a per-session server, and nil otherwise.
	Owner() call.Peer
	// OnlySession is the one session that a shared process has ever had, or nil.
	OnlySession() call.Peer
	// Remember gives what the next daemon must know of a process that can outlive this one.
	Remember(Memo)
}

// Config says how to reach a server, and what to tell it.
type Config struct {
	// ShellName is the word for the server in a command that the user is told to run.
	Name, ShellName string

	Open   func(context.Context, transport.Sink) (transport.Link, error)
	Loop   *serial.Loop
	Events Events
	Budget *budget.Budget
	// Note writes to the server's log, and Mask hides secrets in a text that is about to be shown.
	Note func(source, text string)
	Mask func(string) string

	// Client is what the server is told about its client, where it cannot be told per call.
	Client *call.Client
	// Fallback, unless it is nil, has the last word on Client.
	Fallback *Fallback
	// Roots answers roots/list for a server that sessions share. It is absent if there are none.
	Roots jsonrpc.Object
	// ConfirmsRoots says that RootsApplied will be called.
	ConfirmsRoots bool
	// Memo is set if the process has had its handshake with an earlier daemon.
	Memo *Memo
	// Legacy says that the server is known not to answer server/discover.
	Legacy       bool
	Remote       bool
	StartTimeout time.Duration
	// MaxRequestBytes bounds each message to the server; 0 is no limit.
	MaxRequestBytes int
}

// Backend is one link to a server. Unless they say otherwise, its methods run on Config.Loop.
type Backend struct {
	config Config
	// Handshake is set once Connect has returned.
	Handshake Handshake
	// unbudgeted counts the bytes received since the budget was last heeded.
	unbudgeted atomic.Int64

	link           transport.Link
	drained        func()
	modern, ending bool
	needsUser      error
	lastID         int64
	pending        map[int64]*request
	calls          map[*call.Call]*request
	owners         owners
	questions      map[jsonrpc.Raw]*question
	roots          rootsState
	// logLevel is the one last set on a legacy server, which all sessions share.
	logLevel string
	// notifiedAt is lastID as of the latest notification sent, and answeredID the highest id answered.
	notifiedAt, answeredID int64

	// lasting is set if the link is, and then these two go into the memo.
	lasting       bool
	idLimit       int64
	subscriptions map[string]int64
	// inherited are the subscriptions of the memo that no session has asked for again yet.
	inherited map[string]int64
}

// request is a call, or a request of the gateway's own, as the server knows it. Its id doubles as its progress token.
type request struct {
	id     int64
	method string
	client *call.Client
	// call is nil for the gateway's own requests, whose reply goes to done.
	call *call.Call
	done func(call.Reply)
	// session is whom it is made for, if anybody.
	session call.Peer
	// owner has it at place among its pending requests. It is nil if the request is for nobody.
	owner *owner
	place *list.Element
	// streams is set once a notification has named it as its stream.
	streams bool
	// asked is set once it has been taken to ask a question.
	asked bool
	// progressToken is the caller's own.
	progressToken jsonrpc.Raw
	// round is set once the gateway has answered an input round, after which the call must not start again elsewhere.
	round *round
	// acknowledged takes the acknowledgement of a listen.
	acknowledged func(filter jsonrpc.Raw)
}

// Accepts reports whether a call may be sent now.
func (b *Backend) Accepts() bool {
	link, throttled := b.link.(transport.Throttled)
	return !b.ending && b.roots.unapplied == 0 && (!throttled || !link.Full(b.drained))
}

// isStrayRetry reports whether a call answers questions that nobody has asked. A session
// takes the retries that it asked for on a legacy server's behalf; any other must not run as a new call.
func (b *Backend) isStrayRetry(c *call.Call) bool {
	return !b.modern && c.Client.Modern() && (c.Params.Get("requestState") != "" || c.Params.Get("inputResponses") != "")
}

// Call sends a call, which ends in Events.Finished or Events.Undelivered.
func (b *Backend) Call(c *call.Call) {
	switch {
	case b.isStrayRetry(c):
		b.config.Events.Finished(c, call.Fail(jsonrpc.CodeInvalidParams,
			"%s: the requestState is unknown, used or expired; start the call again without it", b.config.Name))
	case call.IsAboutTask(c.Method, c.Params) && b.ownTask(c) == nil:
		b.config.Events.Finished(c, b.noSuchTask())
	case c.Method == call.Listen && call.IsAboutTask(c.Method, c.Params):
		b.watchTask(c)
	default:
		b.AdmitLogs(c.Client.LogLevel)
		r := &request{method: c.Method, client: c.Client, call: c, session: c.Session}
		b.calls[c] = r
		b.send(r, c.Params)
	}
}

func (b *Backend) send(r *request, params jsonrpc.Object) {
	r.id = b.nextID()
	b.addPending(r)
	id := jsonrpc.Int(r.id)
	if r.progressToken = params.Get("_meta").Get("progressToken"); r.progressToken != "" {
		params = call.WithMeta(params, "progressToken", id)
	}
	if b.modern {
		params = modernParams(params, r.client)
	}
	if err := b.link.Send(jsonrpc.Message{ID: id, Method: r.method, Params: params}); errors.Is(err, transport.ErrEnded) {
		b.undelivered(id)
	} else if err != nil {
		b.failed(id, err)
	}
}

// Receive implements transport.Sink.
func (b *Backend) Receive(m jsonrpc.Message, parent jsonrpc.Raw) {
	b.config.Loop.Wait(func() {
		switch {
		case m.IsResponse():
			b.response(m)
		case m.IsRequest():
			b.question(m, parent)
		default:
			b.notification(m, parent)
		}
	})
	// A server that says little is never held up for another's results.
	if b.unbudgeted.Add(int64(m.Size())) > 1<<20 {
		b.unbudgeted.Store(0)
		b.config.Budget.AwaitRoom()
	}
}

func (b *Backend) response(m jsonrpc.Message) {
	r := b.take(m.ID)
	if r == nil && m.Error != "" && number(m.ID) == 0 {
		b.config.Note("error", string(m.Error))
		r = b.takeUnnamed()
	}
	if r == nil {
		return
	}
	b.answeredID = max(b.answeredID, r.id)
	reply := call.Reply{Result: m.Result, Error: m.Error}
	if !isWellFormed(m) {
		// Clients drop such a reply, and wait for ever.
		reply = b.unavailable(errors.New("its reply has neither a result that is an object, nor an error with a code and a message"))
	}
	if r.streams {
		reply.Result = call.Retag(reply.Result, call.StreamOf(reply.Result), call.OwnRequest)
	} else if r.call != nil {
		b.learnOwners(r, reply)
		if b.modern && !r.client.Modern() && b.playRound(r, reply) {
			return
		}
	}
	b.finish(r, reply)
}

func isWellFormed(response jsonrpc.Message) bool {
	if response.Error == "" {
		return response.Result.IsObject()
	}
	_, hasCode := response.Error.Get("code").Int()
	return hasCode && response.Error.Get("message").IsString()
}

func (b *Backend) finish(r *request, reply call.Reply) {
	if r.call == nil {
		r.done(reply)
		return
	}
	delete(b.calls, r.call)
	r.round.end(b)
	b.config.Events.Finished(r.call, reply)
}

// number reads an id or token of ours, which some servers send back as a string.
func number(id jsonrpc.Raw) int64 {
	if id.IsString() {
		id = jsonrpc.Raw(id.Text())
	}
	n, _ := id.Int()
	return n
}

func (b *Backend) take(id jsonrpc.Raw) *request {
	r := b.pending[number(id)]
	if r != nil {
		b.removePending(r)
	}
	return r
}

// takeUnnamed finds the request that an error with no id answers, if it can be only one.
// Some servers refuse notifications in that way, so none may be unaccounted for.
func (b *Backend) takeUnnamed() (sole *request) {
	for _, r := range b.pending {
		if r.method == call.Listen || r.streams {
			continue
		}
		if sole != nil {
			return nil
		}
		sole = r
	}
	if sole == nil || b.notifiedAt > 0 && b.answeredID <= b.notifiedAt {
		return nil
	}
	b.removePending(sole)
	return sole
}

// Failed implements transport.Sink.
func (b *Backend) Failed(id jsonrpc.Raw, cause error) {
	b.config.Loop.Wait(func() { b.failed(id, cause) })
}

func (b *Backend) failed(id jsonrpc.Raw, cause error) {
	if errors.Is(cause, transport.ErrNeedsUser) {
		b.needsUser = cause
		b.config.Events.NeedsUser(cause)
	}
	if r := b.take(id); r != nil {
		b.finish(r, b.unavailable(cause))
	}
}

// Undelivered implements transport.Sink.
func (b *Backend) Undelivered(id jsonrpc.Raw) { b.config.Loop.Wait(func() { b.undelivered(id) }) }

// undelivered leaves any other request to end with the link, and with its cause.
func (b *Backend) undelivered(id jsonrpc.Raw) {
	b.ending = true
	if r := b.take(id); r != nil && r.call != nil && r.round == nil {
		delete(b.calls, r.call)
		b.config.Events.Undelivered(r.call)
	}
}

// Cancel tells the server that nobody waits for a call any more. No event of the call follows.
func (b *Backend) Cancel(c *call.Call, reason string) {
	if r := b.calls[c]; r != nil {
		delete(b.calls, c)
		r.round.end(b)
		b.abandon(r, reason)
	}
}

func (b *Backend) abandon(r *request, reason string) {
	if b.pending[r.id] != r {
		return
	}
	if b.removePending(r); r.owner != nil && !r.streams {
		b.owners.abandon(r.owner)
	}
	if r.method == call.Initialize || r.method == call.Discover {
		return
	}
	params := jsonrpc.Object{}.With("requestId", jsonrpc.Int(r.id))
	if reason != "" {
		params = params.With("reason", jsonrpc.String(reason))
	}
	b.Notify(call.Cancelled, params)
}

// Notify sends a notification.
func (b *Backend) Notify(method string, params jsonrpc.Object) {
	m := jsonrpc.Message{Method: method, Params: params}
	if method == call.RootsChanged && b.modern || Oversized(b.config.Name, "notification", m, b.config.MaxRequestBytes) != nil {
		return
	}
	b.notifiedAt = b.lastID
	_ = b.link.Send(m)
	if method == call.RootsChanged {
		b.expectRootsQuestion()
	}
}

// Oversized keeps one session's large message from ending a server that all share. A limit of 0 is none.
func Oversized(server, what string, m jsonrpc.Message, limit int) *jsonrpc.Error {
	if limit == 0 || m.Size() <= limit {
		return nil
	}
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s: the %s has %d bytes, and the limit is %d bytes (maxRequestBytes)", server, what, m.Size(), limit)
}

// ask makes a request of the gateway's own. If the link ends first, done is not called.
func (b *Backend) ask(method string, params jsonrpc.Object, done func(call.Reply)) *request {
	r := &request{method: method, client: b.config.Client, done: done}
	b.send(r, params)
	return r
}

func ignore(call.Reply) {}

// Ping calls done once the server has shown that it reads and answers.
func (b *Backend) Ping(done func()) {
	method := call.Ping
	if b.modern {
		method = call.Discover
	}
	b.ask(method, jsonrpc.Object{}, func(call.Reply) { done() })
}

// Request makes a request of the gateway's own, and waits, so no loop may call it. An error means that no reply came.
func (b *Backend) Request(ctx context.Context, method string, params jsonrpc.Object) (call.Reply, error) {
	replies := make(chan call.Reply, 1)
	var r *request
	b.config.Loop.Wait(func() { r = b.ask(method, params, func(reply call.Reply) { replies <- reply }) })
	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
		b.config.Loop.Wait(func() { b.abandon(r, "no reply in time") })
		return call.Reply{}, context.Cause(ctx)
	case <-b.link.Ended():
		if len(replies) > 0 {
			return <-replies, nil
		}
		return call.Reply{}, b.Err()
	}
}

// Ended is closed when the link has ended. Calls in flight are then the server's to fail. Any goroutine may call it.
func (b *Backend) Ended() <-chan struct{} { return b.link.Ended() }

// Err says why the link ended. Any goroutine may call it.
func (b *Backend) Err() error {
	if err := b.link.Err(); err != nil {
		return err
	}
	return transport.ErrEnded
}

// Close ends the server and waits for that, so no loop may call it.
func (b *Backend) Close() {
	b.config.Loop.Wait(func() {
		b.ending = true
		for _, q := range b.questions {
			// The process may live on.
			b.respond(jsonrpc.Message{ID: q.id}, call.Unavailable("the server is being stopped, or handed to another daemon"))
			b.withdraw(q)
		}
		for _, r := range b.calls {
			r.round.end(b)
		}
		for _, t := range b.owners.tasks {
			t.Forgotten.Store(true)
		}
	})
	b.link.Close()
}

func (b *Backend) unavailable(cause error) call.Reply {
	return call.Unavailable("%s", b.config.Mask(fmt.Sprintf("%s: %v", b.config.Name, cause)))
}
