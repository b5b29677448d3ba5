package backend

import (
	"errors"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// sink takes what arrives from the server.
type sink struct{ *Backend }

func (b sink) Receive(m jsonrpc.Message, parent jsonrpc.Raw) {
	switch {
	case m.IsResponse():
		b.response(m)
	case m.IsRequest():
		b.question(m, parent)
	default:
		b.notification(m, parent)
	}
}

func (b sink) Failed(id jsonrpc.Raw, cause error) {
	if errors.Is(cause, transport.ErrNeedsUser) {
		b.needsUser.Store(&cause)
		b.config.Events.NeedsUser(cause)
	}
	if r, _ := b.take(id); r != nil {
		r.call.Finish(b.unavailable(cause))
	}
}

func (b sink) Undelivered(id jsonrpc.Raw) {
	// Any other request ends with the link, and with its cause.
	if r, _ := b.take(id); r != nil && r.call.Caller != nil && !r.continued {
		b.config.Events.Undelivered(r.call)
	}
}

// number reads an id or token of ours, which some servers send back as a string.
func number(id jsonrpc.Raw) int64 {
	if id.IsString() {
		id = jsonrpc.Raw(id.Text())
	}
	n, _ := id.Int()
	return n
}

func (b *Backend) take(id jsonrpc.Raw) (*request, era) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.pending[number(id)]
	delete(b.pending, number(id))
	return r, b.era
}

func (b *Backend) response(m jsonrpc.Message) {
	r, era := b.take(m.ID)
	if r == nil {
		if m.Error != "" && number(m.ID) == 0 {
			b.config.Events.Note("error", string(m.Error))
		}
		return
	}
	if !isWellFormed(m) {
		// Clients drop such a reply, and wait for ever.
		r.call.Finish(b.unavailable(errors.New("its reply has neither a result that is an object, nor an error with a code and a message")))
		return
	}
	if r.call.Client.Tasks != call.NoTasks {
		b.followTask(number(m.ID), r, m.Result)
	}
	era.finish(r.call, call.Reply{Result: m.Result, Error: m.Error})
}

func isWellFormed(response jsonrpc.Message) bool {
	if response.Error == "" {
		return response.Result.IsObject()
	}
	_, hasCode := response.Error.Get("code").Int()
	return hasCode && response.Error.Get("message").IsString()
}

func (b *Backend) notification(m jsonrpc.Message, parent jsonrpc.Raw) {
	switch m.Method {
	case call.Progress:
		b.progress(m.Params)
	case call.ToolsChanged, call.PromptsChanged, call.ResourcesChanged:
		b.config.Events.ListChanged(m.Method)
	case call.ResourceUpdated:
		b.config.Events.ResourceUpdated(call.WithMeta(m.Params, mcp.MetaKeySubscriptionID, ""))
	case call.Acknowledged:
		b.acknowledge(m.Params)
	case call.Cancelled:
		b.cancelled(m.Params.Get("requestId"))
	default:
		b.deliver(m, parent)
	}
}

// deliver gives a notification to its owner, or else to the server's log.
func (b *Backend) deliver(m jsonrpc.Message, parent jsonrpc.Raw) {
	owner, err := b.findOwner(m, parent)
	if err != nil {
		b.config.Events.Note(m.Method, string(m.Params.Raw()))
		return
	}
	owner.peer(func(c *call.Call) bool {
		if m.Method == call.LogMessage {
			return c.Client.LogLevel != ""
		}
		return m.Method != call.TaskStatus && m.Method != call.TaskNews && m.Method != call.ElicitationDone
	}).Notify(m.Method, call.WithMeta(m.Params, mcp.MetaKeySubscriptionID, ""))
}

// progress passes on what belongs to a running call or task, and drops the rest.
func (b *Backend) progress(params jsonrpc.Object) {
	id := number(params.Get("progressToken"))
	b.mu.Lock()
	var task *task
	r := b.pending[id]
	if r == nil {
		task = b.owners.taskOfRequest(id)
	}
	b.mu.Unlock()
	switch {
	case r != nil && r.progressToken != "" && r.call.Caller != nil:
		r.call.Progressed()
		r.call.Caller.Notify(call.Progress, params.With("progressToken", r.progressToken))
	case task != nil && task.progressToken != "":
		task.session.Notify(call.Progress, params.With("progressToken", task.progressToken))
	}
}

func (b *Backend) acknowledge(params jsonrpc.Object) {
	b.mu.Lock()
	r := b.pending[number(params.Get("_meta").Get(mcp.MetaKeySubscriptionID))]
	b.mu.Unlock()
	if r != nil && r.acknowledged != nil {
		r.acknowledged(params.Get("notifications"))
	}
}

// cancelled ends a legacy server's question, or a modern server's listen.
func (b *Backend) cancelled(id jsonrpc.Raw) {
	if q := b.takeQuestion(id); q != nil {
		q.withdraw()
		return
	}
	b.mu.Lock()
	r := b.pending[number(id)]
	b.mu.Unlock()
	if r != nil && r.call.Method == call.Listen {
		b.response(jsonrpc.Message{ID: id, Result: call.Done.Result})
	}
}
