package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// daemons starts descendants that hide in every ordinary way, and writes their
// pids to the file pids, and its temporary directory to temp.
const daemons = `
note='echo $$ >>started; exec sleep 600'
echo "$TMPDIR" >temp; : >started
sh -c "$note" &
setsid sh -c "$note" &
(setsid env -i /bin/sh -c "trap '' TERM; $note" </dev/null >/dev/null 2>&1 &)
until [ "$(wc -l <started)" = 3 ]; do sleep 0.01; done
mv started pids
`

// TestMain lets the test binary play a host that can be killed. The arguments
// are the tag and the command.
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "host" {
		os.Exit(m.Run())
	}
	spec := Spec{Args: os.Args[3:], Tag: os.Args[2], Env: []string{"PATH=/usr/bin:/bin"}, Boundary: &Boundary{Writable: []string{"."}}}
	if _, err := Run(context.Background(), spec); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func hostArgs(t *testing.T, tag string) []string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return append([]string{self, "host", tag}, sh(daemons+"sleep 600")...)
}

func startHost(t *testing.T, dir, tag string) *exec.Cmd {
	t.Helper()
	args := hostArgs(t, tag)
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	awaitDaemons(t, dir)
	return cmd
}

func awaitDaemons(t *testing.T, dir string) {
	t.Helper()
	eventually(t, "the daemons start", func() bool { return exists(dir + "/pids") })
}

func alive(pid int) bool {
	status, ok := readStatus(pid)
	return ok && !status.dead
}

func survivors(t *testing.T, dir string) (count int) {
	t.Helper()
	text, err := os.ReadFile(dir + "/pids")
	if err != nil {
		t.Fatal(err)
	}
	for field := range strings.FieldsSeq(string(text)) {
		if pid, _ := strconv.Atoi(field); alive(pid) {
			count++
		}
	}
	return count
}

// background runs spec until the returned function is called.
func background(t *testing.T, spec Spec) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = Run(ctx, spec)
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	awaitDaemons(t, spec.Dir)
	return stop
}

func TestNothingOutlivesItsRun(t *testing.T) {
	t.Parallel()
	finished, cancelled, bystander := t.TempDir(), t.TempDir(), t.TempDir()
	background(t, Spec{Args: sh(daemons + "sleep 600"), Dir: bystander, Tag: "shared"})
	capture(t, Spec{Args: sh(daemons), Dir: finished, Tag: "shared"})
	if n := survivors(t, finished); n != 0 {
		t.Errorf("%d processes outlived a run that succeeded", n)
	}
	background(t, Spec{Args: sh(daemons + "sleep 600"), Dir: cancelled, Tag: "shared"})()
	if n := survivors(t, cancelled); n != 0 {
		t.Errorf("%d processes outlived a cancelled run", n)
	}
	if n := survivors(t, bystander); n != 3 {
		t.Errorf("another run with the same tag has %d processes left, want 3", n)
	}
}

func TestDaemonBornAsTheRunEnds(t *testing.T) {
	t.Parallel()
	for range 50 {
		// The lock is held for as long as any descendant lives.
		lock, err := os.Create(t.TempDir() + "/lock")
		if err != nil {
			t.Fatal(err)
		}
		capture(t, Spec{Args: sh(`exec 9<"$1"; flock 9; exec env -i setsid -f setsid -f setsid -f sleep 60`, lock.Name())})
		if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			t.Fatalf("a descendant survived: %v", err)
		}
		_ = lock.Close()
	}
}

// A long run is found in a listing of /proc, not by its range of pids.
func TestLongRunIsFoundByListing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd, err := command(Spec{Args: sh(daemons), Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	tree, err := newTree("")
	if err != nil {
		t.Fatal(err)
	}
	defer tree.close()
	if err := tree.start(cmd, nil); err != nil {
		t.Fatal(err)
	}
	tree.forks -= shortRange
	if _, err := supervise(t.Context(), tree); err != nil || survivors(t, dir) != 0 {
		t.Errorf("%d processes survived: %v", survivors(t, dir), err)
	}
}

// A set-id program is started without ptrace. Not parallel: a fork while a
// script is being written makes it busy.
func TestNothingOutlivesAGatedRun(t *testing.T) {
	dir := t.TempDir()
	script := write(t, dir+"/script", "#!/bin/sh\n"+daemons+`echo "$1"`, 0o755|os.ModeSetuid)
	if !gainsPrivilege(script) {
		t.Skip("this file system has no set-id bit")
	}
	if out, _ := capture(t, Spec{Args: []string{script, "a  $b"}, Dir: dir}); out != "a  $b\n" || survivors(t, dir) != 0 {
		t.Errorf("printed %q and left %d processes", out, survivors(t, dir))
	}
}

func TestOwnSessionWithoutTerminal(t *testing.T) {
	t.Parallel()
	out, _ := capture(t, Spec{Args: []string{"cat", "/proc/self/stat"}})
	if fields := strings.Fields(out); fields[5] != fields[0] || fields[6] != "0" {
		t.Errorf("process %s has session %s and terminal %s; want its own and none", fields[0], fields[5], fields[6])
	}
}

func TestHostKilled(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]int{"alone": 1, "with its group": -1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, bystander := t.TempDir(), t.TempDir()
			startHost(t, bystander, "killed")
			if err := syscall.Kill(sign*startHost(t, dir, "killed").Process.Pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			eventually(t, "the tree dies", func() bool { return survivors(t, dir) == 0 })
			eventually(t, "TMPDIR is removed", func() bool { return !exists(strings.TrimSpace(readConfig(dir + "/temp"))) })
			if n := survivors(t, bystander); n != 3 {
				t.Errorf("another host has %d processes left, want 3", n)
			}
		})
	}
}

func TestNestedHost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	background(t, Spec{Args: hostArgs(t, "inner"), Dir: dir})()
	eventually(t, "the inner tree dies", func() bool { return survivors(t, dir) == 0 })
}

func TestReap(t *testing.T) {
	t.Parallel()
	crashed, living := t.TempDir(), t.TempDir()
	tag := crashed
	startHost(t, living, tag)
	host := startHost(t, crashed, tag)
	watchdog := watchdogOf(t, host.Process.Pid)
	if err := watchdog.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = watchdog.Signal(syscall.SIGCONT) }()
	_ = host.Process.Kill()
	_, _ = host.Process.Wait()

	for _, step := range []struct {
		tag  string
		want int
	}{{"", 3}, {tag + "2", 3}, {tag, 0}} {
		if err := Reap(t.Context(), step.tag); err != nil {
			t.Fatal(err)
		}
		if n := survivors(t, crashed); n != step.want {
			t.Errorf("Reap(%q) left %d processes, want %d", step.tag, n, step.want)
		}
	}
	if n := survivors(t, living); n != 3 {
		t.Errorf("a living host has %d processes left, want 3", n)
	}
}

// watchdogOf returns the child of host that has no mark.
func watchdogOf(t *testing.T, host int) *os.Process {
	t.Helper()
	pids, _ := allPids()
	for _, pid := range pids {
		if strings.Contains(readConfig(fmt.Sprintf("/proc/%d/status", pid)), fmt.Sprintf("\nPPid:\t%d\n", host)) && !mark(softLimit(pid, markLimit)).valid() {
			process, _ := os.FindProcess(pid)
			return process
		}
	}
	t.Fatal("the host has no watchdog")
	return nil
}
