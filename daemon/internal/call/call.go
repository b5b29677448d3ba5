// Package call holds the one value that travels from a session to a server, and
// the methods by which the server reaches back. It is the same in both protocol
// eras, and leaves routing and framing to others.
package call

import (
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Call is one request on its way. From being queued until its reply, only its server may change it.
type Call struct {
	Record
	Method string
	Params jsonrpc.Object
	Client *Client
	// Session is the way back. It also tells one session's calls from another's.
	Session Peer
	// Unlisted says that the session's lists lack the tool or prompt, so Params still has the merged name.
	Unlisted bool
	// Task is the one that its result announces, or nil.
	Task *Task
}

// Task is one that a server runs for a session.
type Task struct {
	// ID is the server's own.
	ID string
	// Forgotten is set once no call about it would reach the server.
	Forgotten atomic.Bool
}

// A Peer is one session, as a server sees it. Its methods never block, and may be called from any goroutine.
type Peer interface {
	// Reply is called exactly once for each call.
	Reply(*Call, Reply)
	// Notify passes on a notification that belongs to that call, or with nil to none.
	Notify(c *Call, method string, params jsonrpc.Object)
	Ask(*Question)
	Withdraw(*Question)
}

// Question is a request from a server to a client. It is immutable.
type Question struct {
	Method string
	Params jsonrpc.Object
	// Calls are all that it may belong to, oldest first, since a server need not say which.
	Calls []*Call
	// Answer may be called from any goroutine. Only the first answer counts.
	Answer func(Reply)
}

// Record is what became of a call.
type Record struct {
	Origin *Origin
	Server string
	// Tool is the server's own name for it, and "" for other methods.
	Tool string
	// Sent is zero for a call that never left the queue.
	Queued, Sent, Done time.Time
	Outcome            Outcome
}

// Origin names the session that made a call. It is immutable.
type Origin struct {
	SessionID string
	// Project is its project's root, and ConfigFile what it gave with --config.
	Project, ConfigFile string
	Wrapped             bool
}

// Outcome says how a call ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "ok"
	Failed    Outcome = "error"
	Abandoned Outcome = "cancelled"
)

// Counts add up the calls of a session or of a server.
type Counts struct {
	Calls, FailedCalls int64
	CallTime           time.Duration
	InFlight           int
}

// Add counts a call that has ended.
func (c *Counts) Add(r Record) {
	c.Calls++
	c.CallTime += r.Done.Sub(r.Queued)
	if r.Outcome == Failed {
		c.FailedCalls++
	}
}

// Reply ends a call or answers a question.
type Reply struct {
	Result jsonrpc.Object
	Error  jsonrpc.Raw
	// Cancelled means that the client is owed nothing.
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

// Roots answers roots/list with one folder.
func Roots(dir string) Reply {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
	root := jsonrpc.Object{}.With("uri", jsonrpc.String(uri.String())).With("name", jsonrpc.String(filepath.Base(dir)))
	return Reply{Result: jsonrpc.Object{}.With("roots", "["+root.Raw()+"]")}
}

// Outcome counts a tool's own error as a failure too.
func (r Reply) Outcome() Outcome {
	switch {
	case r.Cancelled:
		return Abandoned
	case r.Error != "" || r.Result.Get("isError") == jsonrpc.True:
		return Failed
	}
	return Succeeded
}

// Code is the error's code, or 0.
func (r Reply) Code() int64 {
	if r.Error == "" {
		return 0
	}
	code, _ := r.Error.Get("code").Int()
	return code
}

// Message is the error's text.
func (r Reply) Message() string { return r.Error.Get("message").Text() }

// MethodNotFound is worded as the official SDKs word it.
var MethodNotFound = Fail(jsonrpc.CodeMethodNotFound, "Method not found")
