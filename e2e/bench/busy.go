//go:build linux

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// beside makes a small call each millisecond while work runs, and returns their times in ms.
func beside(neighbour *client, work func() error) (times []float64, err error) {
	var done atomic.Bool
	var group errgroup.Group
	group.Go(func() error {
		defer done.Store(true)
		return work()
	})
	for err == nil && (!done.Load() || len(times) == 0) {
		err = neighbour.fetch(smallBytes)
		times = append(times, milliseconds(neighbour.took()))
		time.Sleep(time.Millisecond)
	}
	return times, errors.Join(err, group.Wait())
}

// withOwnServer is a way into m's daemon by which each session gets a process of its own.
func (b *bench) withOwnServer(m *mux, tools int) (contender, error) {
	servers, err := b.benchServers(1, madeUpTools(tools))
	if err != nil {
		return contender{}, err
	}
	own, c := servers.only(), m.contender
	own.Mode = "per-session"
	c.entries = b.wrap(serverSet{fmt.Sprint("own", tools): own})
	return c, nil
}

// crowd runs short sessions that each have a process of their own.
func (b *bench) crowd() error {
	const sessions, others = 100, 800
	m, neighbour, err := b.warmMux()
	if err != nil {
		return err
	}
	short, err := b.withOwnServer(m, 20)
	if err != nil {
		return err
	}
	heading("%d short sessions beside small calls: CPU of daemon, shim and server for a session, and the neighbour's p99", sessions)
	var empty float64
	for _, count := range []int{0, others} {
		for range count {
			if err := exec.Command("sleep", "1000").Start(); err != nil {
				return err
			}
		}
		var shims time.Duration
		before, beforeErr := cpuTime(m.pid)
		times, err := beside(neighbour, func() error {
			for range sessions {
				session, err := b.session(short)
				if err != nil {
					return err
				}
				err = session.fetch(smallBytes)
				if session.close(); err != nil {
					return err
				}
				shims += session.cmd.ProcessState.UserTime() + session.cmd.ProcessState.SystemTime()
			}
			return nil
		})
		after, afterErr := cpuTime(m.pid)
		if err = errors.Join(err, beforeErr, afterErr); err != nil {
			return err
		}
		each, p99 := milliseconds(after-before+shims)/sessions, percentile(times, 99)
		if count == 0 {
			empty = each
		}
		row(fmt.Sprint(count, " other processes"), "%6.1f ms%s %6.1f ms%s", each, atMost(empty*noise).verdict(each), p99, atMost(5).verdict(p99))
	}
	return nil
}

// besideLarge takes the slowest small call during each large message.
func (b *bench) besideLarge() error {
	const rounds, listedTools = 7, 43_000 // They make 20 MiB.
	m, neighbour, err := b.warmMux()
	if err != nil {
		return err
	}
	// A server of its own, or the neighbour would wait for that.
	own, err := b.withOwnServer(m, 20)
	if err != nil {
		return err
	}
	caller, err := b.session(own)
	if err != nil {
		return err
	}
	lister, err := b.withOwnServer(m, listedTools)
	if err != nil {
		return err
	}
	// A collection in this process would stop the neighbour too.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	heading("The slowest small call beside another session's large message: median of %d", rounds)
	for _, large := range []struct {
		label string
		work  func() error
	}{
		{"a result of 50 MiB", func() error { return caller.fetch(50 * mebibyte) }},
		{"a new server's list of 20 MiB", func() error { _, err := b.timeStart(lister); return err }},
	} {
		var slowest []float64
		for range rounds {
			times, err := beside(neighbour, large.work)
			if err != nil {
				return err
			}
			slowest = append(slowest, slices.Max(times))
			runtime.GC()
		}
		row(large.label, "%6.1f ms%s", median(slowest), atMost(15).verdict(median(slowest)))
	}
	return nil
}

func (b *bench) manyShims() error {
	const cappedServers = 12
	var opening, recovery [2]float64
	var share float64
	counts := [2]int{10 * b.sessionCount, 100 * b.sessionCount}
	for i, count := range counts {
		servers, err := b.benchServers(cappedServers, madeUpTools(2))
		if err != nil {
			return err
		}
		for name, e := range servers {
			e.MaxMemoryMb = 1000
			servers[name] = e
		}
		m, err := b.startMux(servers)
		if err != nil {
			return err
		}
		start := time.Now()
		sessions, err := b.sessions(m.contender, count)
		if opening[i] = milliseconds(time.Since(start)); err != nil {
			return err
		}
		if i == len(counts)-1 {
			share, err = m.shareInUse(sessions[0])
		}
		if err != nil {
			return err
		}
		if recovery[i], err = m.recoverFromKill(sessions); err != nil {
			return err
		}
		if err := endDescendants(); err != nil {
			return err
		}
	}
	heading("From %d to %d shims, with %d servers that have a memory cap", counts[0], counts[1], cappedServers)
	compare := func(label string, ms [2]float64) {
		row(label, "%8.0f to %8.0f  %5.2f x%s", ms[0], ms[1], ms[1]/ms[0], atMost(10).verdict(ms[1]/ms[0]))
	}
	compare("opening them, ms", opening)
	compare("recovering from kill -9, ms", recovery)
	row("the daemon, each server in use", "%8.1f%% of a core%s", share, atMost(2).verdict(share))
	return nil
}

// shareInUse calls each server once a second, which has its memory measured as often. It returns the daemon's percentage of a core.
func (m *mux) shareInUse(session *client) (float64, error) {
	const seconds = 10
	time.Sleep(3 * settleTime) // It gives back what opening them has left.
	before, err := cpuTime(m.pid)
	start := time.Now()
	for range seconds {
		for _, tool := range session.tools {
			if name := nameOf(tool); strings.HasSuffix(name, firstTool) {
				err = errors.Join(err, session.call(name, `{"bytes":4}`, "xxxx"))
			}
		}
		time.Sleep(time.Second)
	}
	after, afterErr := cpuTime(m.pid)
	return 100 * float64(after-before) / float64(time.Since(start)), errors.Join(err, afterErr)
}

// recoverFromKill returns the ms until every session has had a call answered again.
func (m *mux) recoverFromKill(sessions []*client) (float64, error) {
	status, err := m.status()
	start := time.Now()
	if err = errors.Join(err, unix.Kill(m.pid, unix.SIGKILL)); err != nil {
		return 0, err
	}
	// This process stands in for init. The next daemon would wait for servers that are left as zombies.
	_, _ = unix.Wait4(m.pid, nil, 0, nil)
	for _, server := range status.GetServers() {
		_, _ = unix.Wait4(int(server.GetPid()), nil, 0, nil)
	}
	for _, session := range sessions {
		// A call that the dead daemon may have taken fails.
		if err := await("a session to recover", func() (bool, error) { return session.fetch(smallBytes) == nil, nil }); err != nil {
			return 0, err
		}
	}
	return milliseconds(time.Since(start)), nil
}
