//go:build linux

package main

import (
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	smallBytes   = 32
	sessionCount = 12
	// Contenders take many short turns, so that a change in the machine's load meets them alike.
	turns = 10
)

// race is a timed case.
type race struct {
	title, unit string
	sessions    int
	// target bounds the ratio of mcpmux's median to the floor's.
	target target
	// sample takes one figure. It may use up to turn for it.
	sample func(c contender, sessions []*client, turn time.Duration) (float64, error)
}

func (b *bench) smallCall() error {
	return b.race(race{"Small call", "µs", 1, atMost(1.8), timeFetch(smallBytes)})
}

func (b *bench) largeResult() error {
	return b.race(race{"1 MiB result", "µs", 1, atMost(3), timeFetch(mebibyte)})
}

func (b *bench) throughput() error {
	return b.race(race{"Calls per second, 12 sessions", "/s", sessionCount, atLeast(0.8), callRate})
}

// One session stays attached meanwhile, which keeps any gateway's daemon warm.
func (b *bench) shimStart() error {
	return b.race(race{"Shim start to tool list, warm daemon", "µs", 1, atMost(2),
		func(c contender, _ []*client, _ time.Duration) (float64, error) {
			took, err := b.timeStart(c)
			return microseconds(took), err
		}})
}

func (b *bench) timeStart(c contender) (time.Duration, error) {
	start := time.Now()
	session, err := b.session(c)
	if err != nil {
		return 0, err
	}
	defer session.close()
	return session.answered.Sub(start), nil
}

func timeFetch(size int) func(contender, []*client, time.Duration) (float64, error) {
	return func(_ contender, sessions []*client, _ time.Duration) (float64, error) {
		err := sessions[0].fetch(size)
		return microseconds(sessions[0].took()), err
	}
}

func callRate(_ contender, sessions []*client, turn time.Duration) (float64, error) {
	var calls atomic.Int64
	var callers errgroup.Group
	start := time.Now()
	for _, session := range sessions {
		callers.Go(func() error {
			for time.Since(start) < turn {
				if err := session.fetch(smallBytes); err != nil {
					return err
				}
				calls.Add(1)
			}
			return nil
		})
	}
	err := callers.Wait()
	return float64(calls.Load()) / time.Since(start).Seconds(), err
}

func (b *bench) race(r race) error {
	contenders, err := b.contenders()
	if err != nil {
		return err
	}
	sessions, samples := make([][]*client, len(contenders)), make([][]float64, len(contenders))
	for i, c := range contenders {
		if sessions[i], err = b.sessions(c, r.sessions); err != nil {
			return err
		}
		defer closeAll(sessions[i])
	}
	// The first round warms up, and each round starts with another contender.
	for round := range turns + 1 {
		for place := range contenders {
			i, turn := (round+place)%len(contenders), b.duration/turns
			for start, more := time.Now(), true; more; more = time.Since(start) < turn {
				figure, err := r.sample(contenders[i], sessions[i], turn)
				if err != nil {
					return err
				}
				if round > 0 {
					samples[i] = append(samples[i], figure)
				}
			}
		}
	}
	heading("%s: median (10th to 90th percentile)", r.title)
	floor := median(samples[slices.IndexFunc(contenders, func(c contender) bool { return c.name == floorName })])
	for i, c := range contenders {
		figure := median(samples[i])
		row(c.name, "%8.0f %s (%6.0f to %6.0f)  %5.2f x floor%s", figure, r.unit,
			percentile(samples[i], 10), percentile(samples[i], 90), figure/floor, r.target.verdictFor(c, figure/floor))
	}
	return nil
}
