package http

import (
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	stateFormat = 1
	// maxStateBytes bounds a session's file. Past it the file keeps an earlier state.
	maxStateBytes = 256 << 10
	// touchTime is how far the date of that file may lag behind the session's last use.
	touchTime = time.Hour
)

// errEnded is for a request whose session has been closed under it. It has not run.
var errEnded = refuse(http.StatusServiceUnavailable, "the session has ended")

// client is one session, from its attachment to its end. It implements session.Frontend.
type client struct {
	router
	bearer *bearer
	key    string
	// resumed says that it comes from its file.
	resumed bool

	attaching sync.Once
	session   *session.Session
	refused   *refusal

	// These belong to the bearer's lock. users counts the requests under way.
	users  int
	usedAt time.Time
	expiry *time.Timer

	hasFile atomic.Bool
	unsaved atomic.Pointer[[]byte]
	saving  sync.Mutex
	savedAt time.Time
	// fileIsFinal is set once the file is to be neither written nor removed.
	fileIsFinal bool
}

func newClient(b *bearer, key string, stateless, resumed bool) *client {
	c := &client{router: router{stateless: stateless, requests: map[jsonrpc.Raw]request{}}, bearer: b, key: key, resumed: resumed}
	c.hasFile.Store(!stateless || resumed)
	return c
}

func (c *client) file() string { return c.bearer.sessionFile(c.key) }

func (c *client) attach(server string) *refusal {
	options, err := c.bearer.sessionOptions(server)
	if err != nil {
		c.fileIsFinal = true
		return refuse(http.StatusInternalServerError, "%v", err)
	}
	// A session that has begun outlasts the absence of its server's entry.
	if server != "" && !c.resumed {
		if err := c.bearer.front.options.Settings.Has(options.Caller, server); err != nil {
			return refuse(http.StatusNotFound, "%.300s", err.Error())
		}
	}
	options.Stateless = c.stateless
	if c.resumed {
		state, err := statefile.Load[jsonrpc.Raw](c.file(), stateFormat)
		if err != nil && !c.stateless {
			return errNoSession
		}
		options.ResumeState = state.Bytes()
	}
	if c.session, err = c.bearer.front.options.Gateway.Attach(c, options); errors.Is(err, gateway.ErrClosing) {
		return errEnded
	}
	return nil
}

func (c *client) detach() {
	c.expiry.Stop()
	// This waits for an attachment under way, and prevents one that has not begun.
	if c.attaching.Do(func() { c.refused = errEnded }); c.session != nil {
		c.bearer.front.options.Gateway.Detach(c.session)
	}
}

// SaveState implements session.Frontend. A stateless client needs nothing kept until it has left state in a server.
func (c *client) SaveState(state []byte, _ jsonrpc.Raw, hasStake bool) {
	if hasStake {
		c.hasFile.Store(true)
	}
	if c.hasFile.Load() && len(state) <= maxStateBytes {
		c.unsaved.Store(&state)
	}
}

// ShowStderr implements session.Frontend. HTTP has no place for it.
func (c *client) ShowStderr(string, int) {}

// save comes before each response, so that no client has been told of a state that a crash would lose.
func (c *client) save() {
	if !c.hasFile.Load() {
		return
	}
	c.saving.Lock()
	defer c.saving.Unlock()
	var err error
	switch state := c.unsaved.Swap(nil); {
	case c.fileIsFinal || c.bearer.revoked.Load():
		return
	case state != nil:
		err = statefile.Save(c.file(), stateFormat, jsonrpc.Own(*state))
	case time.Since(c.savedAt) > touchTime:
		err = os.Chtimes(c.file(), time.Time{}, time.Now())
	default:
		return
	}
	if c.savedAt = time.Now(); err != nil {
		c.bearer.front.options.Log.Warn("http: a session will not outlive this daemon", "cause", err)
	}
}

func (c *client) removeFile() {
	c.saving.Lock()
	defer c.saving.Unlock()
	if !c.fileIsFinal {
		_ = os.Remove(c.file())
	}
	c.fileIsFinal = true
}
