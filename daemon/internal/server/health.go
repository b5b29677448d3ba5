package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/filewatch"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/config"
)

const (
	// hangTime is how long a shared server may answer no ping after a call was given up.
	hangTime = 30 * time.Second
	// sampleTime is how often the memory of a capped server is measured while it is in use.
	sampleTime = time.Second
	// Every gapEvery an outdated process is sent no calls for gapTime, since overlapping ones would leave no gap.
	gapEvery, gapTime = 5 * time.Second, time.Second
)

// health decides when a process that has not failed should end.
type health struct {
	idle, hang, sample, gap serial.Timer
	sampling                bool
	// pingedAfter is the number of the last call sent before a ping that is yet to be answered, or 0.
	pingedAfter uint64
	// outdated says why the process is to be replaced between calls.
	outdated string
	// holdsCalls is set while a gap between calls is being made for that.
	holdsCalls bool
}

// whenUnused replaces a process that is outdated and, in time, stops one that is idle.
func (s *Server) whenUnused() {
	p := s.process
	if !p.isReady() || s.calls.queue.running > 0 {
		return
	}
	if p.health.outdated != "" && p.backend.TasksNeed(time.Second) <= 0 {
		s.replace(p.health.outdated)
	} else if limit := s.policy().IdleStop; limit > 0 && !s.lists.mustRun && !p.health.idle.IsSet() {
		p.health.idle.Set(&s.loop, limit-time.Since(s.calls.lastUsed), s.checkIdle)
	}
}

func (s *Server) checkIdle() {
	p, limit := s.process, s.policy().IdleStop
	if !p.isReady() || limit == 0 || len(s.calls.jobs) > 0 || len(s.watchers) > 0 {
		return
	}
	if left := max(limit-time.Since(s.calls.lastUsed), p.backend.TasksNeed(limit)); left > 0 {
		p.health.idle.Set(&s.loop, left, s.checkIdle)
	} else {
		p.willEnd(fmt.Sprintf("was stopped after %v without a call (idleStopMs)", limit))
		s.instance.Handle(instance.Unneeded)
	}
}

func (p *process) outdate(reason string) {
	if p.health.outdated == "" {
		p.log.Note("mcpmux", "it will be replaced between calls: "+reason)
		p.health.gap.Set(&p.server.loop, gapEvery, p.makeGap)
	}
	p.health.outdated = reason
}

func (p *process) makeGap() {
	s, h := p.server, &p.health
	h.holdsCalls = true
	h.gap.Set(&s.loop, gapTime, func() {
		h.holdsCalls = false
		h.gap.Set(&s.loop, gapEvery, p.makeGap)
		s.send()
	})
	s.whenUnused()
}

func (s *Server) replace(reason string) {
	s.services.History.Add(events.Event{Kind: events.Replace, Server: s.name, Detail: reason})
	s.process.willEnd("was replaced, since " + reason)
	s.instance.Handle(instance.Outdated)
}

// suspectHang follows on a running call that was given up. A session's own server is its own to restart.
func (s *Server) suspectHang() {
	p := s.process
	if !s.calls.queue.windowed || s.Launch.URL != "" {
		return
	}
	h := &p.health
	if h.pingedAfter == 0 {
		h.pingedAfter = s.calls.queue.sent
		p.backend.Ping(func() { h.pingedAfter = 0; h.hang.Stop() })
	}
	if !h.hang.IsSet() || s.awaitedAheadOfPing() {
		h.hang.Set(&s.loop, hangTime, s.checkHang)
	}
}

// awaitedAheadOfPing reports whether the server may merely be slow on a call that someone still waits for.
func (s *Server) awaitedAheadOfPing() bool {
	for _, j := range s.calls.jobs {
		if j.place == nil && j.sentAs <= s.process.health.pingedAfter {
			return true
		}
	}
	return false
}

func (s *Server) checkHang() {
	switch h := &s.process.health; {
	case s.calls.queue.answered > h.pingedAfter:
		// It answers calls, and only ignores pings.
		h.pingedAfter = 0
	case s.awaitedAheadOfPing():
		h.hang.Set(&s.loop, hangTime, s.checkHang)
	default:
		s.instance.Abort(fmt.Errorf("hung: it answered no ping for %v after a call was given up, and was replaced", hangTime))
	}
}

// sampleMemory measures soon, and goes on for as long as the server is in use.
func (s *Server) sampleMemory() {
	p := s.process
	if s.policy().MaxMemoryBytes == 0 || p.pid == 0 || p.health.sampling {
		return
	}
	p.health.sampling = true
	p.health.sample.Set(&s.loop, sampleTime, func() {
		pid, began := p.pid, time.Now()
		go func() {
			bytes := s.services.Memory(pid)
			s.loop.Do(func() { p.sampled(bytes, began) })
		}()
	})
}

func (p *process) sampled(bytes int64, began time.Time) {
	s, limit := p.server, p.server.policy().MaxMemoryBytes
	if p.health.sampling = false; s.process != p || limit == 0 {
		return
	}
	over := fmt.Sprintf("it used %d MB of memory, and its cap is %d MB (maxMemoryMb)", bytes/config.Megabyte, limit/config.Megabyte)
	switch {
	case bytes > 2*limit && s.calls.queue.running > 0:
		s.instance.Abort(errors.New("was ended at once, since " + over))
		return
	case bytes > limit:
		p.outdate(over)
	}
	if s.calls.queue.running > 0 || s.calls.lastUsed.After(began) {
		s.sampleMemory()
	}
	s.whenUnused()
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
	const reason = "a file that it watches has changed"
	switch {
	case err != nil:
		s.watchFault = "its files cannot be watched: " + err.Error()
		s.publish()
	case s.process.isReady():
		s.process.outdate(reason)
		s.whenUnused()
	default:
		s.replace(reason)
	}
}
