//go:build linux

package main

import (
	"errors"
	"time"
)

// settleTime lets a process do what it has put off, such as giving memory back.
const settleTime = 4 * time.Second

// shimMemory starts as many shims as ten wrapped servers need, since they share the program's pages.
func (b *bench) shimMemory() error {
	const calls = 2000
	contenders, err := b.benchContenders(floorName, wrappedName, mergedName, otherName)
	if err != nil {
		return err
	}
	heading("Memory of one of %d shims (PSS): at rest, and after %d calls and a pause", 10*b.sessionCount, calls)
	for _, c := range contenders {
		sessions, err := b.sessions(c, 10*b.sessionCount)
		if err != nil {
			return err
		}
		weigh := func(some []*client) (float64, error) {
			time.Sleep(settleTime / 2)
			total, err := memory(pidsOf(some)...)
			return total / float64(len(some)), err
		}
		busy := sessions[:min(4, len(sessions))]
		fresh, err := weigh(sessions)
		for _, session := range busy {
			err = errors.Join(err, session.repeat(calls))
		}
		used, usedErr := weigh(busy)
		if err = errors.Join(err, usedErr); err != nil {
			return err
		}
		row(c.name, "%6.2f and %6.2f MiB%s%s", fresh, used, atMost(1.2).verdictFor(c, fresh), atMost(1.4).verdictFor(c, used))
		closeAll(sessions)
	}
	return nil
}

func (b *bench) burst() error {
	const results, size, slack, longest = 5, 50 * mebibyte, 10, 30 * time.Second
	m, session, err := b.warmMux()
	if err != nil {
		return err
	}
	defer session.close()
	read := func() ([2]float64, error) {
		daemon, daemonErr := memory(m.pid)
		shim, shimErr := memory(session.pid())
		return [2]float64{daemon, shim}, errors.Join(daemonErr, shimErr)
	}
	before, err := read()
	for i := 0; err == nil && i < results; i++ {
		err = session.fetch(size)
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
