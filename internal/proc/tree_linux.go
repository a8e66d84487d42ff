package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	markLimit = unix.RLIMIT_LOCKS
	tagLimit  = unix.RLIMIT_RSS
)

// root is the first process of a tree. It stays a zombie until the tree has
// ended, so that its pid, which is also the session's id, is not reused.
type root struct {
	process *os.Process
	// forks is the machine's count of forks before the process started.
	forks int
}

// start launches cmd, marked. A nil writable means no boundary.
func (t *tree) start(cmd *exec.Cmd, writable []string) error {
	t.forks = forkCount()
	if writable == nil {
		runtime.LockOSThread() // only the thread that forked may release the process
		defer runtime.UnlockOSThread()
		return t.launch(cmd)
	}
	return confined(writable, func() error { return t.launch(cmd) })
}

// launch marks the process before it runs its first instruction.
func (t *tree) launch(cmd *exec.Cmd) error {
	if gainsPrivilege(cmd.Path) {
		return t.launchGated(cmd)
	}
	held := *cmd
	held.Env = append(held.Env, fmt.Sprintf("%s%d", markVariable, t.mark)) // For the watchdog, should we die before the stamp.
	held.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Ptrace: true}
	switch err := held.Start(); {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENOSYS):
		return t.launchGated(cmd)
	case err != nil:
		return err
	}
	t.process = held.Process
	t.await(unix.WEXITED | unix.WSTOPPED)
	// A seccomp filter may have killed the process for asking to be traced.
	if t.stamp() != nil || unix.PtraceDetach(t.process.Pid) != nil {
		t.discard()
		return t.launchGated(cmd)
	}
	return nil
}

// launchGated has a shell wait for the mark and then become the program. It is
// second best: a shell may drop variables with unusual names, and turns a
// failure to start into an exit status.
func (t *tree) launchGated(cmd *exec.Cmd) error {
	gate, opener, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gate.Close()
	defer opener.Close()
	cmd.Args = append([]string{"sh", "-c", `read -r _ <&3 && exec "$0" "$@" 3<&-`, cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.ExtraFiles, cmd.SysProcAttr = "/bin/sh", []*os.File{gate}, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	t.process = cmd.Process
	if err = t.stamp(); err == nil {
		_, err = opener.WriteString("\n")
	}
	if err != nil {
		t.discard()
		return fmt.Errorf("mark the process (the hard limit on file locks must be unlimited): %w", err)
	}
	return nil
}

// gainsPrivilege reports a set-id program, which would gain none under ptrace.
func gainsPrivilege(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0
}

func (t *tree) stamp() error {
	// Batch schedulers cap this limit. Only Reap needs it, behind the watchdog.
	_ = setSoftLimit(t.process.Pid, tagLimit, hashTag(t.tag))
	return setSoftLimit(t.process.Pid, markLimit, uint64(t.mark))
}

func (r *root) discard() {
	_ = r.process.Kill()
	_, _ = r.process.Wait()
}

// awaitRoot sleeps in the runtime's poller where it can, to spare a thread.
func (r *root) awaitRoot() {
	if fd, err := unix.PidfdOpen(r.process.Pid, unix.PIDFD_NONBLOCK); err == nil {
		file := os.NewFile(uintptr(fd), "pidfd")
		defer file.Close()
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Read(func(uintptr) bool { return r.await(unix.WEXITED | unix.WNOHANG) })
		}
	}
	r.await(unix.WEXITED)
}

// await reports whether there is nothing more to wait for. It reaps nothing.
func (r *root) await(options int) bool {
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_PID, r.process.Pid, &info, options|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return err != nil || info.Signo != 0
		}
	}
}

func (r *root) exit() (Exit, error) { return exitOf(r.process.Wait()) }

func (t *tree) members() group {
	first := t.process.Pid
	has := func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err == nil && (session == first || mark(softLimit(pid, markLimit)) == t.mark)
	}
	candidates := allPids
	if since := forkCount() - t.forks; since > 0 && since <= shortRange {
		candidates = func() ([]int, error) { return pidsFrom(first) }
	}
	return group{has: has, list: func() ([]int, error) { return scan(candidates, has) }}
}

func orphans(tag string) group {
	hash := hashTag(tag)
	has := func(pid int) bool {
		return softLimit(pid, tagLimit) == hash && mark(softLimit(pid, markLimit)).orphaned() && !inOtherNamespace(pid)
	}
	return group{has: has, list: func() ([]int, error) { return scan(allPids, has) }}
}

// softLimit returns zero for a process that is gone or is another user's.
func softLimit(pid, resource int) uint64 {
	var limit unix.Rlimit
	if unix.Prlimit(pid, resource, nil, &limit) != nil {
		return 0
	}
	return limit.Cur
}

func setSoftLimit(pid, resource int, value uint64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, resource, nil, &limit); err != nil {
		return err
	}
	limit.Cur = value
	return unix.Prlimit(pid, resource, &limit, nil)
}
