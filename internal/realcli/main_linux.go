//go:build integration

package realcli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// isolated is set in the test binary that runs inside the namespace.
const isolated = "MILLRUN_TEST_ISOLATED"

// Main runs the tests and exits. Where a network namespace can be made, it runs
// them in one that has only loopback, so that no CLI can reach a real service.
func Main(m *testing.M) {
	if os.Getenv(isolated) != "" {
		os.Exit(m.Run())
	}
	code, err := rerunIsolated()
	if err != nil {
		fmt.Fprintln(os.Stderr, "realcli: running without a network namespace:", err)
		code = m.Run()
	}
	os.Exit(code)
}

// rerunIsolated returns an error only if no test has run.
func rerunIsolated() (code int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(context.Background(), self, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	root := os.Geteuid() == 0
	if root {
		cmd.Env = append(os.Environ(), isolated+"=1")
	} else {
		// Only root may make one: run again as the root of a user namespace.
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	ended := make(chan error)
	go func() {
		runtime.LockOSThread() // For good: the thread ends with the goroutine.
		if root {
			if err := enterLoopbackOnly(); err != nil {
				ended <- err
				return
			}
		}
		ended <- cmd.Run()
	}()
	if err := <-ended; cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

// enterLoopbackOnly moves this thread to a new network namespace.
func enterLoopbackOnly() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
