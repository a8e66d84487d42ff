//go:build integration && linux

package clustertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

// machine is a home, a configuration and an environment of its own.
type machine struct {
	c                       *cluster
	name, binary, dir, home string
	env                     []string
	config                  string
	// worker is its latest worker process, and ended is closed once that has ended.
	worker *exec.Cmd
	ended  chan struct{}
}

// machine returns one that has the scripted agent under each of these names.
func (c *cluster) machine(name string, agents ...string) *machine {
	c.Helper()
	m := &machine{c: c, name: name, binary: binary, dir: c.TempDir(), home: c.TempDir()}
	m.env = append(gittest.Env(c.T), "MILLRUN_HOME="+m.home, "MILLRUN_CONFIG="+filepath.Join(m.home, "config.toml"),
		"MILLRUN_DATABASE_URL="+c.database, "MACHINE="+name, "LOG="+c.logs, "SCRIPTS="+c.scripts)
	m.configure(fmt.Sprintf("[sandbox]\nwritable = [%q]\n", c.logs))
	script, err := filepath.Abs("testdata/agent.sh")
	c.must(err)
	for _, agent := range agents {
		m.configure(fmt.Sprintf("[agents.%s]\nkind = 'command'\ncommand = ['sh', %q, %[1]q]\n", agent, script))
	}
	return m
}

// worker starts one on a new machine that has the agent "script".
func (c *cluster) worker(name string, flags ...string) *machine {
	c.Helper()
	return c.machine(name, "script").work(flags...)
}

// configure adds to the user file.
func (m *machine) configure(more string) *machine {
	m.config += more
	gittest.Write(m.c.T, m.home, files{"config.toml": m.config})
	return m
}

func (m *machine) with(env ...string) *machine {
	m.env = append(m.env, env...)
	return m
}

func (m *machine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, m.binary, args...)
	cmd.Dir, cmd.Env = m.dir, m.env
	return cmd
}

type result struct {
	output string
	status int
}

func (m *machine) run(args ...string) result {
	ctx, cancel := context.WithTimeout(m.c.Context(), patience)
	defer cancel()
	cmd := m.command(ctx, args...)
	output, _ := cmd.CombinedOutput() // The status says as much.
	return result{string(output), cmd.ProcessState.ExitCode()}
}

func (m *machine) exits(status int, args ...string) string {
	m.c.Helper()
	got := m.run(args...)
	if got.status != status {
		m.c.Fatalf("%s: millrun %s ended with %d, want %d\n%s", m.name, strings.Join(args, " "), got.status, status, got.output)
	}
	return got.output
}

func (m *machine) ok(args ...string) string {
	m.c.Helper()
	return m.exits(0, args...)
}

// work starts a worker, and returns once the cluster lists it.
func (m *machine) work(flags ...string) *machine {
	c := m.c
	c.Helper()
	log, err := os.Create(filepath.Join(c.logs, m.name+".log"))
	c.must(err)
	defer log.Close()
	worker, ended := m.command(c.Context(), append([]string{"worker"}, flags...)...), make(chan struct{})
	worker.Stdout, worker.Stderr = log, log
	c.must(worker.Start())
	go func() {
		_ = worker.Wait() // Its state has the status.
		close(ended)
	}()
	m.worker, m.ended = worker, ended
	c.Cleanup(func() {
		<-ended
		c.until("the processes of "+m.name+" to end", func() bool { return len(m.processes()) == 0 })
		if log := m.log(); c.Failed() {
			c.Logf("the log of %s, pid %d:\n%s", m.name, worker.Process.Pid, log[max(len(log)-3000, 0):])
		}
	})
	c.until(m.name+" to join", func() bool { return m.listed().State != "" })
	return m
}

func (m *machine) log() string { return m.c.logged(m.name + ".log") }

// listed returns what the cluster says of the worker.
func (m *machine) listed() record.Worker {
	m.c.Helper()
	workers, err := m.c.reader.Workers(m.c.Context())
	m.c.must(err)
	if i := slices.IndexFunc(workers, func(w record.Worker) bool { return w.PID == m.worker.Process.Pid }); i >= 0 {
		return workers[i]
	}
	return record.Worker{}
}

func (m *machine) made(attempt record.Attempt) bool {
	return strings.HasPrefix(attempt.Owner, fmt.Sprintf("pid %d ", m.worker.Process.Pid))
}

func (m *machine) signal(signal syscall.Signal) {
	m.c.Helper()
	m.c.must(m.worker.Process.Signal(signal))
}

func (m *machine) kill() {
	m.c.Helper()
	m.signal(syscall.SIGKILL)
	<-m.ended
}

// drain stops the worker as a deployment would.
func (m *machine) drain() {
	m.c.Helper()
	m.signal(syscall.SIGTERM)
	m.leaves()
}

// leaves waits for the worker to end well, with nothing left behind.
func (m *machine) leaves() {
	m.c.Helper()
	m.c.until(m.name+" to end", func() bool {
		select {
		case <-m.ended:
			return true
		default:
			return false
		}
	})
	if state := m.worker.ProcessState; !state.Success() {
		m.c.Errorf("worker %s ended with %v", m.name, state)
	}
	m.tidy()
}

func (m *machine) tidy() {
	m.c.Helper()
	left := m.processes()
	for _, pattern := range []string{"worktrees/*", "mirrors/*/.git/worktrees/*"} {
		found, err := filepath.Glob(filepath.Join(m.home, pattern))
		m.c.must(err)
		left = append(left, found...)
	}
	if len(left) > 0 {
		m.c.Errorf("%s has left behind %v", m.name, left)
	}
}

// processes lists those that work in the machine's worktrees and mirrors.
func (m *machine) processes() []string {
	all, _ := filepath.Glob("/proc/[0-9]*/cwd") // The pattern is well-formed.
	return slices.DeleteFunc(all, func(link string) bool {
		dir, _ := os.Readlink(link) // It may have ended since.
		return !strings.HasPrefix(dir, m.home+"/")
	})
}
