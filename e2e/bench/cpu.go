//go:build linux

package main

import (
	"errors"
	"time"
)

func (b *bench) attendGateways(sessions int) ([]attended, error) {
	contenders, err := b.benchContenders(wrappedName, mergedName, otherName)
	all := make([]attended, len(contenders))
	for i := 0; err == nil && i < len(all); i++ {
		all[i], err = b.attend(contenders[i], sessions)
	}
	return all, err
}

func (b *bench) callCPU() error {
	const callsEachTurn = 1000
	gateways, err := b.attendGateways(1)
	if err != nil {
		return err
	}
	samples := make([][]float64, len(gateways))
	for round := range turns + 1 {
		for i, g := range gateways {
			before, beforeErr := cpuTime(g.gateway...)
			callErr := g.sessions[0].repeat(callsEachTurn)
			after, afterErr := cpuTime(g.gateway...)
			if err := errors.Join(beforeErr, callErr, afterErr); err != nil {
				return err
			}
			if round > 0 {
				samples[i] = append(samples[i], microseconds(after-before)/callsEachTurn)
			}
		}
	}
	heading("CPU for a small call, daemon and shim together: median")
	for i, g := range gateways {
		row(g.name, "%6.0f µs%s", median(samples[i]), atMost(100).verdictFor(g.contender, median(samples[i])))
	}
	return nil
}

// idle watches all gateways at once, since they do not disturb each other.
func (b *bench) idle() error {
	gateways, err := b.attendGateways(b.sessionCount)
	if err != nil {
		return err
	}
	type reading struct {
		all, shims int
		cpu        time.Duration
	}
	read := func() (readings []reading) {
		for _, g := range gateways {
			all, allErr := wakeUps(g.gateway...)
			shims, shimsErr := wakeUps(pidsOf(g.sessions)...)
			cpu, cpuErr := cpuTime(g.gateway...)
			readings, err = append(readings, reading{all, shims, cpu}), errors.Join(err, allErr, shimsErr, cpuErr)
		}
		return readings
	}
	time.Sleep(min(3*settleTime, b.idleTime))
	before := read()
	time.Sleep(b.idleTime)
	after := read()
	if err != nil {
		return err
	}
	heading("Wake-ups and CPU in %v of idleness, with %d sessions", b.idleTime, b.sessionCount)
	for i, g := range gateways {
		all := after[i].all - before[i].all
		row(g.name, "%4d, of which the shims' %4d; %6.2f ms%s",
			all, after[i].shims-before[i].shims, milliseconds(after[i].cpu-before[i].cpu), atMost(0).verdictFor(g.contender, float64(all)))
	}
	return nil
}
