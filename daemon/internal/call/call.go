// Package call holds the one value that travels from a session to a backend,
// and the handles through which the backend reaches back. It is the same in
// both protocol eras, and leaves routing and framing to others.
package call

import (
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A Peer takes what a server has to say to a client. Its methods never block,
// and may be called concurrently.
type Peer interface {
	Notify(method string, params jsonrpc.Object)
	// Ask puts a question. Unless it is withdrawn, answer is called once, perhaps before Ask returns.
	Ask(q Question, answer func(Reply)) (withdraw func())
}

// Question is a request from a server to a client.
type Question struct {
	Method string
	Params jsonrpc.Object
	// Callers are those of all the calls that it may belong to, oldest first, where the server has not said which.
	Callers []Peer
}

// Reply ends a call or answers a question.
type Reply struct {
	Result jsonrpc.Object
	Error  jsonrpc.Raw
	// Cancelled means that the caller has given up, and is owed nothing.
	Cancelled bool
}

// Done is the empty result.
var Done = Reply{Result: jsonrpc.EmptyObject.Object()}

// Fail makes an error reply.
func Fail(code int64, format string, args ...any) Reply {
	return Reply{Error: jsonrpc.Errorf(code, format, args...).Raw()}
}

// Unavailable is the reply when a server cannot be reached or did not answer.
func Unavailable(format string, args ...any) Reply {
	return Fail(jsonrpc.CodeInternalError, format, args...)
}

// Failed reports whether r is an error, of the protocol or of a tool.
func (r Reply) Failed() bool { return r.Error != "" || r.Result.Get("isError") == jsonrpc.True }

// Code is the error's code, or 0.
func (r Reply) Code() int64 {
	code, _ := r.Error.Get("code").Int()
	return code
}

// Message is the error's text.
func (r Reply) Message() string { return r.Error.Get("message").Text() }

// Call is one request on its way. Whoever holds it may set its fields, until it is handed on.
type Call struct {
	Method string
	Params jsonrpc.Object
	Client *Client
	// Caller takes what belongs to this call. It is nil for the gateway's own calls.
	Caller Peer
	// Session takes what outlives the call, and tells one session's calls from another's.
	Session Peer
	// Admit, if set, is asked again after the call has waited for its server to start.
	Admit func() (refusal Reply, ok bool)

	mu     sync.Mutex
	ended  bool
	steps  []func(Reply) Reply
	giveUp func(reason string)
	clock  clock
}

// New makes a call whose reply goes to done, exactly once.
func New(method string, params jsonrpc.Object, client *Client, done func(Reply)) *Call {
	c := &Call{Method: method, Params: params, Client: client, steps: make([]func(Reply) Reply, 1, 4)}
	c.steps[0] = func(r Reply) Reply { done(r); return r }
	return c
}

// Then adds a step to the reply's way back; the last added runs first. It
// reports false, and adds nothing, if the call has ended.
func (c *Call) Then(step func(Reply) Reply) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		c.steps = append(c.steps, step)
	}
	return !c.ended
}

// Hold makes the caller the call's holder, who is told if it is aborted. It
// reports false if the call has ended.
func (c *Call) Hold(giveUp func(reason string)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.giveUp = giveUp
	return !c.ended
}

// Finish is how the holder ends the call. Only the first end counts.
func (c *Call) Finish(r Reply) { c.end(r, false, "") }

// Abort ends the call with an error over its holder's head.
func (c *Call) Abort(r Reply) { c.end(r, true, r.Message()) }

// Cancel ends the call because its caller has given up.
func (c *Call) Cancel(reason string) { c.end(Reply{Cancelled: true}, true, reason) }

func (c *Call) end(r Reply, aborted bool, reason string) {
	c.mu.Lock()
	if c.ended {
		c.mu.Unlock()
		return
	}
	c.ended = true
	c.clock.stop()
	steps, giveUp := c.steps, c.giveUp
	c.mu.Unlock()

	if aborted && giveUp != nil {
		giveUp(reason)
	}
	for _, step := range slices.Backward(steps) {
		r = step(r)
	}
}
