//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

// adoptOrphans keeps a daemon that detaches among this process's descendants.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// descendants are the living processes that this one has started, at any remove.
func descendants() ([]int, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	children := map[int][]int{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.State != "Z" {
			children[stat.PPID] = append(children[stat.PPID], stat.PID)
		}
	}
	found := slices.Clone(children[os.Getpid()])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found, nil
}

func endDescendants() error {
	return await("the started processes to end", func() (bool, error) {
		pids, err := descendants()
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		// A daemon that is left as a zombie would still seem to run, by its pid file.
		for _, pid := range pids {
			_, _ = unix.Wait4(pid, nil, 0, nil)
		}
		return len(pids) == 0, err
	})
}

// memory is the summed PSS in MiB, which divides a shared page among its users.
func memory(pids ...int) (float64, error) {
	var sum uint64
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		rollup, err := process.ProcSMapsRollup()
		if err != nil {
			return 0, err
		}
		sum += rollup.Pss
	}
	return float64(sum) / mebibyte, nil
}

// cpuTime reads the processes' CPU clocks, which are far finer than the ticks in /proc.
func cpuTime(pids ...int) (time.Duration, error) {
	const schedulerClock = 2 // with the shift below, this is clock_getcpuclockid(3)
	var sum time.Duration
	for _, pid := range pids {
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
			return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
		}
		sum += time.Duration(used.Nano())
	}
	return sum, nil
}

// wakeUps counts how often the processes' threads have gone to sleep.
func wakeUps(pids ...int) (count int, err error) {
	for _, pid := range pids {
		threads, err := procfs.AllThreads(pid)
		if err != nil {
			return 0, err
		}
		for _, thread := range threads {
			status, err := thread.NewStatus()
			if err != nil {
				return 0, err
			}
			count += int(status.VoluntaryCtxtSwitches)
		}
	}
	return count, nil
}

// commandLine is empty for a process that has ended.
func commandLine(pid int) []string {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	argv, _ := process.CmdLine()
	return argv
}

func descriptors(pid int) (int, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	return process.FileDescriptorsLen()
}

// patience is how long anything may take before the case fails.
const patience = 2 * time.Minute

func await(what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %v for %s", patience, what)
}
