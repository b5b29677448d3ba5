//go:build linux

package main

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// Shims are measured after some work, since a fresh one has not touched its heap.
func (b *bench) shimMemory() error {
	const calls = 1000
	contenders, err := b.contenders()
	if err != nil {
		return err
	}
	heading("Memory of one of 12 shims, after %d calls each (PSS)", calls)
	for _, c := range contenders {
		if c.name == directName {
			continue
		}
		sessions, err := b.sessions(c, sessionCount)
		for i := 0; err == nil && i < sessionCount; i++ {
			err = sessions[i].repeat(calls)
		}
		if err != nil {
			return err
		}
		sum, err := memory(pidsOf(sessions)...)
		if err != nil {
			return err
		}
		row(c.name, "%6.2f MiB%s", sum/sessionCount, atMost(3.5).verdictFor(c, sum/sessionCount))
		closeAll(sessions)
	}
	return nil
}

func (b *bench) realMemory() error {
	nine := realServers[:9]
	plain, err := b.realEntries(nine, false)
	if err != nil {
		return err
	}
	wrapped, err := b.realEntries(nine, true)
	if err != nil {
		return err
	}
	heading("9 real servers x 12 sessions (PSS): the servers, and all but the servers")
	var tools int
	for _, variant := range []struct {
		name    string
		servers serverSet
	}{{muxName, plain}, {"mcpmux with keepNpx", wrapped}} {
		m, err := b.startMux(variant.servers)
		if err != nil {
			return err
		}
		m.name, tools = variant.name, m.tools
		if err := b.weigh(m.contender); err != nil {
			return err
		}
	}
	if len(b.other) == 0 {
		return nil
	}
	// Some servers list a few tools more or less, by what a gateway declares.
	other, err := b.otherGateway(plain, tools*9/10)
	if err != nil {
		return err
	}
	return b.weigh(other)
}

// weigh counts every process that runs, and then ends them.
func (b *bench) weigh(c contender) error {
	sessions, err := b.sessions(c, sessionCount)
	if err != nil {
		return err
	}
	defer closeAll(sessions)
	all, err := descendants()
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(all), isRealServer)
	total, totalErr := memory(all...)
	overhead, restErr := memory(rest...)
	if err := errors.Join(totalErr, restErr); err != nil {
		return err
	}
	row(c.name, "%4.0f MiB in %2d processes, and %5.1f MiB in %2d%s",
		total-overhead, len(all)-len(rest), overhead, len(rest), atMost(60).verdictFor(c, overhead))
	return endDescendants()
}

func isRealServer(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	argv, _ := process.CmdLine()
	return len(argv) > 1 && slices.ContainsFunc(realServers, func(s realServer) bool { return s.program == filepath.Base(argv[1]) })
}

// warmMux gives a daemon with one benchmark server, and sessions that have each made a call.
func (b *bench) warmMux(n int) (*mux, []*client, error) {
	servers, err := b.benchServers(1, madeUpTools(20))
	if err != nil {
		return nil, nil, err
	}
	m, err := b.startMux(servers)
	if err != nil {
		return nil, nil, err
	}
	sessions, err := b.sessions(m.contender, n)
	for i := 0; err == nil && i < n; i++ {
		err = sessions[i].fetch(smallBytes)
	}
	return m, sessions, err
}

func (b *bench) idle() error {
	m, sessions, err := b.warmMux(sessionCount)
	if err != nil {
		return err
	}
	defer closeAll(sessions)
	time.Sleep(b.duration) // work that the start has put off is not idleness
	window := 5 * b.duration
	daemonBefore, daemonErr := cpuTime(m.pid)
	shimsBefore, shimsErr := cpuTime(pidsOf(sessions)...)
	time.Sleep(window)
	daemon, daemonAfterErr := cpuTime(m.pid)
	shims, shimsAfterErr := cpuTime(pidsOf(sessions)...)
	if err := errors.Join(daemonErr, shimsErr, daemonAfterErr, shimsAfterErr); err != nil {
		return err
	}
	heading("CPU in %v of idleness", window)
	report := func(label string, used time.Duration) {
		share := 100 * used.Seconds() / window.Seconds()
		row(label, "%7.2f ms, %.3f %% of a core%s", milliseconds(used), share, atMost(0.1).verdict(share))
	}
	report("daemon", daemon-daemonBefore)
	report("12 shims", shims-shimsBefore)
	return nil
}

func (b *bench) burst() error {
	const results, size, slack, longest = 5, 50 * mebibyte, 10, 30 * time.Second
	m, sessions, err := b.warmMux(1)
	if err != nil {
		return err
	}
	defer closeAll(sessions)
	read := func() ([2]float64, error) {
		daemon, daemonErr := memory(m.pid)
		shim, shimErr := memory(sessions[0].pid())
		return [2]float64{daemon, shim}, errors.Join(daemonErr, shimErr)
	}
	before, err := read()
	for i := 0; err == nil && i < results; i++ {
		err = sessions[0].fetch(size)
	}
	if err != nil {
		return err
	}
	start := time.Now()
	loaded, err := read()
	after := loaded
	for err == nil && max(after[0]-before[0], after[1]-before[1]) > slack && time.Since(start) < longest {
		time.Sleep(100 * time.Millisecond)
		after, err = read()
	}
	if err != nil {
		return err
	}
	heading("%d results of 50 MiB (PSS): before, just after, and %.1f s later", results, time.Since(start).Seconds())
	for i, label := range []string{"daemon", "shim"} {
		kept := after[i] - before[i]
		row(label, "%6.1f %6.1f %6.1f MiB, keeps %5.1f%s", before[i], loaded[i], after[i], kept, atMost(slack).verdict(kept))
	}
	return nil
}
