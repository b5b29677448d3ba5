//go:build linux

package main

import (
	"errors"
	"time"
)

// figure is one measurement at one size.
type figure struct {
	label string
	value float64
	// work is how many times more work it stands for at the larger size.
	work float64
}

// noise allows a quarter more where two sizes cannot take turns.
const noise = 1.25

func (b *bench) growth() error {
	small, err := b.atSize(12, 9)
	if err != nil {
		return err
	}
	large, err := b.atSize(120, 90)
	if err != nil {
		return err
	}
	heading("Growth from 12 sessions, 9 servers, 1,008 tools to 120 sessions, 90 servers, 10,080 tools")
	for i, f := range small {
		ratio := large[i].value / f.value
		row(f.label, "%8.1f to %8.1f  %5.2f x%s", f.value, large[i].value, ratio, atMost(f.work*noise).verdict(ratio))
	}
	return nil
}

func (b *bench) atSize(sessionCount, serverCount int) ([]figure, error) {
	// The starts must span several garbage collections, which slow a few in a row.
	const toolsEach, starts, calls = 112, 101, 5000
	servers, err := b.benchServers(serverCount, madeUpTools(toolsEach))
	if err != nil {
		return nil, err
	}
	start := time.Now()
	m, err := b.startMux(servers)
	if err != nil {
		return nil, err
	}
	ready := time.Since(start)
	sessions, err := b.sessions(m.contender, sessionCount)
	if err != nil {
		return nil, err
	}
	defer closeAll(sessions)
	var startTimes, callTimes []float64
	for range starts {
		took, err := b.timeStart(m.contender)
		if err != nil {
			return nil, err
		}
		startTimes = append(startTimes, milliseconds(took))
	}
	for range calls {
		if err := sessions[0].fetch(smallBytes); err != nil {
			return nil, err
		}
		callTimes = append(callTimes, microseconds(sessions[0].took()))
	}
	daemon, daemonErr := memory(m.pid)
	shims, shimsErr := memory(pidsOf(sessions)...)
	time.Sleep(settleTime)
	rested, restedErr := memory(m.pid)
	return []figure{
		{"daemon start to all listed, ms", milliseconds(ready), 10},
		{"shim start to tool list, ms", median(startTimes), 10},
		{"small call, µs", median(callTimes), 1},
		{"daemon, MiB", daemon, 10},
		{"daemon after a pause, MiB", rested, 10},
		{"all shims, MiB", shims, 10},
	}, errors.Join(daemonErr, shimsErr, restedErr, endDescendants())
}
