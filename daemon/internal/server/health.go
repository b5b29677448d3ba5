package server

import (
	"errors"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/filewatch"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/server/health"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
)

// checkHealth does what package health decides.
func (s *Server) checkHealth(now time.Time) (due time.Time) {
	p, policy := s.connected(), s.policy()
	if p == nil {
		return due
	}
	limits := health.Policy{IdleStop: policy.IdleStop, MaxMemory: policy.MaxMemoryBytes, Sleeps: policy.Sleeps, Overlaps: policy.Overlaps}
	if p.pid == 0 {
		limits.MaxMemory, limits.Sleeps = 0, false
	}
	var v health.Verdict
	switch p.health, v = health.Step(p.health, p.load(), limits, now); v.Action {
	case health.Nothing:
		return v.Next
	case health.Measure:
		go p.measure(p.pid)
	case health.Observe:
		go p.observe(p.link)
	case health.Stop, health.Sleep:
		p.willEnd(v.Cause)
		s.asleep = v.Action == health.Sleep
		s.instance.Handle(instance.Unneeded)
	case health.Replace:
		s.replace(v.Cause)
	case health.Abort:
		s.instance.Abort(errors.New(v.Cause))
	}
	s.touch()
	return due
}

func (p *process) load() health.Load {
	s := p.server
	running, needed := processOwner{s}.Load()
	load := health.Load{
		Ready: p.isReady() && !p.renewed, StartedAt: p.startedAt, LastUsed: s.calls.lastUsed, Called: p.used, Needed: needed, Running: running,
		Asking: p.backend.IsAsking(), TasksNeed: p.backend.TasksNeed(max(s.policy().IdleStop, time.Second)), Answered: s.calls.queue.Answered,
	}
	if p.health.PingedAfter != 0 {
		load.OldestRunning = s.oldestRunning()
	}
	return load
}

func (s *Server) oldestRunning() (sentAs uint64) {
	for _, j := range s.calls.jobs {
		if !j.ticket.Waits() && (sentAs == 0 || j.ticket.SentAs < sentAs) {
			sentAs = j.ticket.SentAs
		}
	}
	return sentAs
}

func (p *process) measure(pid int) {
	bytes := p.server.services.Memory(pid)
	p.server.loop.Do(func() {
		p.health = p.health.Measured(bytes)
		p.server.touch()
	})
}

func (p *process) observe(link transport.Link) {
	reading := p.server.services.Activity(link, p.startedAt)
	p.server.loop.Do(func() {
		p.health = p.health.Observed(reading.Wakeups, reading.Busy, time.Now())
		p.server.touch()
	})
}

// suspectHang follows on a running call that is being given up. A session's own server is its own to restart.
func (p *process) suspectHang() {
	s := p.server
	if !s.calls.queue.Windowed || s.Launch.URL != "" {
		return
	}
	var ping bool
	if p.health, ping = p.health.GaveUp(s.calls.queue.Sent, s.oldestRunning(), time.Now()); ping {
		p.backend.Ping(func() { p.health.PingedAfter = 0 })
	}
	s.touch()
}

// outdate has the process replaced: one that is ready between calls, and any other at once.
func (s *Server) outdate(reason string) {
	if p := s.process; p.isReady() {
		if p.health.Outdated == "" {
			p.log.Note("mcpmux", "it will be replaced between calls: "+reason)
		}
		p.health = p.health.Outdate(reason)
		s.touch()
	} else {
		s.replace(reason)
	}
}

func (s *Server) replace(reason string) {
	p := s.process
	s.services.History.Add(events.Event{Kind: events.Replace, Server: s.Name, Detail: reason})
	p.willEnd("was replaced, since " + reason)
	if p.isReady() && s.policy().Overlaps {
		p.renewed = true
		s.lingers.Store(true)
		s.keeper.Renew(s, s.successor())
	} else {
		s.instance.Handle(instance.Outdated)
	}
}

// watchFiles follows the entry's "watch", until the server is retired. Setting watches walks folders, so a goroutine does it.
func (s *Server) watchFiles() {
	if s.stopWatching != nil {
		close(s.stopWatching)
		s.stopWatching = nil
	}
	if s.Launch == nil || len(s.entry.Launch.Watch) == 0 || s.instance.Goal == instance.End {
		return
	}
	launch, stop := s.entry.Launch, make(chan struct{})
	s.stopWatching = stop
	go func() {
		changed := func(err error) { s.loop.Do(func() { s.filesChanged(err) }) }
		watcher, err := filewatch.Start(launch.WatchDir, launch.Watch, changed)
		if err != nil {
			changed(err)
			return
		}
		<-stop
		watcher.Close()
	}()
}

func (s *Server) filesChanged(err error) {
	if err == nil {
		s.outdate("a file that it watches has changed")
		return
	}
	s.watchFault = "its files cannot be watched: " + err.Error()
	s.touch()
}
