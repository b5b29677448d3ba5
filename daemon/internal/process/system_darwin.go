package process

import (
	"os"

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
