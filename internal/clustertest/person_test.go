//go:build integration && linux

package clustertest

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/record"
)

// TestDecisionsCrossMachines has each of a person's decisions carried out by another worker.
func TestDecisionsCrossMachines(t *testing.T) {
	c := newCluster(t, files{"developer": `if first; then echo half >half; echo '{"status":"blocked","summary":"Unsure.","question":"Which way?"}'; else usual; fi`})
	worker := c.worker("a")
	next := func(name string, decision ...string) {
		t.Helper()
		worker.drain()
		c.user.ok(decision...)
		worker = c.worker(name)
	}
	c.implement("r1", "--approve-before=plan,archive")
	c.waitsFor("r1", record.NeedApproval)
	next("b", "resume", "r1", "--approve=plan")
	c.waitsFor("r1", record.NeedAnswer)
	c.says("the diff so far", c.user.ok("diff", "r1"), "+half")
	c.user.ok("steer", "r1", "Keep it brief")
	next("c", "resume", "r1", "--answer=Leftwards")
	c.waitsFor("r1", record.NeedApproval)
	c.says("the prompt", c.logged("r1.developer.2"), "Leftwards")
	c.says("the prompt", c.logged("r1.developer.2"), "Keep it brief")
	next("d", "resume", "r1", "--approve=archive")
	earlier := c.delivers("r1")

	// A revision needs only the branch.
	c.user.ok("clean")
	next("e", "resume", "r1", "--revise=One more line")
	c.waitsFor("r1", record.NeedApproval)
	next("f", "resume", "r1", "--approve=archive")
	run := c.delivers("r1")
	c.called("r1", "architect@a", "developer@b", "developer@c", "reviewer@c", "developer@e", "reviewer@e")
	c.holds(run, "half", "half")
	c.holds(run, "work", "r1 by c\nr1 by e")
	if parent := c.remoteGit("rev-parse", run.Branch+"^"); parent != earlier.Commit || len(c.refs("refs/heads/millrun")) != 1 {
		t.Errorf("the revision is on %s after %s, want on %s after %s", run.Branch, parent, earlier.Branch, earlier.Commit)
	}
}

// TestSignalsCrossMachines logs how long they take, the command's own start included.
func TestSignalsCrossMachines(t *testing.T) {
	c := newCluster(t, files{"developer": `if first; then echo half >half; echo ready; hold speak; printf 'spoken\n'; hold end; fi; usual`})
	worker := c.worker("a")
	c.implement("r1")
	follower := c.user.command(t.Context(), "replay", "r1", "--follow", "--stream=jsonl")
	out, err := follower.StdoutPipe()
	c.must(err)
	c.must(follower.Start())
	lines := bufio.NewScanner(out)
	crosses := func(what string, act func(), text string) {
		t.Helper()
		began := time.Now()
		act()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				t.Logf("%s took %v", what, time.Since(began).Round(time.Millisecond))
				return
			}
		}
		t.Fatalf("the events ended without %s", what)
	}
	c.held("speak")
	crosses("an agent's words", func() { c.release("speak") }, "spoken")
	crosses("a steer", func() { c.user.ok("steer", "r1", "Go left") }, "steered: Go left")
	crosses("a cancel", func() { c.user.ok("cancel", "r1") }, `"canceled"`)
	_ = follower.Wait() // Its status is not the point.
	worker.tidy()

	worker.drain()
	c.worker("b")
	c.user.ok("resume", "r1")
	c.holds(c.delivers("r1"), "half", "half")
	c.says("the prompt", c.logged("r1.developer.2"), "Go left")
}

func TestSignalsToQueuedRuns(t *testing.T) {
	c := newCluster(t, nil)
	for _, id := range []string{"cancelled", "paused", "steered"} {
		c.implement(id)
	}
	c.user.ok("cancel", "cancelled")
	c.user.ok("pause", "paused")
	c.user.ok("steer", "steered", "Go left")
	c.worker("a", "--concurrency=1")
	c.repeatedNothing(c.delivers("steered"))
	c.says("the prompt", c.logged("steered.developer.1"), "Go left")
	c.stops("cancelled", record.Cancelled)
	c.waitsFor("paused", record.NeedOperator)
	c.called("cancelled")
	c.called("paused")
	c.user.ok("resume", "paused")
	c.delivers("paused")
}

// TestSteerDuringThePush leaves a commit on the branch that the record does not know to be there.
func TestSteerDuringThePush(t *testing.T) {
	c := newCluster(t, nil)
	c.hook("post-receive", `[ $MACHINE != a ] || ! grep -q refs/heads/ || hold push`)
	leaving := c.worker("a", "--drain=0s")
	c.implement("r1")
	c.held("push")
	c.user.ok("steer", "r1", "One more line")
	leaving.drain()
	c.release("push")
	c.worker("b")
	c.holds(c.delivers("r1"), "work", "r1 by a\nr1 by b")
	if branches := c.refs("refs/heads/millrun"); len(branches) != 1 {
		t.Errorf("the run has the branches %v", branches)
	}
}
