// Package bridge stands in for mcp-remote: it connects to the URL by itself, and
// gives way to mcp-remote once the server turns out to want a login.
package bridge

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/http"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/known/mcpremote"
)

// Bridges remembers which targets want a login. Its zero value is ready, and may be used concurrently.
type Bridges struct {
	wantLogin sync.Map
}

// Open returns nil if launch must run as a process.
func (b *Bridges) Open(launch *plan.Launch, log *logs.Server, sink transport.Sink) transport.Link {
	target := mcpremote.Parse(known.Parse(launch.Command, launch.Args), config.Variables(launch.Env))
	if launch.KeepNpx || !target.Replaceable() {
		return nil
	}
	key := fmt.Sprint(target.URL, target.Headers)
	if _, wants := b.wantLogin.Load(key); wants {
		return nil
	}
	remote := *launch
	remote.URL, remote.Headers, remote.SSE = target.URL, target.Headers, target.SSE
	remote.Secrets = slices.AppendSeq(slices.Clip(launch.Secrets), maps.Values(target.Headers))
	remote.Env = slices.DeleteFunc(slices.Clone(launch.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !target.UsesProxy && strings.HasSuffix(strings.ToUpper(name), "_PROXY")
	})
	l := &link{wantsLogin: func() { b.wantLogin.Store(key, true) }}
	if target.MayLogIn {
		sink = refusals{sink, l}
	}
	var err error
	if l.Link, err = http.Open(&remote, nil, log, sink); err != nil {
		return nil
	}
	log.Note("mcpmux", "connecting to the URL in mcp-remote's place")
	if !target.MayLogIn {
		return l.Link
	}
	return l
}

// Audible returns a launch whose mcp-remote says in its log when it waits for a login.
func Audible(launch *plan.Launch) *plan.Launch {
	command := known.Parse(launch.Command, launch.Args)
	at := slices.Index(command.Args, "--silent")
	if !command.IsMCPRemote() || command.InScript || at < 0 {
		return launch
	}
	audible := *launch
	at += len(launch.Args) - len(command.Args)
	audible.Args = slices.Delete(slices.Clone(launch.Args), at, at+1)
	return &audible
}

var errWantsLogin = fmt.Errorf("wants a login, so mcp-remote takes over: %w", transport.ErrExpired)

// A link ends as one that has expired when the server wants a login, so that the next is opened at once.
type link struct {
	transport.Link
	wantsLogin func()
	refused    atomic.Bool
}

func (l *link) HasSession() bool { return l.Link.(transport.Remote).HasSession() }

func (l *link) Err() error {
	err := l.Link.Err()
	if errors.Is(err, transport.ErrNeedsUser) || l.refused.Load() {
		l.wantsLogin()
		return errWantsLogin
	}
	return err
}

// refusals hands back a call that a server refused for want of a login. Some let anyone in, and guard only their tools.
type refusals struct {
	transport.Sink
	link *link
}

func (r refusals) Failed(id jsonrpc.Raw, cause error) {
	if !errors.Is(cause, transport.ErrNeedsUser) {
		r.Sink.Failed(id, cause)
		return
	}
	r.Undelivered(id)
	if !r.link.refused.Swap(true) {
		go r.link.Close() // It waits for this very call.
	}
}
