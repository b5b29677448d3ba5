//go:build unix

package tree

import (
	"bytes"
	"sync"
	"time"
)

// identity tells a process from a later one with the same id.
type identity struct {
	pid     int
	started int64
}

// entry is a live process; zombies have none.
type entry struct {
	identity
	parent, group, session int
	// mark reads it from the environment, once.
	mark func() string
}

// processes shares readings of the process table among trees that end together.
var processes table

type table struct {
	mu      sync.Mutex
	readAt  time.Time
	entries []entry
}

// read returns a reading that began after the call did.
func (t *table) read() []entry {
	asked := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.readAt.After(asked) {
		t.readAt = time.Now()
		t.entries = listProcesses()
	}
	return t.entries
}

// markIn finds the mark among strings that each end in a zero byte.
func markIn(environment []byte) string {
	for variable := range bytes.SplitSeq(environment, []byte{0}) {
		if mark, ok := bytes.CutPrefix(variable, []byte(markVariable+"=")); ok {
			return string(mark)
		}
	}
	return ""
}
