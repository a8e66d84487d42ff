package workspace

import (
	"os/exec"
	"syscall"
)

// runApart runs cmd in its own process group, out of the reach of Ctrl-C.
func runApart(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return cmd.Run()
}
