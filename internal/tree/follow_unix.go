//go:build unix

package tree

import (
	"maps"
	"slices"
	"time"
)

// forks tells when a process that is watched has forked, run another program, or ended.
type forks interface {
	watch(pid int)
	// wait returns false once interrupt has been called, and must not be called again.
	wait() bool
	interrupt()
}

// followPause keeps a server that forks all the time from keeping us busy.
const followPause = 200 * time.Millisecond

// follow is for a system that hides the mark of some programs. It notes the members of each
// tree while their parents still vouch for them, and gives their process groups to the watcher.
func (g *Guard) follow(events forks) {
	g.forks = events
	g.tasks.Go(func() {
		// A new member may have forked before its watch was set, so it brings about one more reading.
		for grew := false; grew || events.wait(); {
			grew = g.noteAll()
			select {
			case <-g.closed:
				grew = false
			case <-time.After(followPause):
			}
		}
	})
}

func (g *Guard) noteAll() (grew bool) {
	g.mu.Lock()
	trees := slices.Collect(maps.Keys(g.groups))
	g.mu.Unlock()
	table := processes.read()
	for _, t := range trees {
		t.mu.Lock()
		if before := t.known; !t.ending {
			groups := []int{t.PID}
			for _, member := range t.membersIn(table) {
				if groups = append(groups, member.group); !before[member.identity] {
					g.forks.watch(member.pid)
					grew = true
				}
			}
			slices.Sort(groups)
			g.watch(t, slices.Compact(groups))
		}
		t.mu.Unlock()
	}
	return grew
}
