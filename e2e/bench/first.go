//go:build linux

package main

import (
	"os/exec"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
)

const installedName = "the installed program"

// firstResult times a call whose server does not run yet.
func (b *bench) firstResult() error {
	for _, s := range []pinned.Server{pinned.Memory, pinned.Playwright} {
		heading("From a call to its result, with %s not running: median of %d", s.Package, b.starts)
		if err := b.timeFirstCalls([]pinned.Server{s}, false, 1); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) coldStart() error {
	heading("From a client's start to its first result, with four servers and no daemon running: median of %d", b.starts)
	return b.timeFirstCalls([]pinned.Server{pinned.Memory, pinned.Filesystem, pinned.Thinking, pinned.Playwright}, true, 1.3)
}

// timeFirstCalls calls the first of the servers. mcpmux may take bound times as long as that server's program alone.
func (b *bench) timeFirstCalls(servers []pinned.Server, cold bool, bound float64) error {
	entries, err := b.npxEntries(servers)
	if err != nil {
		return err
	}
	// So every gateway starts a process at a session's first call, and ends it with the session.
	for name, e := range entries {
		e.Mode, e.Lazy = "per-session", true
		entries[name] = e
	}
	contenders, err := b.contenders(entries, installedName, directName, wrappedName, mergedName, otherName)
	if err != nil {
		return err
	}
	called := servers[0]
	contenders[0].entries = serverSet{called.Name: {Command: b.installedProgram(called), Args: called.Args, Env: called.Env()}}
	samples := make([][]float64, len(contenders))
	// In the first round the gateways learn the lists, and what npx runs. In the second Node.js fills its caches.
	for round := -2; round < b.starts; round++ {
		for i, c := range contenders {
			listed := servers
			if c.name == installedName {
				listed = servers[:1]
			}
			took, err := b.timeFirstCall(c, listed, cold)
			if err != nil {
				return err
			}
			if round >= 0 {
				samples[i] = append(samples[i], milliseconds(took))
			}
		}
	}
	for i, c := range contenders {
		ratio := median(samples[i]) / median(samples[0])
		row(c.name, "%6.0f ms (%4.0f to %4.0f)  %5.2f x installed%s",
			median(samples[i]), slices.Min(samples[i]), slices.Max(samples[i]), ratio, atMost(bound).verdictFor(c, ratio))
	}
	return endDescendants()
}

func (b *bench) timeFirstCall(c contender, servers []pinned.Server, cold bool) (time.Duration, error) {
	start := time.Now()
	sessions, err := b.connectAll(c, toolsOf(servers), func(*exec.Cmd) {})
	if err != nil {
		return 0, err
	}
	// Without a gateway, the session's start is the server's.
	if !cold && (c.isMux() || c.name == otherName) {
		start = time.Now()
	}
	session, err := use(sessions, servers[0])
	if closeAll(sessions); err != nil {
		return 0, err
	}
	if cold && !c.isMux() {
		return session.answered.Sub(start), endDescendants()
	}
	if cold {
		err = b.command(c, serverEntry{Command: b.program("mcpctl"), Args: []string{"stop"}}).Run()
	}
	if err != nil {
		return 0, err
	}
	return session.answered.Sub(start), await("the servers to end", func() (bool, error) {
		running, err := runningServers()
		return len(running) == 0, err
	})
}
