package server

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/server/lists"
	"github.com/mcpmux/mcpmux/daemon/internal/server/queue"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/stateloss"
)

const (
	// codeTimeout is what the official SDKs use for a request that timed out.
	codeTimeout = -32001
	// jobBytes is about what a waiting call costs besides its params.
	jobBytes = 768
	// After silenceTime with a full window a server is pinged. It is sent more once it answers that, or after longSilence.
	silenceTime, longSilence = 20 * time.Millisecond, time.Second
)

// job is a call in a server's hands.
type job struct {
	*call.Call
	ticket  queue.Ticket[*job]
	binding *Binding
	// charged is what it counts for in its session's account.
	charged int64
	// awaitsList is set while the server is asked whether it has a name that its list lacked.
	awaitsList bool
	// stakes is set on the call that has put its session's first state in the process.
	stakes    bool
	timeout   serial.Timer
	questions int
}

func newJob(c *call.Call, arrival uint64, charged int64) *job {
	j := &job{Call: c, charged: charged}
	j.ticket.Call, j.ticket.Arrival = j, arrival
	return j
}

// calls is the one place where calls wait.
type calls struct {
	queue queue.Queue[*job]
	// jobs are those that wait or run.
	jobs     map[*call.Call]*job
	streams  map[*call.Call]*Binding
	counts   call.Counts
	lastUsed time.Time
	silence  serial.Timer
	sending  bool
	// paused keeps its calls in the queue while a drain lets those of other servers go on.
	paused bool
}

var arrivals atomic.Uint64

// Call queues a call whose params are in the server's own terms. The session's Reply follows exactly once.
func (b *Binding) Call(c *call.Call) {
	c.Session, c.Server, c.Queued = b.session, b.Server.Name, time.Now()
	s, j := b.Server, newJob(c, arrivals.Add(1), 0)
	s.loop.Do(func() {
		if !s.enqueue(b, j) {
			return
		}
		if s.send(); !j.ticket.Waits() {
			return
		}
		if size := int64(c.Params.Size() + jobBytes); b.account.Take(size) {
			j.charged = size
		} else {
			s.finish(j, call.Unavailable("%s: too many calls wait; a session may have %d MiB of them, and less while others wait too",
				s.Name, budget.Limit/2>>20))
			return
		}
		if !b.isHeld() {
			s.demand()
		}
	})
}

// enqueue reports false if the call was refused at once.
func (s *Server) enqueue(b *Binding, j *job) bool {
	j.binding, s.calls.jobs[j.Call] = b, j
	s.calls.queue.Add(&b.lane, &j.ticket)
	if s.instance.Goal == instance.List && !b.isHeld() {
		// The call adopts the process.
		s.instance.Handle(instance.Needed)
	}
	if fault := backend.Oversized(s.Name, "request", jsonrpc.Message{Method: j.Method, Params: j.Params}, s.maxRequestBytes()); fault != nil {
		s.finish(j, call.Reply{Error: fault.Raw()})
		return false
	}
	if j.Unlisted && !s.findName(j) {
		s.lookAgain(j)
	}
	if refusal, refused := s.withheld(j); refused {
		s.finish(j, refusal)
		return false
	}
	s.restartClock(j)
	return true
}

func (s *Server) maxRequestBytes() int {
	if s.Launch == nil || s.Launch.URL != "" {
		return 0
	}
	return s.policy().MaxRequestBytes
}

func listOf(j *job) catalog.Kind {
	switch {
	case j.Method == call.GetPrompt:
		return catalog.Prompts
	case call.NamesEvent(j.Method):
		return catalog.Events
	}
	return catalog.Tools
}

// findName gives an unlisted call the server's own name, if the catalog has it by now.
func (s *Server) findName(j *job) bool {
	own, found := j.binding.source.OwnName(listOf(j), j.Params.Get("name").Text())
	if found {
		j.Params, j.Unlisted = j.Params.With("name", jsonrpc.String(own)), false
		if j.Method == call.CallTool {
			j.Tool = own
		}
	}
	return found
}

// lookAgain asks a running server for its list. One that has yet to start will give it anyway.
func (s *Server) lookAgain(j *job) {
	if s.instance.Phase == instance.Ready {
		j.awaitsList = true
		list := &s.process.lists[listOf(j)]
		*list = list.Stale(lists.Unannounced, time.Now())
		s.await(listWaiter{binding: j.binding, kind: listOf(j), done: func() { j.awaitsList = false }})
	}
}

func (s *Server) withheld(j *job) (refusal call.Reply, refused bool) {
	if j.Method == call.GetSkill || j.Method == call.ReadResource || j.Method == call.ReadDirectory {
		return j.binding.source.PinnedReply(j.Method, j.Params.Get("uri").Text())
	}
	if j.Method != call.CallTool || j.Unlisted {
		return refusal, false
	}
	if reason := j.binding.source.Refuses(j.Tool, j.Client.Tasks); reason != "" {
		return call.Fail(jsonrpc.CodeInvalidParams, "%s: tool %q is withheld: %s", s.Name, j.Tool, reason), true
	}
	return refusal, false
}

// restartClock times a call out once the server has been silent about it for too long, unless a question is with the user.
func (s *Server) restartClock(j *job) {
	// The result of a task may rightly take as long as the task.
	limit := s.policy().RequestTimeout
	if limit <= 0 || j.questions > 0 || j.Method == call.TaskResult {
		j.timeout.Stop()
		return
	}
	j.timeout.Set(&s.loop, limit, func() {
		reply := call.Fail(codeTimeout, "%s: %s timed out after %v; raise requestTimeoutMs if it needs longer", s.Name, j.Method, limit)
		s.abort(j, reply, reply.Message())
	})
}

// send passes on as many calls as may go now.
func (s *Server) send() {
	c := &s.calls
	if c.sending {
		return
	}
	c.sending = true
	for c.queue.Lanes() > 0 && s.takesCalls() {
		next, narrow := c.queue.Next(s.mayGo)
		if next != nil {
			s.start(next.Call)
			continue
		}
		if narrow && !c.silence.IsSet() {
			c.silence.Set(&s.loop, silenceTime, s.askForRoom)
		}
		s.renewForWaiting()
		break
	}
	c.sending = false
}

// askForRoom tells a server that works on many calls at once from one that is slow on each in turn: only the first answers a ping meanwhile.
func (s *Server) askForRoom() {
	c, p := &s.calls, s.connected()
	if p == nil {
		return
	}
	answered, sent := c.queue.Answered, c.queue.Sent
	widen := func() {
		if c.queue.Answered == answered && c.queue.Sent == sent {
			c.silence.Stop()
			c.queue.Widen()
		}
		s.send()
	}
	if c.silence.Set(&s.loop, longSilence, widen); !p.pinged {
		p.pinged = true
		p.backend.Ping(func() { p.pinged = false; widen() })
	}
}

func (s *Server) takesCalls() bool {
	p := s.connected()
	return p != nil && s.instance.Phase == instance.Ready && !p.health.Holds && !s.calls.paused && !s.keeper.Paused() && p.backend.Accepts()
}

func (s *Server) mayGo(j *job) bool {
	return !j.binding.isHeld() && !j.awaitsList && !s.process.isTooOldFor(j.binding)
}

func (s *Server) start(j *job) {
	j.binding.account.Return(j.charged)
	j.charged = 0
	// The server that has started for a call may not be the one that was listed.
	if j.Unlisted && !s.findName(j) {
		s.finish(j, call.Fail(listOf(j).NotFound(), "unknown %s", nameOf(j)))
		if _, used := (processOwner{s}).Load(); !used && !s.process.used && s.policy().Lazy && !j.Queued.After(s.instance.StartedAt) {
			// It was started only to be asked.
			s.instance.Handle(instance.Unneeded)
		}
		return
	}
	if refusal, refused := s.withheld(j); refused {
		s.finish(j, refusal)
		return
	}
	if refusal, refused := s.missesState(j); refused {
		s.finish(j, refusal)
		return
	}
	if j.Sent = time.Now(); !s.process.used {
		s.process.used = true
		s.process.keepNotes()
		s.touch()
	}
	if s.policy().MaxMemoryBytes > 0 && s.process.pid != 0 && !s.process.health.Measures() {
		s.touch()
	}
	if j.Method == call.Subscribe {
		s.awaitSubscription(j)
	} else {
		s.process.backend.Call(j.Call)
	}
}

// missesState keeps a call from running on a process that lacks what its session takes to be there.
func (s *Server) missesState(j *job) (refusal call.Reply, refused bool) {
	if j.Method != call.CallTool {
		return refusal, false
	}
	var loss string
	switch loss, j.stakes = j.binding.session.Stake().admit(s.process, j.Queued); {
	case loss == "":
		return refusal, false
	case j.Params.Get("task") != "":
		// A tool's error has no place in the result that announces a task.
		return call.Unavailable("%s", stateloss.Text(s.Name, loss)), true
	}
	return call.Reply{Result: stateloss.Refusal(s.Name, loss)}, true
}

func nameOf(j *job) string {
	return fmt.Sprintf("%s %q", listOf(j).Noun(), j.Params.Get("name").Text())
}

// answered takes the server's reply.
func (s *Server) answered(c *call.Call, r call.Reply) {
	if c.Method == call.SubscribeEvents && r.Error == "" && s.process != nil {
		s.process.noteWebhook(r.Result)
	}
	if j := s.calls.jobs[c]; j == nil {
		s.endStream(c, r)
	} else {
		s.calls.queue.MarkAnswered(&j.ticket)
		s.calls.silence.Stop()
		s.finish(j, r)
		s.send()
	}
}

// finish is the one place where a call ends.
func (s *Server) finish(j *job, r call.Reply) {
	if s.calls.jobs[j.Call] != j {
		return
	}
	s.conclude(j, r)
	j.Session.Reply(j.Call, r)
	s.whenNoneRuns()
}

func (s *Server) conclude(j *job, r call.Reply) {
	s.remove(j)
	j.binding.account.Return(j.charged)
	j.Done, j.Outcome = time.Now(), r.Outcome()
	s.calls.lastUsed = j.Done
	s.calls.counts.Add(j.Record)
	s.services.Observe(Ended{Call: j.Call, Reply: r, Launch: s.Launch, Policy: s.policy(), Secrets: s.secrets, PID: s.status.Load().PID})
}

func (s *Server) whenNoneRuns() {
	if s.calls.queue.Running == 0 {
		s.instance.CallEnded()
		if s.process != nil && s.process.health.Holds {
			s.touch()
		}
	}
}

func (s *Server) remove(j *job) {
	delete(s.calls.jobs, j.Call)
	s.calls.queue.Remove(&j.ticket)
	j.timeout.Stop()
}

// Cancel gives up a call that was made on this binding, wherever it is by now.
func (b *Binding) Cancel(c *call.Call, reason string) {
	s := b.Server
	s.loop.Do(func() {
		if j := s.calls.jobs[c]; j != nil {
			s.abort(j, call.Reply{Cancelled: true}, reason)
		} else if !s.endStream(c, call.Reply{Cancelled: true}) && b.successor != nil {
			b.successor.Cancel(c, reason)
		}
	})
}

// abort ends a call that the server has not answered, and tells the server if it has it.
func (s *Server) abort(j *job, r call.Reply, reason string) {
	if p := s.connected(); p != nil && !j.ticket.Waits() {
		p.backend.Cancel(j.Call, reason)
		p.suspectHang()
	}
	s.finish(j, r)
	s.send()
}

// requeue keeps a call that has not run for the next process, in its old place.
func (s *Server) requeue(c *call.Call) {
	j := s.calls.jobs[c]
	if j == nil {
		return
	}
	if j.stakes {
		j.binding.session.Stake().withdraw()
	}
	s.calls.queue.Remove(&j.ticket)
	s.calls.queue.Add(&j.binding.lane, &j.ticket)
	if j.Sent = (time.Time{}); j.binding.ended {
		j.binding.handOn()
	}
	s.refuseIfNoProcessComes()
}

// failRunning ends the calls that may have reached a process which has gone. Their error tells of the lost state, so the next call need not.
func (s *Server) failRunning(p *process, cause string) {
	var told []*Stake
	var failed []func()
	for _, j := range s.calls.jobs {
		if j.ticket.Waits() {
			continue
		}
		reply := call.Unavailable("%s: %s", s.Name, cause)
		if stake := j.binding.session.Stake(); j.Method == call.CallTool && stake.State().Process == p.id {
			reply, told = call.Unavailable("%s: %s. %s", s.Name, cause, stateloss.News), append(told, stake)
		}
		failed = append(failed, func() { s.finish(j, reply) })
	}
	for _, stake := range told {
		stake.settle()
	}
	for _, fail := range failed {
		fail()
	}
}

// refuseIfNoProcessComes spares a retired server's calls, which move on with their sessions.
func (s *Server) refuseIfNoProcessComes() {
	if s.calls.queue.Lanes() == 0 || s.instance.Wanted() || s.instance.Goal == instance.End {
		return
	}
	trouble := s.currentStatus().refusal(s.entry)
	if trouble == "" {
		return
	}
	for _, j := range s.calls.jobs {
		switch {
		case !j.ticket.Waits() || j.binding.isHeld():
		case j.Unlisted:
			s.finish(j, call.Fail(jsonrpc.CodeInvalidParams, "%s is unavailable: %s: %s", nameOf(j), s.Name, trouble))
		default:
			s.finish(j, call.Unavailable("%s: %s", s.Name, trouble))
		}
	}
}
