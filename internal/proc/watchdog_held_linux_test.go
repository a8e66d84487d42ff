package proc

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWatchdogEndsAChildThatWasNeverMarked(t *testing.T) {
	runtime.LockOSThread() // The children stay held while this thread lives.
	defer runtime.UnlockOSThread()
	hold := func(mark string) *exec.Cmd {
		cmd := exec.Command("/bin/sh", "-c", "exit 0")
		cmd.Env, cmd.SysProcAttr = []string{markVariable + mark}, &syscall.SysProcAttr{Ptrace: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := unix.Wait4(cmd.Process.Pid, nil, 0, nil); err != nil {
			t.Fatal(err)
		}
		return cmd
	}
	own, other := hold("own000001"), hold("other000001")

	dog := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", "own", filepath.Join(t.TempDir(), "own-"))
	dog.Stdin = strings.NewReader("armed\n")
	if out, err := dog.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	for cmd, spared := range map[*exec.Cmd]bool{own: false, other: true} {
		_ = unix.PtraceDetach(cmd.Process.Pid) // Whichever is alive now exits with 0.
		if err := cmd.Wait(); (err == nil) != spared {
			t.Errorf("%v ended with %v; want it spared: %t", cmd.Env, err, spared)
		}
	}
}

func TestAChildHasItsMarkInItsEnvironment(t *testing.T) {
	host, _ := hostMark(unix.Getpid())
	out, _ := capture(t, Spec{Args: []string{"/usr/bin/env"}})
	if want := markVariable + host.hostPrefix(); !strings.Contains(out, want) {
		t.Errorf("the child's environment lacks %s", want)
	}
}
