//go:build integration && linux

package clustertest

import (
	"flag"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/pgtest"
	"github.com/millrun/millrun/record"
)

var chaosRuns = flag.Int("runs", 300, "how many runs TestChaos queues")

// recoveryLimit is how soon a lost worker's runs must be moving again. Leases
// and elections decide that, rather than the machine's speed.
const recoveryLimit = 30 * time.Second

// TestChaos has three workers finish a long queue while River's leader is
// killed, another is frozen past its lease, and Postgres crashes.
func TestChaos(t *testing.T) {
	t.Parallel()
	own := ownServer(t)
	c := newClusterOn(t, own, files{
		// Tens of runs want each branch name.
		"architect": `plan "change-${MILLRUN_RUN##r??}"`,
		// However fast the machine, the queue must outlast the leases.
		"reviewer": `[ -e "$LOG/doom-frozen" ] && [ ! -e "$LOG/released-frozen" ] && sleep 0.5; usual`,
		// One agent on a doomed machine stays in mid-edit. The rest are caught anywhere.
		"developer": `[ -e "$LOG/doom-$MACHINE" ] && mkdir "$LOG/once-$MACHINE" 2>/dev/null && echo half >half && hold "$MACHINE"; usual`,
	})
	ids := make([]string, *chaosRuns)
	for i := range ids {
		ids[i] = fmt.Sprintf("r%03d", i)
		c.implement(ids[i])
	}
	finished := func(count int) {
		t.Helper()
		for done := 0; done < count; done += 10 { // Each stretch has its own deadline.
			c.until("more runs to end", func() bool {
				return len(c.query(`SELECT id FROM runs WHERE stopped IS NOT NULL`)) >= min(done+10, count)
			})
		}
	}

	began := time.Now()
	killed := c.leader("killed")
	frozen, steady := c.worker("frozen"), c.worker("steady")
	finished(len(ids) / 10)
	gittest.Write(t, c.logs, files{"doom-killed": "", "doom-frozen": ""})
	c.held("killed")
	c.held("frozen")
	killed.kill()
	frozen.signal(syscall.SIGSTOP)
	lostAt := time.Now()
	for _, lost := range []*machine{killed, frozen} {
		defer c.recovered(lost, lost.listed().Runs, lostAt)
	}
	for _, id := range slices.Concat(killed.listed().Runs, frozen.listed().Runs) {
		c.until("run "+id+" to move", func() bool { return !c.movedAt(id, lostAt).IsZero() })
	}
	frozen.signal(syscall.SIGCONT)
	c.release("frozen")

	c.until("the thawed worker to take a run", func() bool { return len(frozen.listed().Runs) > 0 })
	left := len(c.query(`SELECT id FROM runs WHERE stopped IS NULL`))
	crashedAt := time.Now()
	own.Stop()
	c.must(own.Resume())
	t.Logf("Postgres was away for %v, with %d runs to go", time.Since(crashedAt).Round(time.Millisecond), left)
	if left == 0 {
		t.Error("the queue was empty before Postgres crashed")
	}
	finished(len(ids))
	t.Logf("%d runs took %v", len(ids), time.Since(began).Round(time.Second))

	frozen.drain()
	steady.drain()
	branches := []string{"refs/heads/main"}
	for _, id := range ids {
		run := c.delivers(id)
		branches = append(branches, "refs/heads/"+run.Branch)
		c.repeatedNothing(run, killed, frozen)
		developers := slices.DeleteFunc(c.calls(id), func(one call) bool { return one.step != "developer" })
		c.holds(run, "work", id+" by "+developers[len(developers)-1].machine)
	}
	if got := c.refs("refs/heads"); !slices.Equal(got, slices.Sorted(slices.Values(branches))) {
		t.Errorf("the remote has the branches %v, want one for each run: %v", got, branches)
	}
	if half := c.remoteGit("log", "--branches", "--oneline", "--", "half"); half != "" {
		t.Errorf("a lost writer's edits were delivered:\n%s", half)
	}
	killed.ok("clean")
	killed.tidy()
}

// ownServer starts a Postgres for a test that crashes it.
func ownServer(t *testing.T) *pgtest.Server {
	t.Helper()
	own, err := pgtest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Close)
	return own
}

// leader starts a cluster's first worker, and returns once River has elected it.
func (c *cluster) leader(name string, flags ...string) *machine {
	c.Helper()
	m := c.worker(name, flags...)
	c.until("an election", func() bool { return len(c.query(`SELECT leader_id FROM river_leader`)) > 0 })
	return m
}

// movedAt returns when a run first began an attempt after a moment, if it has. For
// one that had ended by then, and was about to be let go, it is that moment.
func (c *cluster) movedAt(id string, after time.Time) (first time.Time) {
	c.Helper()
	run := c.get(id)
	for _, step := range run.Steps {
		for _, attempt := range step.Attempts {
			if attempt.StartedAt.After(after) && (first.IsZero() || attempt.StartedAt.Before(first)) {
				first = attempt.StartedAt
			}
		}
	}
	if first.IsZero() && run.Status == record.Succeeded {
		return after
	}
	return first
}

// recovered checks how soon the runs of a lost worker moved again.
func (c *cluster) recovered(lost *machine, ids []string, at time.Time) {
	c.Helper()
	if len(ids) == 0 {
		c.Errorf("worker %s held no run", lost.name)
	}
	for _, id := range ids {
		took := c.movedAt(id, at).Sub(at)
		if c.Logf("run %s of worker %s moved again after %v", id, lost.name, took.Round(100*time.Millisecond)); took < 0 || took > recoveryLimit {
			c.Errorf("that is not within %v", recoveryLimit)
		}
	}
}

// repeatedNothing checks that only a lost worker's unfinished attempts were made
// again, and that every call which an agent logged is one attempt on the record.
func (c *cluster) repeatedNothing(run *record.Run, lost ...*machine) {
	c.Helper()
	for _, step := range []string{"architect", "developer", "verify", "reviewer", "archive", "push"} {
		made := attempts(run, step)
		if len(made) == 0 || made[len(made)-1].Status != record.StepSucceeded {
			c.Fatalf("run %s: %s has the attempts %+v", run.ID, step, made)
		}
		for _, earlier := range made[:len(made)-1] {
			if earlier.Status != record.StepInterrupted || !slices.ContainsFunc(lost, func(m *machine) bool { return m.made(earlier) }) {
				c.Errorf("run %s: %s was repeated after %+v", run.ID, step, earlier)
			}
		}
	}
	launches := map[call]int{}
	for _, one := range c.calls(run.ID) {
		launches[call{step: one.step, attempt: one.attempt}]++
	}
	for one, count := range launches {
		if made := attempts(run, one.step); count != 1 || one.attempt > len(made) || len(made[one.attempt-1].Invocations) != 1 {
			c.Errorf("run %s: %s's attempt %d was launched %d times; the record has %+v", run.ID, one.step, one.attempt, count, made)
		}
	}
}
