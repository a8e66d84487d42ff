//go:build integration && linux

package clustertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/pgtest"
	"github.com/millrun/millrun/postgres"
	"github.com/millrun/millrun/record"
)

// patience is far longer than anything should take: it only ends a test that is stuck.
const patience = 2 * time.Minute

// cluster is one database, one remote, and the machines that share them.
type cluster struct {
	*testing.T

	database     string
	repo, remote string
	// logs is where the agents write, and scripts what they do.
	logs, scripts string
	// user has the checkout. It has no agent, and works no queue.
	user *machine
	// reader only looks at the store.
	reader *millrun.Runtime
	pool   *pgxpool.Pool
}

// files maps names to contents.
type files = map[string]string

// newCluster takes the agents' scripts, by role or task: see testdata/agent.sh.
func newCluster(t *testing.T, scripts files) *cluster {
	t.Helper()
	t.Parallel()
	return newClusterOn(t, server, scripts)
}

func newClusterOn(t *testing.T, server *pgtest.Server, scripts files) *cluster {
	t.Helper()
	c := &cluster{T: t, remote: filepath.Join(t.TempDir(), "remote.git"), logs: t.TempDir(), scripts: t.TempDir()}
	var err error
	c.database, err = server.NewDatabase()
	c.must(err)
	config, err := pgxpool.ParseConfig(c.database)
	c.must(err)
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true } // The server may have crashed.
	c.pool, err = pgxpool.NewWithConfig(t.Context(), config)
	c.must(err)
	t.Cleanup(c.pool.Close)
	gittest.Write(t, c.scripts, scripts)
	c.repo = gittest.New(t, files{"millrun.toml": "agent = 'script'\nchecks = ['sh check.sh']\n", "check.sh": "test ! -e broken\n", "list": ""})
	c.git("clone", "--quiet", "--bare", "--template=", "--config=receive.autogc=false", c.repo, c.remote)
	c.git("remote", "add", "origin", c.remote)
	c.user = c.machine("user")
	c.user.dir = c.repo

	db, err := postgres.Open(t.Context(), c.database)
	c.must(err)
	t.Cleanup(db.Close)
	c.reader, err = millrun.Open(t.Context(), &millrun.Options{Database: db, Home: t.TempDir(), Env: gittest.Env(t)})
	c.must(err)
	t.Cleanup(func() { c.reader.Close() })
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) git(args ...string) string {
	c.Helper()
	return gittest.Git(c.T, c.repo, args...)
}

func (c *cluster) remoteGit(args ...string) string {
	c.Helper()
	return gittest.Git(c.T, c.remote, args...)
}

// commit adds a commit to the user's branch.
func (c *cluster) commit(changes files) {
	c.Helper()
	gittest.Write(c.T, c.repo, changes)
	c.git("add", "--all")
	c.git("commit", "--quiet", "--message=More")
}

// refs lists the remote's refs under a prefix.
func (c *cluster) refs(prefix string) []string {
	c.Helper()
	return strings.Fields(c.remoteGit("for-each-ref", "--format=%(refname)", prefix))
}

// hook gives the remote one. It sees the environment of the machine that pushes, and may hold as an agent does.
func (c *cluster) hook(name, script string) {
	const hold = `hold() { echo "$MACHINE" >"$LOG/held-$1"; until [ -e "$LOG/released-$1" ] || [ ! -e "$LOG" ]; do sleep 0.1; done; }`
	gittest.Write(c.T, c.remote, files{"hooks/" + name: "#!/bin/sh\n" + hold + "\n" + script + "\n"})
}

// query returns the one column of a statement's rows.
func (c *cluster) query(statement string) []string {
	c.Helper()
	rows, _ := c.pool.Query(c.Context(), statement)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	c.must(err)
	return values
}

func (c *cluster) until(what string, done func() bool) {
	c.Helper()
	for began := time.Now(); !done(); time.Sleep(min(20*time.Millisecond+time.Since(began)/10, 250*time.Millisecond)) {
		if time.Since(began) > patience {
			c.Fatalf("still waiting for %s after %v", what, patience)
		}
	}
}

// implement queues a ticket.
func (c *cluster) implement(id string, flags ...string) {
	c.Helper()
	c.user.ok(append([]string{"implement", "--queue", "--id", id, "Add a file"}, flags...)...)
}

// goal queues a graph whose tasks are each an id and, after a comma, more of its JSON.
func (c *cluster) goal(id string, tasks []string, flags ...string) {
	c.Helper()
	var objects []string
	for _, task := range tasks {
		name, _, _ := strings.Cut(task, ",")
		objects = append(objects, fmt.Sprintf(`{"id":%q,"title":"Do it","objective":"Do it."%s}`, name, task[len(name):]))
	}
	dir := c.TempDir()
	gittest.Write(c.T, dir, files{"plan.json": fmt.Sprintf(`{"name":%q,"tasks":[%s]}`, id, strings.Join(objects, ","))})
	c.user.ok(append([]string{"goal", "--queue", "--id", id, "--plan", filepath.Join(dir, "plan.json")}, flags...)...)
}

func (c *cluster) get(id string) *record.Run {
	c.Helper()
	run, err := c.reader.Get(c.Context(), id)
	c.must(err)
	return run
}

// stops waits for a run to end or wait, with the status that is wanted.
func (c *cluster) stops(id string, want record.Status) (run *record.Run) {
	c.Helper()
	c.until("run "+id+" to stop", func() bool {
		run = c.get(id)
		return run.Status != record.Queued && run.Status != record.Running
	})
	if run.Status != want {
		c.Fatalf("run %s is %s, want %s\n%s", id, run.Status, want, c.user.run("status", id).output)
	}
	return run
}

// waitsFor is stops for a run that must then need something.
func (c *cluster) waitsFor(id string, need record.Need) *record.Run {
	c.Helper()
	run := c.stops(id, record.Waiting)
	if run.Waiting.For != need {
		c.Fatalf("run %s waits for %+v, want %s", id, run.Waiting, need)
	}
	return run
}

// delivers waits for a run to put its verified tree on a branch of the remote.
func (c *cluster) delivers(id string) *record.Run {
	c.Helper()
	run := c.stops(id, record.Succeeded)
	if got, want := c.remoteGit("log", "-1", "--format=%H %T", run.Branch), run.Commit+" "+run.Tree; got != want || !run.Verified || run.Receipt.Tree != run.Tree {
		c.Errorf("run %s: %s holds %s, want %s; verified %v, receipt %+v", id, run.Branch, got, want, run.Verified, run.Receipt)
	}
	var sequence int64
	var last record.Event
	for event, err := range c.reader.Events(c.Context(), id, nil) {
		c.must(err)
		if sequence++; event.Sequence != sequence {
			c.Fatalf("run %s: event %d is numbered %d", id, sequence, event.Sequence)
		}
		last = event
	}
	if last.Terminal == nil || last.Terminal.Result != "success" {
		c.Errorf("run %s: its log ends with %+v", id, last.Event)
	}
	return run
}

// holds checks a file on a run's branch.
func (c *cluster) holds(run *record.Run, path, want string) {
	c.Helper()
	if got := c.remoteGit("show", run.Branch+":"+path); got != want {
		c.Errorf("%s:%s = %q, want %q", run.Branch, path, got, want)
	}
}

func (c *cluster) says(what, got, want string) {
	c.Helper()
	if !strings.Contains(got, want) {
		c.Errorf("%s lacks %q:\n%s", what, want, got)
	}
}

func (c *cluster) noticed(run *record.Run, want string) {
	c.Helper()
	c.says("the notices of "+run.ID, strings.Join(run.Notices, "\n"), want)
}

func (c *cluster) logged(name string) string {
	content, _ := os.ReadFile(filepath.Join(c.logs, name)) // It may not have been written yet.
	return string(content)
}

// held waits for an agent to reach a hold, and returns its machine's name.
func (c *cluster) held(name string) (machine string) {
	c.Helper()
	c.until("an agent to reach "+name, func() bool {
		machine = strings.TrimSpace(c.logged("held-" + name))
		return machine != ""
	})
	return machine
}

func (c *cluster) release(name string) { gittest.Write(c.T, c.logs, files{"released-" + name: ""}) }

// call is one launch of an agent, as the agent itself has logged it.
type call struct {
	run, step      string
	attempt        int
	machine, agent string
}

func (c *cluster) calls(run string) (calls []call) {
	c.Helper()
	for line := range strings.Lines(c.logged("calls")) {
		if !strings.HasPrefix(line, run+" ") {
			continue
		}
		var one call
		_, err := fmt.Sscan(line, &one.run, &one.step, &one.attempt, &one.machine, &one.agent)
		c.must(err)
		calls = append(calls, one)
	}
	return calls
}

// called checks all of a run's calls, in any order. Each is STEP@MACHINE, or STEP for any machine.
func (c *cluster) called(run string, want ...string) {
	c.Helper()
	var got []string
	for _, one := range c.calls(run) {
		name := one.step + "@" + one.machine
		if !slices.Contains(want, name) && slices.Contains(want, one.step) {
			name = one.step
		}
		got = append(got, name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		c.Errorf("the agents of run %s were called for %v, want %v", run, got, want)
	}
}

func attempts(run *record.Run, step string) []record.Attempt {
	if i := slices.IndexFunc(run.Steps, func(s record.Step) bool { return s.ID == step }); i >= 0 {
		return run.Steps[i].Attempts
	}
	return nil
}

// forget removes what an agent has logged, so that the next can be waited for.
func (c *cluster) forget(name string) { c.must(os.Remove(filepath.Join(c.logs, name))) }
