//go:build linux

package main

import (
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// usage is what the daemon holds while only the lasting session is attached.
type usage struct{ heap, goroutines, descriptors, shim float64 }

// soak fails if the daemon holds more at its end than after its first round.
// One session lasts throughout and makes half of the calls, so that both a leak
// for each session and a leak within one show.
func (b *bench) soak() error {
	const rounds = 10
	sessionsEach := b.soakSessions / rounds
	if sessionsEach < 1 || b.soakCalls < 2*b.soakSessions {
		return fmt.Errorf("a soak needs at least %d sessions, and two calls for each", rounds)
	}
	callsEach := b.soakCalls / 2 / b.soakSessions
	m, lasting, err := b.warmMux()
	if err != nil {
		return err
	}
	defer lasting.close()
	heading("Soak: the daemon's live heap, goroutines and descriptors, and the lasting shim's PSS")
	var first, last usage
	// A shim's figure is a sawtooth: a few bytes of garbage for each call, up to a collection, of which the
	// first also costs 0.4 MiB for good. So it is judged by its peak in each half of the rounds.
	var shimPeaks [2]float64
	for round := 1; round <= rounds; round++ {
		if err := b.soakRound(m, lasting, sessionsEach, callsEach); err != nil {
			return err
		}
		if last, err = m.usage(lasting); err != nil {
			return err
		}
		if round == 1 {
			first = last
		}
		half := (round - 1) * 2 / rounds
		shimPeaks[half] = max(shimPeaks[half], last.shim)
		row(fmt.Sprintf("%d calls, %d sessions", 2*round*sessionsEach*callsEach, round*sessionsEach),
			"%6.2f MiB %4.0f %4.0f %6.2f MiB", last.heap, last.goroutines, last.descriptors, last.shim)
	}
	return errors.Join(
		flat("heap, MiB", last.heap-first.heap, 1),
		flat("goroutines", last.goroutines-first.goroutines, 8),
		flat("descriptors", last.descriptors-first.descriptors, 2),
		flat("shim, MiB", shimPeaks[1]-shimPeaks[0], 1))
}

func flat(label string, growth, noise float64) error {
	row("growth of "+label, "%6.2f%s", growth, atMost(noise).verdict(growth))
	if !atMost(noise).met(growth) {
		return fmt.Errorf("%s grew by %.2f", label, growth)
	}
	return nil
}

func (b *bench) soakRound(m *mux, lasting *client, sessions, callsEach int) error {
	var group errgroup.Group
	group.SetLimit(5)
	group.Go(func() error { return lasting.repeat(sessions * callsEach) })
	for i := range sessions {
		group.Go(func() error {
			session, err := b.session(m.contender)
			if err != nil {
				return err
			}
			defer session.close()
			err = session.repeat(callsEach)
			if i%2 == 0 { // as many clients do, in place of closing the shim's input
				_ = session.cmd.Process.Kill()
			}
			return err
		})
	}
	return group.Wait()
}

func (m *mux) usage(lasting *client) (usage, error) {
	var u usage
	err := await("the sessions to leave", func() (bool, error) {
		status, err := m.status()
		u.heap, u.goroutines = float64(status.GetDaemon().GetHeapBytes())/mebibyte, float64(status.GetDaemon().GetGoroutines())
		return len(status.GetSessions()) == 1, err
	})
	open, descriptorsErr := descriptors(m.pid)
	shim, shimErr := memory(lasting.pid())
	u.descriptors, u.shim = float64(open), shim
	return u, errors.Join(err, descriptorsErr, shimErr)
}
