package workspace

import "syscall"

// processAttributes ends git with us, by a signal that lets it remove its locks.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
