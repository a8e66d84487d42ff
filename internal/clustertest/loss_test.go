//go:build integration && linux

package clustertest

import (
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/millrun/millrun/record"
)

// halfway is a developer whose first attempt stops in mid-edit.
const halfway = `if first; then echo half >half; hold developer; fi; usual`

func TestLostWriterStartsAgain(t *testing.T) {
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			c := newCluster(t, files{"developer": halfway})
			var lost *machine
			if role == "leader" {
				lost = c.leader("a", "--label=first")
			} else {
				c.leader("idle")
				lost = c.worker("a", "--label=first")
			}
			c.implement("r1", "--label=first")
			c.held("developer")
			c.worker("b", "--label=first")
			lost.kill()
			at := time.Now()
			c.until("its agent to end", func() bool { return len(lost.processes()) == 0 })

			run := c.delivers("r1")
			c.recovered(lost, []string{"r1"}, at)
			c.called("r1", "architect@a", "developer@a", "developer@b", "reviewer@b")
			c.repeatedNothing(run, lost)
			c.noticed(run, "the worker was lost during developer")
			if names := c.remoteGit("ls-tree", "--name-only", run.Branch); strings.Contains(names, "half") {
				t.Errorf("the new attempt's worktree was not fresh:\n%s", names)
			}
			c.until("the worker to be listed as lost", func() bool { return lost.listed().State == "lost" })
			lost.ok("clean")
			lost.tidy()
		})
	}
}

// TestLateWorker freezes a worker while an agent works, while a snapshot is on its
// way, and while a branch is. All three go on after another worker has finished.
func TestLateWorker(t *testing.T) {
	c := newCluster(t, files{"developer": `if first && [ $MILLRUN_RUN = agent ]; then hold agent; fi; usual`})
	c.hook("pre-receive", `case $MACHINE:$(cat) in a:*refs/millrun/snapshot-*) hold snapshot ;; a:*refs/heads/*) hold branch ;; esac`)
	c.leader("idle")
	late, ids := c.worker("a", "--label=x"), []string{"agent", "snapshot", "branch"}
	for _, id := range ids {
		c.implement(id, "--label=x")
		c.held(id)
	}
	late.signal(syscall.SIGSTOP)
	c.release("agent")
	c.worker("b", "--label=x")
	for _, id := range ids {
		c.delivers(id)
	}
	c.user.ok("resume", "branch", "--revise", "More")
	c.delivers("branch")
	const everything = `SELECT r::text FROM runs r UNION ALL SELECT s::text FROM steps s UNION ALL SELECT e::text FROM events e ORDER BY 1`
	refs := func() []string { return strings.Split(c.remoteGit("for-each-ref"), "\n") }
	stored, pushed := c.query(everything), refs()

	c.release("snapshot")
	c.release("branch")
	c.until("the late snapshot to land", func() bool { return len(refs()) > len(pushed) })
	late.signal(syscall.SIGCONT)
	c.until("the late worker to give its runs up", func() bool { return strings.Count(late.log(), "a run cannot be driven") == len(ids) })
	late.drain()

	if !slices.Equal(c.query(everything), stored) {
		t.Error("the late worker changed the store")
	}
	if added := slices.DeleteFunc(refs(), func(ref string) bool { return slices.Contains(pushed, ref) }); len(added) != 1 || !strings.Contains(added[0], "refs/millrun/snapshot-") || len(refs()) != len(pushed)+1 {
		t.Errorf("the late worker pushed %v, want only a new ref of its own", added)
	}
	c.holds(c.delivers("agent"), "work", "agent by b")
	c.holds(c.delivers("snapshot"), "work", "snapshot by b")
	c.holds(c.delivers("branch"), "work", "branch by a\nbranch by b")
}

// cable carries a machine's connections to the database. While it is locked it
// carries nothing, and reports nothing, as a network that has been cut.
type cable struct{ sync.RWMutex }

func (m *machine) plugIn() *cable {
	c := m.c
	address, err := url.Parse(c.database)
	c.must(err)
	// A socket's path must be short.
	dir, err := os.MkdirTemp("/tmp", "millrun-cable-")
	c.must(err)
	const socket = ".s.PGSQL.5432"
	target := filepath.Join(address.Query().Get("host"), socket)
	listener, err := net.Listen("unix", filepath.Join(dir, socket))
	c.must(err)
	c.Cleanup(func() {
		listener.Close()
		os.RemoveAll(dir)
	})
	link := &cable{}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("unix", target); err == nil {
				go link.carry(near, far)
				go link.carry(far, near)
			}
		}
	}()
	address.RawQuery = url.Values{"host": {dir}}.Encode()
	m.with("MILLRUN_DATABASE_URL=" + address.String())
	return link
}

func (link *cable) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		link.RLock()
		_, failure := to.Write(buffer[:n])
		link.RUnlock()
		if err != nil || failure != nil {
			return
		}
	}
}

func TestCutOffWorkerStopsItsAgents(t *testing.T) {
	c := newCluster(t, files{"developer": `[ $MILLRUN_RUN != r1 ] || ! first || hold developer; usual`})
	cut := c.machine("a", "script")
	link := cut.plugIn()
	cut.work()
	c.implement("r1")
	c.held("developer")

	link.Lock()
	at := time.Now()
	c.until("its agent to be stopped", func() bool { return len(cut.processes()) == 0 })
	t.Logf("the agent was stopped after %v", time.Since(at).Round(100*time.Millisecond))
	if leased := c.query(`SELECT run_id FROM leases WHERE expires > now()`); len(leased) != 1 {
		t.Error("the agent outlasted the lease")
	}
	other := c.worker("b")
	c.holds(c.delivers("r1"), "work", "r1 by b")
	other.drain()

	link.Unlock()
	c.implement("r2")
	c.holds(c.delivers("r2"), "work", "r2 by a")
	c.called("r1", "architect@a", "developer@a", "developer@b", "reviewer@b")
	cut.drain()
}

func TestCutOffWorkerCanBeStopped(t *testing.T) {
	c := newCluster(t, files{"developer": halfway})
	cut := c.machine("a", "script")
	link := cut.plugIn()
	cut.work()
	c.implement("r1")
	c.held("developer")
	link.Lock()
	defer link.Unlock()
	at := time.Now()
	cut.drain()
	t.Logf("it ended after %v", time.Since(at).Round(100*time.Millisecond))
}

func TestBriefOutageInterruptsNoAgent(t *testing.T) {
	t.Parallel()
	own := ownServer(t)
	c := newClusterOn(t, own, files{"developer": halfway})
	worker := c.worker("a")
	c.implement("r1")
	c.held("developer")
	own.Stop()
	c.release("developer")
	c.until("the agent to end", func() bool { return len(worker.processes()) == 0 })
	c.must(own.Resume())
	c.repeatedNothing(c.delivers("r1"))
	c.implement("r2")
	c.delivers("r2")
}

func TestLongOutageLosesNoRun(t *testing.T) {
	t.Parallel()
	own := ownServer(t)
	c := newClusterOn(t, own, files{"developer": halfway, "y": `if first; then hold y; fi; usual`})
	worker := c.worker("a")
	c.implement("r1")
	c.goal("g1", []string{"x", `y,"dependencies":["x"]`})
	c.held("developer")
	c.held("y")
	own.Stop()
	c.until("the worker to give its runs up", func() bool { return strings.Count(worker.log(), "a run cannot be driven") >= 3 })
	c.must(own.Resume())
	at := time.Now()

	c.repeatedNothing(c.delivers("r1"), worker)
	t.Logf("the run moved again %v after Postgres was back", c.movedAt("r1", at).Sub(at).Round(100*time.Millisecond))
	c.delivers("g1")
	c.called("r1", "architect", "developer", "developer", "reviewer")
	c.called("g1", "x", "y", "y")
	worker.drain()
}

// TestOutageWhileJoiningAQueue has the database fail just as a worker joins a queue.
func TestOutageWhileJoiningAQueue(t *testing.T) {
	c := newCluster(t, nil)
	worker := c.worker("a")
	c.query(`ALTER TABLE river_queue ADD CONSTRAINT away CHECK (name = 'millrun_sweep')`)
	c.implement("r1")
	c.until("the failure", func() bool { return strings.Contains(worker.log(), "level=ERROR") })
	c.query(`ALTER TABLE river_queue DROP CONSTRAINT away`)
	c.delivers("r1")
}

// TestQueueThatNeverStarted has River join a queue, report nothing, and fetch nothing from it.
func TestQueueThatNeverStarted(t *testing.T) {
	c := newCluster(t, nil)
	c.implement("r1")
	c.query(`INSERT INTO river_queue (name, paused_at, updated_at) SELECT queue, now(), now() - interval '1 hour' FROM routes`)
	c.worker("a")
	// River touches the row as it starts a queue, and next after ten minutes.
	c.until("it to join a second time", func() bool {
		return len(c.query(`SELECT name FROM river_queue, workers
			WHERE paused_at IS NOT NULL AND updated_at > (about->>'startedAt')::timestamptz + interval '5 s'`)) > 0
	})
	c.query(`UPDATE river_queue SET paused_at = NULL`)
	c.delivers("r1")
}

func TestRecoveryNeedsNoLeader(t *testing.T) {
	c := newCluster(t, files{"developer": halfway})
	c.query(`INSERT INTO river_leader (elected_at, expires_at, leader_id) VALUES (now(), now() + interval '1 hour', 'nobody')`)
	lost := c.worker("a")
	c.implement("r1")
	c.held("developer")
	lost.kill()
	c.worker("b")
	c.holds(c.delivers("r1"), "work", "r1 by b")
}

func TestDrainFinishesTheStep(t *testing.T) {
	c := newCluster(t, files{"developer": halfway})
	leaving := c.worker("a")
	c.implement("r1")
	c.held("developer")
	leaving.signal(syscall.SIGTERM)
	c.until("it to drain", func() bool { return leaving.listed().State == "draining" })
	c.implement("r2")
	c.release("developer")
	leaving.leaves()
	if state, status := leaving.listed().State, c.get("r1").Status; state != "" || status != record.Queued {
		t.Errorf("the worker is listed as %q and its run is %s, want neither listed nor running", state, status)
	}

	c.worker("b")
	run := c.delivers("r1")
	c.repeatedNothing(run)
	c.called("r1", "architect@a", "developer@a", "reviewer@b")
	c.holds(run, "work", "r1 by a")
	c.holds(c.delivers("r2"), "work", "r2 by b")
}

func TestShortDrainKeepsTheEdits(t *testing.T) {
	c := newCluster(t, files{"developer": halfway, "task": `if first; then echo half >half; hold task; fi; usual`})
	leaving := c.worker("a", "--drain=200ms")
	c.implement("r1")
	c.goal("g1", []string{"task"})
	c.held("developer")
	c.held("task")
	leaving.drain()

	c.worker("b")
	c.holds(c.delivers("r1"), "half", "half")
	c.holds(c.delivers("g1"), "half", "half")
	c.called("r1", "architect@a", "developer@a", "developer@b", "reviewer@b")
	c.called("g1", "task@a", "task@b")
}

func TestCandidatesChangeHands(t *testing.T) {
	for name, lose := range map[string]func(*machine){"killed": (*machine).kill, "drained": (*machine).drain} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, files{
				"developer": `[ $agent = script ] || ! first || hold developer; echo $agent >work; finished`,
				"reviewer":  `if grep -q neat work; then review 95; else review 85; fi`,
			})
			c.leader("idle")
			lost := c.machine("a", "script", "neat").work("--drain=200ms")
			c.implement("r1", "--candidates=script,neat")
			c.held("developer")
			c.until("the quick candidate", func() bool { return len(c.get("r1").Rivals) == 1 })
			lose(lost)
			// A candidate's lease, taken since the last renewal, may outlast its parent's.
			c.query(`UPDATE leases SET expires = expires + interval '5 s' WHERE run_id = 'r1.2'`)

			next := c.machine("b", "script", "neat").work()
			c.holds(c.delivers("r1"), "work", "neat")
			c.called("r1", "architect@a")
			c.called("r1.1", "developer@a", "reviewer@a")
			c.called("r1.2", "developer@a", "developer@b", "reviewer@b")
			c.says("the loser's diff", c.user.ok("diff", "r1.1"), "+script")
			next.drain()
		})
	}
}
