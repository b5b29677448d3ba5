package process

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Parent is a shim that starts its session's own processes. Its methods may be called concurrently.
type Parent struct {
	supervisor *Supervisor
	summon     Summon
	gone       <-chan struct{}

	mu sync.Mutex
	// kept holds, by server, the children that nobody has claimed yet.
	kept map[string]*Kept
}

// Summon asks a shim for a tether: that of the child with that number, or with 0 one for a new child. It never blocks.
type Summon func(token string, child uint64)

// Kept is a child that an earlier daemon has left to its shim.
type Kept struct {
	Number uint64
	Server string
	// Notes are the last that were given to Process.Keep.
	Notes []byte
}

// NewParent describes a shim. gone must be closed once its session has.
func (s *Supervisor) NewParent(summon Summon, gone <-chan struct{}, children []*Kept) *Parent {
	p := &Parent{supervisor: s, summon: summon, gone: gone, kept: map[string]*Kept{}}
	for _, child := range children {
		p.Dismiss(p.kept[child.Server])
		p.kept[child.Server] = child
	}
	return p
}

// Claim returns a server's child once, to be adopted or dismissed. Otherwise it returns nil, as it does for a nil Parent.
func (p *Parent) Claim(server string) *Kept {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.kept, server)
	return p.kept[server]
}

// Unclaimed names the servers whose children wait for that.
func (p *Parent) Unclaimed() []string {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.kept))
}

// Dismiss ends a child in the background, if it is not nil.
func (p *Parent) Dismiss(child *Kept) {
	if child == nil {
		return
	}
	go func() {
		// It fails only if the shim or the daemon ends, and then the child does too, or goes to the next daemon.
		if adopted, err := p.Adopt(context.Background(), child, nil); err == nil {
			adopted.Stop()
			_ = adopted.Stdout.Close()
		}
	}()
}
