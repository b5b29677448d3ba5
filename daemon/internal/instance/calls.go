package instance

import (
	"context"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Call runs a call, as soon as the server is ready. Calls reach it in the order given.
func (i *Instance) Call(c *call.Call) {
	i.mu.Lock()
	policy, r := i.policy, i.run
	if size := (jsonrpc.Message{Method: c.Method, Params: c.Params}).Size(); i.Launch.URL == "" && size > policy.MaxRequestBytes {
		i.mu.Unlock()
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "%s: the request has %d bytes, and the limit is %d bytes (maxRequestBytes)",
			i.Launch.Name, size, policy.MaxRequestBytes))
		return
	}
	if !c.Then(func(reply call.Reply) call.Reply { i.ended(c, reply); return reply }) {
		i.mu.Unlock()
		return
	}
	i.calls[c] = time.Now()
	if i.wish == probe {
		i.wish = serve // the call adopts the process
	}
	direct := i.state == Ready && r.open
	if direct {
		r.used = true
	} else {
		i.waiting = append(i.waiting, c)
	}
	i.mu.Unlock()

	// The result of a task may rightly take as long as the task.
	if c.Method != call.TaskResult {
		c.Limit(policy.RequestTimeout, i.Launch.Name)
	}
	if direct {
		r.backend.Call(c)
		return
	}
	i.update(i.demand)
	i.turnAway()
}

// demand makes sure that a process is coming, unless the user or its failures forbid it.
func (i *Instance) demand() {
	switch {
	case len(i.waiting) == 0 && len(i.subscribed()) == 0:
	case i.state == Failed:
		i.retry(serve)
	case i.wish != forbid:
		i.want(serve)
	}
}

func (i *Instance) ended(c *call.Call, reply call.Reply) {
	i.mu.Lock()
	defer i.mu.Unlock()
	began, ours := i.calls[c]
	if !ours {
		return
	}
	delete(i.calls, c)
	if at := slices.Index(i.waiting, c); at >= 0 {
		i.waiting = slices.Delete(i.waiting, at, at+1)
	}
	i.lastUsed = time.Now()
	i.counts.Calls++
	i.counts.CallTime += i.lastUsed.Sub(began)
	if reply.Failed() {
		i.counts.FailedCalls++
	}
	if i.state == Stopping {
		i.nudge()
	}
}

func (i *Instance) becomeReady(ctx context.Context, r *run) {
	var uris []string
	i.update(func() {
		r.readyAt, i.lastUsed, uris = time.Now(), time.Now(), i.subscribed()
		// An order to stop may have come while the lists were fetched.
		if ctx.Err() == nil {
			i.state = Ready
		}
	})
	i.record(events.Ready, r.backend.Greeting.Revision)
	for _, uri := range uris {
		r.backend.Subscribe(uri)
	}
	r.store()
	i.release(r)
}

// release sends the waiting calls, and then opens the way for new ones, so that none overtakes.
func (i *Instance) release(r *run) {
	for {
		i.mu.Lock()
		if ready := i.state == Ready && !r.closed; !ready || len(i.waiting) == 0 {
			r.open = ready
			i.mu.Unlock()
			return
		}
		c := i.waiting[0]
		i.waiting, r.used = slices.Delete(i.waiting, 0, 1), true
		i.mu.Unlock()

		if c.Admit != nil {
			if refusal, ok := c.Admit(); !ok {
				c.Finish(refusal)
				continue
			}
		}
		r.backend.Call(c)
	}
}

// Undelivered keeps a call for the next process.
func (r *run) Undelivered(c *call.Call) {
	i := r.instance
	i.mu.Lock()
	r.open, r.closed = false, true
	if _, ours := i.calls[c]; ours {
		i.waiting = append(i.waiting, c)
	}
	i.mu.Unlock()
	i.turnAway()
}

// turnAway ends the wait of calls for which no process is coming.
func (i *Instance) turnAway() {
	i.mu.Lock()
	wish, failed, lastError := i.wish, i.state == Failed, i.lastError
	var waiting []*call.Call
	if failed || wish == halt || wish == forbid || wish == retire {
		waiting, i.waiting = i.waiting, nil
	}
	for _, c := range waiting {
		if wish == retire {
			delete(i.calls, c)
		}
	}
	i.mu.Unlock()

	name := i.Launch.Name
	for _, c := range waiting {
		switch user, known := c.Session.(User); {
		case wish == retire && known:
			user.Reroute(c)
		case failed:
			c.Finish(call.Unavailable("%s: %s", name, lastError))
		default:
			c.Finish(call.Unavailable("%s: is stopped; run mcpctl start %s", name, name))
		}
	}
}

// running returns the calls that may have reached the server.
func (i *Instance) running() (calls []*call.Call) {
	i.mu.Lock()
	defer i.mu.Unlock()
	waiting := make(map[*call.Call]bool, len(i.waiting))
	for _, c := range i.waiting {
		waiting[c] = true
	}
	for c := range i.calls {
		if !waiting[c] {
			calls = append(calls, c)
		}
	}
	return calls
}

func (i *Instance) abortRunning(reply call.Reply) {
	for _, c := range i.running() {
		c.Abort(reply)
	}
}
