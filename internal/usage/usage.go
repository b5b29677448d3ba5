// Package usage measures what processes cost, at one moment. When to measure is
// left to its callers.
package usage

import (
	"context"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// The library would else read the boot time again for each process.
func init() { process.EnableBootTimeCache(true) }

// Usage is the cost of one or more processes. What cannot be measured counts as 0.
type Usage struct {
	Processes int
	// Memory is in bytes, and can be summed over processes: PSS on Linux, the
	// footprint on macOS, and the working set on Windows.
	Memory int64
	// Private is the part of Memory that another copy would need again.
	Private int64
	// CPU is the processor time used so far.
	CPU time.Duration
}

// Plus adds other to u.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.Processes + other.Processes, u.Memory + other.Memory, u.Private + other.Private, u.CPU + other.CPU}
}

// Of measures one process.
func Of(ctx context.Context, pid int32) Usage {
	if pid <= 0 {
		return Usage{}
	}
	p := &process.Process{Pid: pid}
	total, private, err := memory(ctx, p)
	if err != nil {
		return Usage{}
	}
	u := Usage{Processes: 1, Memory: total, Private: private}
	if times, err := p.TimesWithContext(ctx); err == nil {
		u.CPU = time.Duration((times.User + times.System) * float64(time.Second))
	}
	return u
}

// Forest holds the children of each process, at one moment.
type Forest map[int32][]int32

// Scan reads the process table. One reading serves any number of trees.
func Scan(ctx context.Context) Forest {
	forest := Forest{}
	pids, _ := process.PidsWithContext(ctx)
	for _, pid := range pids {
		if parent, err := (&process.Process{Pid: pid}).PpidWithContext(ctx); err == nil {
			forest[parent] = append(forest[parent], pid)
		}
	}
	return forest
}

// Tree measures a process with all its descendants.
func (f Forest) Tree(ctx context.Context, root int32) Usage {
	var total Usage
	if root <= 0 {
		return total
	}
	// On Windows a reused id can make the parent links a circle.
	seen := map[int32]bool{}
	for queue := []int32{root}; len(queue) > 0; queue = queue[1:] {
		if pid := queue[0]; !seen[pid] {
			seen[pid] = true
			total = total.Plus(Of(ctx, pid))
			queue = append(queue, f[pid]...)
		}
	}
	return total
}

// Running reports whether a process has yet to end. One that only waits for its
// parent to collect it has ended, once its last thread has let go of its files.
func Running(ctx context.Context, pid int32) bool {
	if exists, _ := process.PidExistsWithContext(ctx, pid); !exists {
		return false
	}
	p := &process.Process{Pid: pid}
	if states, _ := p.StatusWithContext(ctx); !slices.Contains(states, process.Zombie) {
		return true
	}
	threads, _ := p.NumThreadsWithContext(ctx)
	return threads > 1
}
