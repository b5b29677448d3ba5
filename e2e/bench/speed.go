//go:build linux

package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	smallBytes = 32
	// Contenders take many short turns, so that a change in the machine's load meets them alike.
	turns = 10
)

var everyName = []string{directName, floorName, wrappedName, mergedName, otherName}

// race is a timed case.
type race struct {
	title, unit string
	sessions    int
	names       []string
	// sample takes one figure. It may use up to turn for it.
	sample func(c contender, sessions []*client, turn time.Duration) (float64, error)
	// compare sets a contender's median against the others', by their names.
	compare func(c contender, medians map[string]float64) string
}

func toFloor(t target) func(contender, map[string]float64) string {
	return func(c contender, medians map[string]float64) string {
		ratio := medians[c.name] / medians[floorName]
		return fmt.Sprintf("%5.2f x floor%s", ratio, t.verdictFor(c, ratio))
	}
}

// leadOverOther is above 1 for a contender that is faster than the other gateway.
func leadOverOther(t target, moreIsBetter bool) func(contender, map[string]float64) string {
	return func(c contender, medians map[string]float64) string {
		text := fmt.Sprintf("%5.2f x floor", medians[c.name]/medians[floorName])
		lead := medians[otherName] / medians[c.name]
		if lead == 0 || !c.isMux() {
			return text
		}
		if moreIsBetter {
			lead = 1 / lead
		}
		return fmt.Sprintf("%s, lead %.2f x%s", text, lead, t.verdict(lead))
	}
}

func added(t target) func(contender, map[string]float64) string {
	return func(c contender, medians map[string]float64) string {
		ms := (medians[c.name] - medians[directName]) / 1000
		return fmt.Sprintf("adds %5.1f ms%s", ms, t.verdictFor(c, ms))
	}
}

func (b *bench) smallCall() error {
	return b.race(race{"Small call", "µs", 1, everyName,
		timed(func(c *client) error { return c.fetch(smallBytes) }), leadOverOther(atLeast(1.5), false)})
}

func (b *bench) throughput() error {
	return b.race(race{fmt.Sprintf("Calls per second, %d sessions", b.sessionCount), "/s", b.sessionCount, everyName,
		callRate, leadOverOther(atLeast(2.2), true)})
}

func (b *bench) largeResult() error {
	return b.race(race{"1 MiB result", "µs", 1, everyName, timed(func(c *client) error { return c.fetch(mebibyte) }), toFloor(atMost(3))})
}

func (b *bench) largeRequest() error {
	const line = "\tif err := server.Start(ctx, \"example\"); err != nil { // the café opens at nine\n"
	text := jsonrpc.String(strings.Repeat(line, 7*mebibyte/(len(jsonrpc.String(line))-len(`""`))))
	arguments := fmt.Sprintf(`{"bytes":%d,"label":%s}`, smallBytes, text)
	return b.race(race{"7 MiB request", "µs", 1, everyName, timed(func(c *client) error { return c.call(c.textTool, arguments, "xxxx") }), added(atMost(15))})
}

// largeResource leaves the other gateway out, since mcp-mux has tools only.
func (b *bench) largeResource() error {
	return b.race(race{"5 MiB resources/read", "µs", 1, everyName[:len(everyName)-1],
		timed(func(c *client) error { return c.read(5 * mebibyte) }), added(atMost(10))})
}

func (b *bench) manyLinks() error {
	return b.race(race{"A result with 1,000 links", "µs", 1, everyName,
		timed(func(c *client) error { return c.call(c.textTool, `{"links":1000}`, "file999.go") }), added(atMost(1.2))})
}

// One session stays attached meanwhile, which keeps any gateway's daemon warm.
func (b *bench) shimStart() error {
	return b.race(race{"Shim start to tool list, warm daemon", "µs", 1, everyName,
		func(c contender, _ []*client, _ time.Duration) (float64, error) {
			took, err := b.timeStart(c)
			return microseconds(took), err
		}, toFloor(atMost(2))})
}

func timed(request func(*client) error) func(contender, []*client, time.Duration) (float64, error) {
	return func(_ contender, sessions []*client, _ time.Duration) (float64, error) {
		err := request(sessions[0])
		return microseconds(sessions[0].took()), err
	}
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
	contenders, err := b.benchContenders(r.names...)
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
	medians := map[string]float64{}
	for i, c := range contenders {
		medians[c.name] = median(samples[i])
	}
	for i, c := range contenders {
		row(c.name, "%8.0f %s (%6.0f to %6.0f)  %s", medians[c.name], r.unit, percentile(samples[i], 10), percentile(samples[i], 90), r.compare(c, medians))
	}
	return nil
}
