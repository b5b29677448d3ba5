package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// listMarked is shell code that prints the ids of the processes whose mark begins with $id.
const listMarked = `printf '%s\n' /proc/[0-9]*/environ | xargs grep -lsF "` + markVariable + `=$id." | cut -d/ -f3`

func listProcesses() []entry {
	folders, _ := os.ReadDir("/proc")
	var entries []entry
	for _, folder := range folders {
		pid, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + folder.Name() + "/stat")
		// The fields are counted from the one after the name, which may hold anything.
		const state, parent, group, session, threads, started = 0, 1, 2, 3, 17, 19
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		number := func(field int) int {
			n, _ := strconv.Atoi(fields[field])
			return n
		}
		// A process whose first thread has ended shows as a zombie while its others run.
		if len(fields) <= started || strings.ContainsAny(fields[state], "ZX") && number(threads) <= 1 {
			continue
		}
		environment, _ := os.ReadFile("/proc/" + folder.Name() + "/environ")
		entries = append(entries, entry{identity{pid, int64(number(started))},
			number(parent), number(group), number(session), markIn(environment)})
	}
	return entries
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
