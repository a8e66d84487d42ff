//go:build unix

package workspace

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runApart runs cmd in its own process group, out of the reach of Ctrl-C.
func runApart(cmd *exec.Cmd) error {
	cmd.SysProcAttr = processAttributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	// The parent-death signal follows the thread, which must not end first.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return cmd.Run()
}
