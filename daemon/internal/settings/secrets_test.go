package settings

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
)

// A keyring gives its answers in turn, each after its delay. An empty one is a failure.
type keyring struct {
	*Settings
	t       *testing.T
	lookups atomic.Int32
}

func withKeyring(t *testing.T, delay time.Duration, answers []string, test func(k *keyring)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		k := &keyring{t: t}
		k.Settings = newSettings(Options{Secret: func(string) (string, error) {
			answer := answers[min(int(k.lookups.Add(1)), len(answers))-1]
			if time.Sleep(delay); answer == "" {
				return "", errors.New("locked")
			}
			return answer, nil
		}})
		file := config.Parse("config", []byte(`{"servers":{"a":{"command":"${secret:k}"},"b":{"command":"other"}}}`))
		k.fixed = &plan.Source{Origin: plan.Given, Dir: t.TempDir(), Latest: file, InForce: file}
		test(k)
		time.Sleep(delay)
	})
}

// expect makes a plan, and checks what its server runs, whether a change was announced before it, and the lookups so far.
func (k *keyring) expect(want string, announced bool, lookups int) {
	k.t.Helper()
	synctest.Wait()
	signalled := len(k.changed) > 0
	if signalled {
		<-k.changed
	}
	servers := k.Plan(plan.Session{Dir: k.fixed.Dir}).Servers
	got := fmt.Sprint("pending: ", servers[0].Pending, ", ", servers[0].Withheld)
	if servers[0].Launch != nil {
		got = "runs " + servers[0].Launch.Command
	}
	synctest.Wait()
	if !strings.Contains(got, want) || signalled != announced || int(k.lookups.Load()) != lookups || servers[1].Launch == nil {
		k.t.Errorf("got %q, announced %v, %d lookups; want %q, %v, %d", got, signalled, k.lookups.Load(), want, announced, lookups)
	}
}

func TestOnlyItsServerWaitsForASlowKeyring(t *testing.T) {
	withKeyring(t, 10*time.Second, []string{"v1", "v2"}, func(k *keyring) {
		began := time.Now()
		k.expect("pending: true", false, 1)
		k.expect("pending: true", false, 1)
		if waited := time.Since(began); waited > quickLookup {
			k.t.Errorf("two plans waited for %v", waited)
		}
		time.Sleep(10 * time.Second)
		k.expect("runs v1", true, 1)

		k.Forget()
		k.expect("runs v1", false, 2)
		time.Sleep(10 * time.Second)
		k.expect("runs v2", true, 2)
	})
}

func TestAKeyringThatTimesOutIsNotAskedInALoop(t *testing.T) {
	const timeout = 20 * time.Second
	withKeyring(t, timeout, []string{"", "", "v"}, func(k *keyring) {
		k.expect("pending: true", false, 1)
		time.Sleep(timeout)
		k.expect("locked", true, 1)
		time.Sleep(time.Hour)
		k.expect("locked", false, 2)
		time.Sleep(time.Hour)
		k.expect("locked", false, 3)
		time.Sleep(timeout)
		k.expect("runs v", true, 3)
	})
}

func TestQuickSecretsAreKeptUntilForgottenAndMissesAreNot(t *testing.T) {
	withKeyring(t, time.Millisecond, []string{"", "v2", "v3"}, func(k *keyring) {
		k.expect("locked", false, 1)
		k.expect("runs v2", false, 2)
		k.expect("runs v2", true, 2)
		k.Forget()
		k.expect("runs v3", false, 3)
	})
}
