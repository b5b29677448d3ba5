package tree

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// watcherFunctions are those of Linux. The brackets keep sed from finding its own arguments.
const watcherFunctions = `
list_marked() {
	ps -xEww -o pid= -o command= | sed -n "s/^ *\([0-9]*\) .* ` + markVariable + `[=]\($prefix[A-Za-z0-9.]*\).*/\1 \2/p"
}
find_group() { set -- $(ps -o pgid= -o state= -p "$1") && found=$1 && [ -n "$2" ] && [ "${2#Z}" = "$2" ]; }
`

func listProcesses() (entries []entry) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	for n := range all {
		if e, alive := entryOf(&all[n]); alive {
			entries = append(entries, e)
		}
	}
	return entries
}

// One call lists all processes here, so there is no need to list only a few.
func countForks() int                       { return 0 }
func listFewSince(int, int) ([]entry, bool) { return nil, false }

func lookUp(pid int) (e entry, alive bool) {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return e, false
	}
	return entryOf(process)
}

func entryOf(process *unix.KinfoProc) (e entry, alive bool) {
	const zombie = 5
	pid := int(process.Proc.P_pid)
	session, err := unix.Getsid(pid)
	return entry{identity{pid, process.Proc.P_starttime.Nano()}, int(process.Eproc.Ppid), int(process.Eproc.Pgid), session, sync.OnceValue(func() string {
		argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
		return markIn(argumentsAndEnvironment)
	})}, err == nil && process.Proc.P_stat != zombie
}

// awaitExit works for any process, and not only for a child.
func awaitExit(pid int) {
	q, err := openQueue()
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(int(q)) }()
	err = q.change(unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT})
	for again := err == nil; again; again = errors.Is(err, unix.EINTR) {
		_, err = unix.Kevent(int(q), nil, make([]unix.Kevent_t, 1), nil)
	}
}

// unread uses that macOS gives the count as the size of either end of a pipe.
func unread(pipe int) int {
	var status unix.Stat_t
	_ = unix.Fstat(pipe, &status)
	return int(status.Size)
}

// openForks is needed because restricted programs, such as /bin/bash, hide their environment.
func openForks() (forks, error) {
	q, err := openQueue()
	if err != nil {
		return nil, err
	}
	return q, q.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD})
}

func openQueue() (kqueue, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Kqueue()
	unix.CloseOnExec(fd)
	return kqueue(fd), err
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
