//go:build unix

package recovery

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

var (
	chaosSeed  = flag.Uint64("chaos.seed", 1, "the seed that picks the faults")
	chaosSteps = flag.Int("chaos.steps", 24, "the number of faults")
)

// The sessions after the first chaosShims come over HTTP.
const chaosSessions, chaosShims = 12, 8

var chaosModes = []string{"shared", "per-project", "per-session"}

// chaos has one server in each mode, named for it.
type chaos struct {
	t        *testing.T
	h        *harness.Home
	random   *rand.Rand
	fakes    map[string]*harness.Fake
	edits    map[string]int
	sessions []*loadedSession
	address  string
	// endpoints has a token for each project.
	endpoints []harness.Endpoint
	// succeeded counts the calls that came back with their own text.
	succeeded, sent atomic.Int64
}

// loadedSession calls without pause until it is told to finish.
type loadedSession struct {
	*harness.Client
	finishing, killed atomic.Bool
	callers           sync.WaitGroup
	// tally is the last count of its own server, or 0 once it has been told that the count is gone.
	tally int
}

func TestChaos(t *testing.T) {
	t.Logf("-chaos.seed=%d -chaos.steps=%d", *chaosSeed, *chaosSteps)
	h := harness.New(t)
	c := &chaos{t: t, h: h, random: rand.New(rand.NewPCG(*chaosSeed, 0)), fakes: map[string]*harness.Fake{}, edits: map[string]int{}, address: h.FreeAddress()}
	for _, mode := range chaosModes {
		c.fakes[mode] = h.Fake(mode, "-tools", "echo")
	}
	c.saveConfig()
	h.MustCtl("start")
	for i := range 3 {
		c.endpoints = append(c.endpoints, h.Token(fmt.Sprint("token", i), "--project", c.project(i)))
	}
	h.WaitState("shared", "ready")
	atRest := h.Status().GetDaemon().GetGoroutines()

	defer c.finishAll()
	for i := range chaosSessions {
		c.sessions = append(c.sessions, c.open(i))
	}
	// The last daemon lives through the final third, so that what it leaks can be seen.
	local := []func(){c.killServer, c.killShim, c.replaceHTTPClient, c.editConfig, c.restartServer, c.breakConfig}
	all := append([]func(){c.killDaemon, func() { h.MustCtl("restart") }}, local...)
	var bag []func()
	for step := range *chaosSteps {
		if len(bag) == 0 || step == *chaosSteps*2/3 {
			bag = slices.Clone(all)
			if step >= *chaosSteps*2/3 {
				bag = slices.Clone(local)
			}
			c.random.Shuffle(len(bag), func(i, j int) { bag[i], bag[j] = bag[j], bag[i] })
		}
		c.letCallsFlow(c.random.Int64N(30))
		bag[0]()
		bag = bag[1:]
	}
	c.saveConfig()
	c.finishAll()
	c.checkSessions()
	c.checkRuns()
	// A stateless client's session would otherwise last until it expires.
	for i, endpoint := range c.endpoints {
		h.MustCtl("token", "revoke", fmt.Sprint("token", i))
		endpoint.Client.CloseIdleConnections()
	}

	// Projects keep their instances for a while after the last session; dropping the entry ends them.
	delete(c.fakes, "per-project")
	c.saveConfig()
	// The count wobbles by the goroutines that serve a status request.
	const slack = 4
	h.WaitStatus(fmt.Sprintf("no session, one process and about %d goroutines", atRest), func(s harness.Status) bool {
		return len(s.GetSessions()) == 0 && s.GetDaemon().GetGoroutines() <= atRest+slack && len(h.PIDs(c.fakes["shared"].Path)) == 1
	})
	t.Logf("%d calls, of which %d succeeded", c.sent.Load(), c.succeeded.Load())
}

func (c *chaos) saveConfig() {
	entries := obj{}
	for mode, fake := range c.fakes {
		entries[mode] = fake.Entry(obj{"mode": mode, "env": obj{"EDIT": c.edits[mode]}, "restartBackoffMs": 1, "maxRestarts": 100_000, "requestTimeoutMs": 0})
	}
	c.h.Config(obj{"servers": entries, "http": obj{"listen": c.address}})
}

func (c *chaos) project(i int) string { return c.h.Project(fmt.Sprint("project", i%3)) }

func (c *chaos) open(i int) *loadedSession {
	s := &loadedSession{}
	if i < chaosShims {
		s.Client = c.h.Connect(options{Version: harness.Eras[i%2], Dir: c.project(i)})
	} else {
		s.Client = c.h.ConnectHTTP(c.endpoints[i%3], options{Version: harness.Eras[i%2]})
	}
	for _, mode := range chaosModes {
		random := rand.New(rand.NewPCG(c.random.Uint64(), 0))
		s.callers.Go(func() {
			for alive := true; alive && !s.finishing.Load(); {
				alive = c.call(s, mode, random)
			}
		})
	}
	return s
}

func (c *chaos) call(s *loadedSession, server string, random *rand.Rand) bool {
	text := fmt.Sprint("call ", c.sent.Add(1))
	reply, err := s.TryRequest("tools/call", harness.CallParams(server+"__echo", obj{"text": text, "delay": 20 + random.IntN(150), "tally": server == "per-session"}))
	echoed, count, counts := strings.Cut(reply.Text(), " #")
	if tally, _ := strconv.Atoi(count); counts && !reply.Failed() {
		if tally <= s.tally {
			c.t.Errorf("%s: the count went from %d to %d unannounced", text, s.tally, tally)
		}
		s.tally = tally
	} else if server == "per-session" && strings.Contains(echoed, "state is gone") {
		s.tally = 0
	}
	switch {
	case err != nil:
		if !s.killed.Load() {
			c.t.Errorf("%s to %s: %v; %s", text, server, err, s.Stderr())
		}
		return false
	case reply.Failed():
		// A client would not retry in a tight loop either.
		time.Sleep(20 * time.Millisecond)
	case echoed == text:
		c.succeeded.Add(1)
	default:
		c.t.Errorf("%s got another's reply: %s", text, reply)
	}
	return true
}

func (c *chaos) letCallsFlow(count int64) {
	goal := c.succeeded.Load() + count
	harness.Eventually(c.t, "calls to succeed", func() bool { return c.succeeded.Load() >= goal })
}

func (c *chaos) anyMode() string { return chaosModes[c.random.IntN(len(chaosModes))] }

func (c *chaos) killServer() {
	pids, pick := c.fakes[c.anyMode()].Running(), c.random.Int()
	if len(pids) > 0 {
		c.h.Signal(pids[pick%len(pids)], os.Kill)
	}
}

func (c *chaos) killShim() { c.replace(c.random.IntN(chaosShims), (*harness.Client).Kill) }

// replaceHTTPClient has a client hang up on its calls. An HTTP client cannot start a daemon, so the next waits for one.
func (c *chaos) replaceHTTPClient() {
	c.replace(chaosShims+c.random.IntN(chaosSessions-chaosShims), func(old *harness.Client) {
		c.h.MustCtl("start")
		old.Close()
	})
}

func (c *chaos) replace(i int, end func(*harness.Client)) {
	old := c.sessions[i]
	old.killed.Store(true)
	end(old.Client)
	old.callers.Wait()
	c.sessions[i] = c.open(i)
}

func (c *chaos) killDaemon() {
	c.h.Kill(int(c.h.WaitStatus("a daemon", func(harness.Status) bool { return true }).GetDaemon().GetPid()))
}

func (c *chaos) editConfig() {
	c.edits[c.anyMode()]++
	c.saveConfig()
}

func (c *chaos) breakConfig() {
	// A daemon that started on the broken file would have no servers and no listener.
	c.h.WaitStatus("the sessions", func(s harness.Status) bool { return len(s.GetSessions()) >= chaosSessions })
	c.h.Config(`{"servers": {`)
	c.h.Ctl("reload")
	c.saveConfig()
}

// restartServer may fail, since another fault can hit it.
func (c *chaos) restartServer() { c.h.CtlIn(c.h.Path("project0"), "restart", c.anyMode()) }

func (c *chaos) finishAll() {
	for _, s := range c.sessions {
		s.finishing.Store(true)
	}
	for _, s := range c.sessions {
		s.callers.Wait()
	}
}

// checkSessions wants every live session to work again, with no reply sent twice or unasked.
func (c *chaos) checkSessions() {
	for _, s := range c.sessions {
		for _, mode := range chaosModes {
			harness.Eventually(c.t, mode+" to work again", func() bool { return !s.Call(mode+"__echo", nil).Failed() })
		}
		s.Close()
		for _, extra := range s.Unclaimed() {
			if extra.Method() == "" {
				c.t.Errorf("a reply too many: %s", extra)
			}
		}
	}
}

func (c *chaos) checkRuns() {
	ran := map[string]bool{}
	for _, fake := range c.fakes {
		for _, record := range fake.Received("tools/call") {
			text := record.Get("params.arguments.text").Str
			if ran[text] && strings.HasPrefix(text, "call") {
				c.t.Errorf("%s ran twice", text)
			}
			ran[text] = true
		}
	}
	if int64(len(ran)) < c.succeeded.Load() {
		c.t.Errorf("%d calls succeeded, but only %d ran", c.succeeded.Load(), len(ran))
	}
}
