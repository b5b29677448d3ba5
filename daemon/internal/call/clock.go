package call

import (
	"time"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// codeTimeout is what the official SDKs use for a request that timed out.
const codeTimeout = -32001

// clock is a call's timeout. It runs unless a question is with the user.
type clock struct {
	timer  *time.Timer
	limit  time.Duration
	pauses int
}

func (k *clock) stop() {
	if k.timer != nil {
		k.timer.Stop()
	}
}

// Limit aborts the call once the server has been silent about it for so long.
// Zero is no limit, and only the first limit counts.
func (c *Call) Limit(limit time.Duration, server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if limit <= 0 || c.ended || c.clock.timer != nil {
		return
	}
	c.clock.limit = limit
	c.clock.timer = time.AfterFunc(limit, func() {
		c.Abort(Reply{Error: jsonrpc.Errorf(codeTimeout,
			"%s: %s timed out after %v; raise requestTimeoutMs if it needs longer", server, c.Method, limit).Raw()})
	})
}

// Progressed restarts the clock.
func (c *Call) Progressed() { c.wind(0) }

// Pause stops the clock until Resume has been called as often.
func (c *Call) Pause() { c.wind(1) }

// Resume undoes a Pause, and restarts the clock.
func (c *Call) Resume() { c.wind(-1) }

func (c *Call) wind(pauses int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock.pauses += pauses
	c.clock.stop()
	if c.clock.timer != nil && c.clock.pauses == 0 && !c.ended {
		c.clock.timer.Reset(c.clock.limit)
	}
}
