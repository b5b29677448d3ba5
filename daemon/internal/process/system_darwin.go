package process

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// listMarked is shell code that prints the ids of the processes whose mark begins with $id.
// The brackets keep awk from finding its own arguments.
const listMarked = `ps -xEww -o pid= -o command= | awk "/ ` + markVariable + `[=]$id[.]/ { print \$1 }"`

func listProcesses() []entry {
	const zombie = 5
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	var entries []entry
	for _, process := range processes {
		pid := int(process.Proc.P_pid)
		session, err := unix.Getsid(pid)
		if err != nil || process.Proc.P_stat == zombie {
			continue
		}
		argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
		entries = append(entries, entry{identity{pid, process.Proc.P_starttime.Nano()},
			int(process.Eproc.Ppid), int(process.Eproc.Pgid), session, markIn(argumentsAndEnvironment)})
	}
	return entries
}

// awaitExit leaves the waiting to Wait.
func awaitExit(int) {}

// unread uses that macOS gives the count as the size of either end of a pipe.
func unread(pipe int) int {
	var status unix.Stat_t
	_ = unix.Fstat(pipe, &status)
	return int(status.Size)
}

// openForks is needed because restricted programs, such as /bin/bash, hide their environment.
func openForks() (forks, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(fd)
	q := kqueue(fd)
	return q, q.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD})
}

type kqueue int

func (q kqueue) change(event unix.Kevent_t) error {
	_, err := unix.Kevent(int(q), []unix.Kevent_t{event}, nil, nil)
	return err
}

func (q kqueue) watch(pid int) {
	_ = q.change(unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD | unix.EV_CLEAR,
		Fflags: unix.NOTE_FORK | unix.NOTE_EXEC | unix.NOTE_EXIT})
}

func (q kqueue) interrupt() {
	_ = q.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER})
}

func (q kqueue) wait() bool {
	events := make([]unix.Kevent_t, 64)
	n, err := unix.Kevent(int(q), nil, events, nil)
	if errors.Is(err, unix.EINTR) || err == nil && !slices.ContainsFunc(events[:n], func(e unix.Kevent_t) bool { return e.Filter == unix.EVFILT_USER }) {
		return true
	}
	_ = unix.Close(int(q))
	return false
}
