package tree

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// watcherFunctions are shell code. list_marked prints the id and the mark of each process whose
// mark begins with $prefix. find_group sets $found to a process's group, and fails if it has ended.
const watcherFunctions = `
list_marked() {
	printf '%s\n' /proc/[0-9]*/environ | xargs grep -saoH "` + markVariable + `=$prefix[A-Za-z0-9.]*" | sed 's,^/proc/,,; s,/.*=, ,'
}
find_group() { read -r found <"/proc/$1/stat" && set -- ${found##*) } && found=$3 && [ "$1" != Z ]; }
`

func listProcesses() (entries []entry) {
	folder, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer func() { _ = folder.Close() }()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			if e, alive := lookUp(pid); alive {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// countForks returns how many processes and threads the system has ever started, or 0.
func countForks() int { return numberIn("/proc/stat", "\nprocesses ") }

// listFewSince lists a process and those started after it, whatever else runs. Ids are given out
// in rising order, so it holds if there were too few forks for them to have gone round.
func listFewSince(first, forksBefore int) (entries []entry, few bool) {
	const most = 1024
	last, forks := numberIn("/proc/sys/kernel/ns_last_pid", ""), countForks()-forksBefore
	if forksBefore == 0 || forks <= 0 || forks > most || last < first || last > first+most {
		return nil, false
	}
	for pid := first; pid <= last; pid++ {
		// Threads have such ids too, and refuse this.
		if errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH) {
			continue
		}
		if e, alive := lookUp(pid); alive {
			entries = append(entries, e)
		}
	}
	return entries, true
}

func numberIn(file, label string) (n int) {
	content, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(content), label)
	line, _, _ := strings.Cut(rest, "\n")
	n, _ = strconv.Atoi(line)
	return n
}

func lookUp(pid int) (e entry, alive bool) {
	// os.ReadFile would take twice the system calls, for each process of the machine.
	folder := "/proc/" + strconv.Itoa(pid)
	fd, err := unix.Open(folder+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return e, false
	}
	var stat [512]byte
	size, _ := unix.Read(fd, stat[:])
	_ = unix.Close(fd)
	// The fields are counted from the one after the name, which may hold anything.
	const state, parent, group, session, threads, started = 0, 1, 2, 3, 17, 19
	text := stat[:max(size, 0)]
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	// A process whose first thread has ended shows as a zombie while its others run.
	if len(fields) <= started || strings.ContainsAny(fields[state], "ZX") && number(threads) <= 1 {
		return e, false
	}
	return entry{identity{pid, int64(number(started))}, number(parent), number(group), number(session), sync.OnceValue(func() string {
		environment, _ := os.ReadFile(folder + "/environ")
		return markIn(environment)
	})}, true
}

// awaitExit waits on the runtime's poller, where Wait would hold a thread for
// each child. On a kernel older than 5.3 it returns at once.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "pidfd")
	defer func() { _ = file.Close() }()
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0 || err != nil
		})
	}
}

func unread(pipe int) int {
	count, _ := unix.IoctlGetInt(pipe, unix.TIOCINQ)
	return count
}

// openForks has none to give: here the mark of every process of ours can be read.
func openForks() (forks, error) { return nil, nil }
