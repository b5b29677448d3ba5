package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// raceLog is where the race detector writes, with a pid appended.
const raceLog = "race"

// Running is a process of a Home.
type Running struct {
	PID     int
	Command string
}

// Processes returns the live processes that name Root in their environment or
// arguments, which all do that descend from a Command.
func (h *Home) Processes() []Running {
	h.tb.Helper()
	mark := h.Root + string(filepath.Separator)
	var found []Running
	if runtime.GOOS != "linux" {
		out, err := exec.Command("ps", "axeww", "-o", "pid=,command=").Output()
		h.check(err)
		for line := range strings.Lines(string(out)) {
			id, command, _ := strings.Cut(strings.TrimSpace(line), " ")
			if pid, err := strconv.Atoi(id); err == nil && strings.Contains(command, mark) {
				found = append(found, Running{pid, command})
			}
		}
		return found
	}
	entries, err := os.ReadDir("/proc")
	h.check(err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if process, ours := h.fromProc(pid); ours {
				found = append(found, process)
			}
		}
	}
	return found
}

func (h *Home) fromProc(pid int) (process Running, ours bool) {
	mark := []byte(h.Root + string(filepath.Separator))
	// A process that has ended meanwhile reads as empty.
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if ours = bytes.Contains(args, mark); !ours && len(args) > 0 {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		ours = bytes.Contains(env, mark)
	}
	return Running{pid, strings.TrimSpace(strings.ReplaceAll(string(args), "\x00", " "))}, ours
}

// PIDs returns the processes whose command line holds text.
func (h *Home) PIDs(text string) []int {
	h.tb.Helper()
	var pids []int
	for _, process := range h.Processes() {
		if strings.Contains(process.Command, text) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// Alive reports whether pid is a process of this home, and no zombie.
func (h *Home) Alive(pid int) bool {
	h.tb.Helper()
	if runtime.GOOS == "linux" {
		_, ours := h.fromProc(pid)
		return ours
	}
	return slices.Contains(h.PIDs(""), pid)
}

// WaitGone waits until these processes have ended.
func (h *Home) WaitGone(pids ...int) {
	h.tb.Helper()
	for _, pid := range pids {
		Eventually(h.tb, fmt.Sprintf("the end of process %d", pid), func() bool { return !h.Alive(pid) && !exiting(pid) })
	}
}

var reapable = regexp.MustCompile(`(?s)State:\s+Z.*Threads:\s+1\n`)

// exiting reports a process that has lost its memory, and so its mark, but may
// still hold its files and sockets.
func exiting(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !bytes.Contains(status, []byte("VmSize")) && !reapable.Match(status)
}

// Signal signals a process, provided that it belongs to this home.
func (h *Home) Signal(pid int, signal os.Signal) {
	h.tb.Helper()
	if !h.Alive(pid) {
		return
	}
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Signal(signal) // It may just have ended.
		_ = process.Release()
	}
}

// Kill is kill -9. It waits for the end.
func (h *Home) Kill(pid int) {
	h.tb.Helper()
	h.Signal(pid, os.Kill)
	h.WaitGone(pid)
}

// cleanUp runs after the cleanups that end the test's own shims.
func (h *Home) cleanUp() {
	// A shim that has just ended may have left a daemon that is still starting.
	const drainAndKill = 40 * time.Second
	if !poll(drainAndKill, func() bool {
		if pid := h.DaemonPID(); pid != 0 {
			h.Signal(pid, syscall.SIGTERM)
			poll(drainAndKill, func() bool { return !h.Alive(pid) })
		}
		return len(h.Processes()) == 0
	}) {
		for _, process := range h.Processes() {
			h.tb.Errorf("process %d is left: %s", process.PID, process.Command)
			h.Signal(process.PID, os.Kill)
		}
	}
	reports, _ := filepath.Glob(h.Path(raceLog + ".*"))
	logs, _ := filepath.Glob(h.Layout.State("logs", "*.*"))
	for _, file := range append(reports, logs...) {
		content, _ := os.ReadFile(file)
		h.checkCrash(file, string(content))
		if h.tb.Failed() && len(content) > 0 && slices.Contains(logs, file) {
			h.tb.Logf("the end of %s:\n%s", filepath.Base(file), content[max(0, len(content)-3000):])
		}
	}
	if err := os.RemoveAll(h.Root); err != nil {
		h.tb.Error(err)
	}
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

func (h *Home) checkCrash(source, output string) {
	h.tb.Helper()
	if at := crash.FindStringIndex(output); at != nil {
		h.tb.Errorf("%s:\n%.8000s", source, output[at[0]:])
	}
}
