package backend

import (
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// legacy is the era of a server that was opened with initialize.
type legacy struct {
	*Backend
	logs bool
	// level is the log level last set, which all sessions share.
	level string
}

func (*legacy) params(params jsonrpc.Object, _ *call.Client) jsonrpc.Object { return params }

func (l *legacy) start(c *call.Call) {
	// The session takes the retries that it asked for. Any other must not run as a new call.
	if c.Client.Retries && (c.Params.Get("requestState") != "" || c.Params.Get("inputResponses") != "") {
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams,
			"%s: the requestState is unknown, used or expired; start the call again without it", l.config.Name))
		return
	}
	l.send(&request{call: c}, c.Params)
}

func (l *legacy) finish(c *call.Call, r call.Reply) {
	if r.Code() == mcp.URL_ELICITATION_REQUIRED {
		for _, elicitation := range r.Error.Get("data", "elicitations").Elements() {
			l.expectCompletion(elicitation.Object(), c.Session)
		}
	}
	c.Finish(r)
}

func (l *legacy) subscribe(uri jsonrpc.Raw, session call.Peer, done func(call.Reply)) func() {
	params := jsonrpc.Object{}.With("uri", uri)
	c := call.New(call.Subscribe, params, l.config.Client, done)
	c.Session = session
	l.send(&request{call: c}, params)
	return func() { l.tell(call.Unsubscribe, params, func(call.Reply) {}) }
}

// admitLogs only ever lowers the server's level; each session filters for itself.
func (l *legacy) admitLogs(level string) {
	if level == "" && l.level != "" {
		// One session's level must not silence those that set none.
		level = "info"
	}
	if !l.logs || level == "" || l.level != "" && call.Severity(level) >= call.Severity(l.level) {
		return
	}
	l.level = string(jsonrpc.Raw(level).Clone())
	l.lastID++
	_ = l.link.Send(jsonrpc.Message{
		ID: jsonrpc.Int(l.lastID), Method: call.SetLogLevel, Params: jsonrpc.Object{}.With("level", jsonrpc.String(level)),
	})
}
