package backend

import (
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func (b *Backend) notification(m jsonrpc.Message, parent jsonrpc.Raw) {
	if b.stream(m) {
		return
	}
	switch m.Method {
	case call.Progress:
		b.progress(m.Params)
	case call.ToolsChanged, call.PromptsChanged, call.ResourcesChanged, call.EventsChanged:
		b.config.Events.ListChanged(m.Method)
	case call.ResourceUpdated:
		b.config.Events.ResourceUpdated(call.WithMeta(m.Params, mcp.MetaKeySubscriptionID, ""))
	case call.Acknowledged:
		if r := b.pending[number(call.StreamOf(m.Params))]; r != nil && r.acknowledged != nil {
			r.acknowledged(m.Params.Get("notifications"))
		}
	case call.Cancelled:
		b.cancelled(m.Params.Get("requestId"))
	default:
		b.deliver(m, parent)
	}
}

// stream reports whether a notification names a call as its stream, and then gives it to that call's session, whatever its method.
func (b *Backend) stream(m jsonrpc.Message) bool {
	tag := call.StreamOf(m.Params)
	r := b.pending[number(tag)]
	if r == nil || r.call == nil || m.Method == call.Cancelled {
		return false
	}
	if strings.HasSuffix(m.Method, "/list_changed") {
		b.config.Events.ListChanged(m.Method)
	}
	r.session.Notify(r.call, m.Method, call.Retag(m.Params, tag, call.OwnRequest))
	if !r.streams && !call.TakesInput(r.method) {
		// No question or log message is taken for a stream's.
		r.streams = true
		r.owner.pending.Remove(r.place)
		b.config.Events.Streaming(r.call)
	}
	return true
}

// deliver gives a notification to its owner, on the newest call that suits, or else to the server's log.
func (b *Backend) deliver(m jsonrpc.Message, parent jsonrpc.Raw) {
	if id := number(call.StreamOf(m.Params)); id > 0 && id <= b.lastID {
		if b.pending[id] == nil && m.Method != call.TaskChanged {
			// Its stream has ended, perhaps with an earlier daemon, and it is nobody else's to see.
			b.Notify(call.Cancelled, jsonrpc.Object{}.With("requestId", jsonrpc.Int(id)))
			return
		}
		m.Params = call.WithMeta(m.Params, mcp.MetaKeySubscriptionID, "")
	}
	session, calls, err := b.findOwner(m, parent)
	if err != nil {
		b.config.Note(m.Method, string(m.Params.Raw()))
		return
	}
	var during *call.Call
	if outlivesCalls := m.Method == call.TaskStatus || m.Method == call.TaskChanged || m.Method == call.ElicitationDone; !outlivesCalls {
		for c := range calls {
			if m.Method != call.LogMessage || c.Client.LogLevel != "" || !c.Client.Modern() {
				during = c
				break
			}
		}
	}
	session.Notify(during, m.Method, m.Params)
}

// progress passes on what belongs to a running call or task, and drops the rest.
func (b *Backend) progress(params jsonrpc.Object) {
	id := number(params.Get("progressToken"))
	if r := b.pending[id]; r != nil && r.progressToken != "" && r.call != nil {
		b.config.Events.Progressed(r.call)
		r.session.Notify(r.call, call.Progress, params.With("progressToken", r.progressToken))
	} else if t := b.owners.taskOfRequest[id]; t != nil && !t.over && t.progressToken != "" {
		t.owner.session.Notify(nil, call.Progress, params.With("progressToken", t.progressToken))
	}
}

// cancelled ends a legacy server's question, or a stream.
func (b *Backend) cancelled(id jsonrpc.Raw) {
	if q := b.questions[id.Key()]; q != nil {
		b.withdraw(q)
	} else if r := b.pending[number(id)]; r != nil && (r.method == call.Listen || r.streams) {
		b.response(jsonrpc.Message{ID: id, Result: call.Done.Result})
	}
}

// AdmitLogs makes a legacy server send log messages of that level. It only ever lowers the level; each session filters for itself.
func (b *Backend) AdmitLogs(level string) {
	if level == "" && b.logLevel != "" {
		// One session's level must not silence those that set none.
		level = "info"
	}
	if b.modern || level == "" || b.logLevel != "" && call.Severity(level) >= call.Severity(b.logLevel) || b.Handshake.Capabilities.Get("logging") == "" {
		return
	}
	b.logLevel = strings.Clone(level)
	b.ask(call.SetLogLevel, jsonrpc.Object{}.With("level", jsonrpc.String(level)), ignore)
}
