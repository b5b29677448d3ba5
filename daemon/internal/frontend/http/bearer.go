package http

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/internal/access"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	maxSessions     = 1024
	maxOpenRequests = 2048
	// idleTime is how long a session keeps its servers with no request and no open stream.
	idleTime = 30 * time.Minute
	// Of the sessions that have been idle for graceTime, only the latest mostIdle keep theirs. Most clients leave without a DELETE.
	graceTime, mostIdle = 30 * time.Second, 8
	// storedTime is how long its id is good after that. Several clients never recover from a 404.
	storedTime = 7 * 24 * time.Hour
)

var errNoSession = refuse(http.StatusNotFound, "there is no such session; send initialize without a session id")

// bearer is one token, with its sessions.
type bearer struct {
	access.Token
	front *Front
	// bodies counts the requests that are being read.
	bodies       budget.Account
	openRequests atomic.Int32
	revoked      atomic.Bool

	mu sync.Mutex
	// clients and stored are by key. stored has when each session that is only a file was last used.
	clients map[string]*client
	stored  map[string]time.Time
	closed  bool
}

func newBearer(f *Front, token access.Token) *bearer {
	b := &bearer{
		Token: token, front: f, bodies: budget.Account{Budget: f.options.Gateway.Budget()},
		clients: map[string]*client{}, stored: map[string]time.Time{},
	}
	files, _ := os.ReadDir(b.sessionFile(""))
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			b.stored[file.Name()] = info.ModTime()
		}
	}
	b.forgetExpired()
	return b
}

const sessionsFolder = "http-sessions"

func (b *bearer) sessionFile(key string) string {
	return b.front.options.Layout.State(sessionsFolder, paths.FileName(b.Hash), key)
}

func removeSessionsOfOthers(layout paths.Layout, tokens []access.Token) {
	folders, _ := os.ReadDir(layout.State(sessionsFolder))
	for _, folder := range folders {
		if !slices.ContainsFunc(tokens, func(t access.Token) bool { return paths.FileName(t.Hash) == folder.Name() }) {
			_ = os.RemoveAll(layout.State(sessionsFolder, folder.Name()))
		}
	}
}

// sessionKey ties a session to its URL.
func sessionKey(server, id string) string { return access.Hash(id + "\n" + server) }

// open makes a session, and returns its id. Like the next two it returns a client that must be released.
func (b *bearer) open(server string) (*client, string, *refusal) {
	id := rand.Text()
	c, refused := b.acquire(server, sessionKey(server, id), false, true)
	return c, id, refused
}

func (b *bearer) find(server, id string) (*client, *refusal) {
	return b.acquire(server, sessionKey(server, id), false, false)
}

// stateless gives the token's session for a message. A legacy server is told once which
// questions its client can answer, so clients that differ in that cannot share a session.
func (b *bearer) stateless(server string, m jsonrpc.Message) (*client, *refusal) {
	declared := m.Params.Get("_meta").Get(mcp.MetaKeyClientCapabilities).Object()
	// No header, and so no session's id, has a line break.
	answers := declared.Get("elicitation") + "\n" + declared.Get("sampling") + "\n" + declared.Get("roots")
	return b.acquire(server, sessionKey(server, string(answers)), true, true)
}

func (b *bearer) acquire(server, key string, stateless, create bool) (*client, *refusal) {
	c, refused := b.lookUp(key, stateless, create)
	if refused != nil {
		return nil, refused
	}
	if c.attaching.Do(func() { c.refused = c.attach(server) }); c.refused != nil {
		b.end(c)
		b.release(c)
		return nil, c.refused
	}
	return c, nil
}

func (b *bearer) lookUp(key string, stateless, create bool) (*client, *refusal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.clients[key]
	switch usedAt, isStored := b.stored[key]; {
	case b.closed:
		return nil, errEnded
	case c != nil:
	case !create && (!isStored || time.Since(usedAt) > storedTime):
		return nil, errNoSession
	case create && !b.makeRoom():
		return nil, refuse(http.StatusTooManyRequests, "the token %s has %d sessions, which is the limit; end some with DELETE", b.Name, maxSessions)
	default:
		c = newClient(b, key, stateless, isStored)
		c.expiry = time.AfterFunc(graceTime, func() { b.expire(c) })
		delete(b.stored, key)
		b.clients[key] = c
	}
	c.users++
	return c, nil
}

// makeRoom gives up the stored session that was used longest ago, if it must.
func (b *bearer) makeRoom() bool {
	if len(b.clients)+len(b.stored) < maxSessions {
		return true
	}
	oldest := ""
	for key, usedAt := range b.stored {
		if oldest == "" || usedAt.Before(b.stored[oldest]) {
			oldest = key
		}
	}
	if oldest != "" {
		b.forget(oldest)
	}
	return oldest != ""
}

func (b *bearer) forget(key string) {
	delete(b.stored, key)
	_ = os.Remove(b.sessionFile(key))
}

func (b *bearer) forgetExpired() {
	for key, usedAt := range b.stored {
		if time.Since(usedAt) > storedTime {
			b.forget(key)
		}
	}
}

func (b *bearer) release(c *client) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.users--; c.users == 0 && b.clients[c.key] == c {
		c.usedAt = time.Now()
		c.expiry.Reset(graceTime)
	}
}

// expire lets go of the servers of sessions that are idle for too long, or too many. A request with its id brings each back.
func (b *bearer) expire(due *client) {
	b.mu.Lock()
	var idle, expired []*client
	for _, c := range b.clients {
		if c.users == 0 && time.Since(c.usedAt) >= graceTime {
			idle = append(idle, c)
		}
	}
	slices.SortFunc(idle, func(a, b *client) int { return b.usedAt.Compare(a.usedAt) })
	for n, c := range idle {
		left := idleTime - time.Since(c.usedAt)
		if n < mostIdle && left > 0 {
			if c == due {
				c.expiry.Reset(left)
			}
			continue
		}
		if delete(b.clients, c.key); c.hasFile.Load() {
			b.stored[c.key] = c.usedAt
		}
		expired = append(expired, c)
	}
	b.forgetExpired()
	b.mu.Unlock()
	for _, c := range expired {
		c.detach()
	}
}

// end ends a session for good, unless it is the daemon that ends.
func (b *bearer) end(c *client) {
	b.mu.Lock()
	current := b.clients[c.key] == c
	if current {
		delete(b.clients, c.key)
	}
	b.mu.Unlock()
	if !current {
		return
	}
	if c.detach(); c.refused != errEnded {
		c.removeFile()
	}
}

// close detaches every session. For a revoked token it also drops what is still on its way.
func (b *bearer) close(revoked bool) {
	b.revoked.Store(revoked)
	b.mu.Lock()
	clients := b.clients
	b.clients, b.closed = nil, true
	b.mu.Unlock()
	for _, c := range clients {
		if revoked {
			c.abortStreams()
		}
		c.detach()
	}
}

// sessionOptions come from the token and the daemon. Of a request only the server's name has a part in them.
func (b *bearer) sessionOptions(server string) (session.Options, error) {
	dir, err := b.folder()
	return session.Options{
		Caller:      plan.Session{Dir: dir, Env: b.front.options.Settings.Environment(), Only: b.Only},
		Passthrough: server, Token: b.Name,
	}, err
}

// folder gives a token without a project one of its own. The empty project file there
// keeps a repository or a project file further up, such as in the home folder, from counting.
func (b *bearer) folder() (string, error) {
	if b.Project != "" {
		if _, err := os.Stat(b.Project); err != nil {
			return "", fmt.Errorf("the project of the token %s cannot be used: %w", b.Name, err)
		}
		return b.Project, nil
	}
	marker := b.front.options.Layout.State("http-work", paths.FileName(b.Name), config.ProjectFileName)
	_, err := os.Stat(marker)
	if errors.Is(err, fs.ErrNotExist) {
		err = statefile.Replace(marker, []byte("{}\n"), 0o600)
	}
	return filepath.Dir(marker), err
}
