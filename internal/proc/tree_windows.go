package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

func mechanism() string { return unconfined }

// Reap has nothing to do on Windows, which ends a job with the process that
// holds it.
func Reap(context.Context, string) error { return nil }

// remainder is the whole pipe, which closes with the job.
func remainder(pipe *os.File) io.Reader { return pipe }

// tree is one process and its descendants.
type tree struct {
	job     windows.Handle
	process *os.Process
	state   *os.ProcessState
	waitErr error
}

func newTree(string) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	return &tree{job: job}, nil
}

func (t *tree) close() { _ = windows.CloseHandle(t.job) }

func (t *tree) makeTemp() (string, error) { return os.MkdirTemp("", "mr") }

// start launches cmd suspended, so that it is in the job before it can have a
// child, and on a hidden console of its own.
func (t *tree) start(cmd *exec.Cmd, _ []string) error {
	if err := bypassBatch(cmd); err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW}
	if err := cmd.Start(); err != nil {
		return err
	}
	t.process = cmd.Process
	if err := t.adopt(); err != nil {
		return errors.Join(err, t.process.Kill(), t.process.Release())
	}
	return nil
}

func (t *tree) adopt() error {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	handle, err := windows.OpenProcess(access, false, uint32(t.process.Pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(handle)
	if err := windows.AssignProcessToJobObject(t.job, handle); err != nil {
		return err
	}
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(handle)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (t *tree) awaitRoot() { t.state, t.waitErr = t.process.Wait() }

func (t *tree) exit() (Exit, error) { return Exit{Code: t.state.ExitCode()}, t.waitErr }

// end gives no grace: Windows has no signal that asks a process to stop.
func (t *tree) end(time.Duration) error {
	if err := windows.TerminateJobObject(t.job, 1); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), killLimit)
	defer cancel()
	return pollUntil(ctx, func() (bool, error) {
		var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
			_               [4]int64
			_, _, active, _ uint32
		}
		err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
			uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
		return accounting.active == 0, err
	})
}
