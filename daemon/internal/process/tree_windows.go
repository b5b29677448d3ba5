package process

import (
	"errors"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/mcpmux/mcpmux/internal/program"
)

// guard has nothing to do here: Windows ends a job when its last handle closes.
type guard struct{}

func newGuard(string) (*guard, error) { return &guard{}, nil }

func (*guard) close() {}

// tree is a process in a job of its own, which its descendants cannot leave.
type tree struct {
	pid int
	cmd *exec.Cmd
	job windows.Handle
}

func (*guard) spawn(path string, j job, files stdio) (*tree, error) {
	cmd := &exec.Cmd{
		Path: path, Args: append([]string{path}, j.Args...), Dir: j.Dir, Env: append([]string{}, j.Env...),
		Stdin: files[0], Stdout: files[1], Stderr: files[2],
		// Suspended, so that it starts nothing before it is in the job.
		SysProcAttr: &syscall.SysProcAttr{
			CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP,
		},
	}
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
	return &tree{pid: cmd.Process.Pid, cmd: cmd, job: job}, nil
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

func (t *tree) wait() exit { return exitOf(t.cmd.Process.Wait()) }

func (*tree) note() {}

// end skips TERM, which Windows does not have.
func (t *tree) end() {
	_ = windows.TerminateJobObject(t.job, 1)
	for began := time.Now(); t.populated() && time.Since(began) < 2*grace; {
		time.Sleep(5 * time.Millisecond)
	}
	_ = windows.CloseHandle(t.job)
}

func (t *tree) populated() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_, _, active, _ uint32
	}
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err == nil && accounting.active > 0
}
