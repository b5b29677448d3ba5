package tree

import (
	"errors"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/mcpmux/mcpmux/internal/program"
)

// Guard has nothing to do here: Windows ends a job when its last handle closes.
type Guard struct {
	ID    string
	Clean chan struct{}
}

// NewGuard cannot fail.
func NewGuard(string) (*Guard, error) {
	g := &Guard{Clean: make(chan struct{})}
	close(g.Clean)
	return g, nil
}

// Close does nothing.
func (*Guard) Close() {}

// membership is a job, which no descendant can leave.
type membership struct{ job windows.Handle }

// Start runs a tree in a job of its own.
func (*Guard) Start(spec Spec, files Stdio) (*Tree, error) {
	cmd := spec.command(files)
	// Suspended, so that it starts nothing before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
	if err := program.QuoteForBatchFile(cmd); err != nil {
		return nil, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	if err := confine(cmd, job); err != nil {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), windows.CloseHandle(job)
		return nil, err
	}
	t := &Tree{PID: cmd.Process.Pid, membership: membership{job}, exited: make(chan struct{})}
	go func() { t.SetExit(exitOf(cmd.Process.Wait())) }()
	return t, nil
}

// confine puts a suspended process in job, and lets it run.
func confine(cmd *exec.Cmd, job windows.Handle) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	lost := cmd.Process.WithHandle(func(process uintptr) { err = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	if err := errors.Join(lost, err); err != nil {
		return err
	}
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(threads) }()
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil; err = windows.Thread32Next(threads, &entry) {
		if int(entry.OwnerProcessID) != cmd.Process.Pid {
			continue
		}
		thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
		if err != nil {
			return err
		}
		_, err = windows.ResumeThread(thread)
		return errors.Join(err, windows.CloseHandle(thread))
	}
	return err
}

// Note has nothing to do, since the job knows its members.
func (*Tree) Note() {}

// End skips TERM, which Windows does not have.
func (t *Tree) End() {
	_ = windows.TerminateJobObject(t.job, 1)
	for began := time.Now(); t.populated() && time.Since(began) < Grace; {
		time.Sleep(5 * time.Millisecond)
	}
	_ = windows.CloseHandle(t.job)
	t.AwaitExit(Grace)
}

func (t *Tree) populated() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_, _, active, _ uint32
	}
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err == nil && accounting.active > 0
}
