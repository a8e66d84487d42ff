//go:build integration && linux

package clustertest

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

func TestGoalSpreadsAcrossWorkers(t *testing.T) {
	c := newCluster(t, files{
		"planner": `echo '{"name":"spread","tasks":[{"id":"x","title":"X","objective":"x"},{"id":"y","title":"Y","objective":"y"},` +
			`{"id":"z","title":"Z","objective":"z","dependencies":["x","y"],"validationCommands":["test -e x.txt -a -e y.txt"]}]}'`,
		"x": `hold x; echo x >>list; usual`,
		"y": `hold y; echo y >>list; usual`,
		// The two edits of list conflict, and are settled before z starts.
		"z": `if grep -q '<<<' list; then printf 'x\ny\n' >list; echo settled; else usual; fi`,
	})
	a, b := c.worker("a", "--concurrency=1"), c.worker("b", "--concurrency=1")
	c.user.ok("goal", "--queue", "--id", "g1", "Spread out")
	if x, y := c.held("x"), c.held("y"); x == y {
		t.Errorf("both tasks are on %s", x)
	}
	c.release("x")
	c.release("y")
	run := c.delivers("g1")
	c.holds(run, "list", "x\ny")
	c.called("g1", "planner", "x", "y", "z", "z")
	c.says("the prompt of z", c.logged("g1.z.1"), "made x")
	c.says("the diff of x", c.user.ok("diff", "g1/x"), "x.txt")
	a.drain()
	b.drain()

	c.user.ok("clean")
	if left := append(c.refs("refs/millrun"), strings.Fields(c.git("for-each-ref", "refs/millrun"))...); len(left) > 0 {
		t.Errorf("clean has left %v", left)
	}
}

func TestGoalOnOneNarrowWorker(t *testing.T) {
	c := newCluster(t, files{
		"x":         `echo x >>list; usual`,
		"y":         `echo y >>list; usual`,
		"developer": `printf 'x\ny\n' >list; echo settled`,
		"flaky":     `if first; then echo half >half; exit 1; fi; usual`,
	})
	worker := c.worker("a", "--concurrency=1")
	ids := []string{"g1", "g2"}
	for _, id := range ids {
		c.goal(id, []string{"x", "y", `flaky,"dependencies":["x"],"retryPolicy":{"maxAttempts":2}`})
	}
	for _, id := range ids {
		run := c.delivers(id)
		c.called(id, "x", "y", "flaky", "flaky", "developer")
		c.holds(run, "list", "x\ny")
		c.holds(run, "half", "half")
	}
	worker.drain()
}

func TestFailedGoalResumes(t *testing.T) {
	c := newCluster(t, files{"y": `! first && usual`})
	first := c.worker("a")
	c.goal("g1", []string{"x", "y", `z,"dependencies":["y"]`})
	c.says("the error", c.stops("g1", record.Failed).Error.Message, "task y failed")
	first.drain()
	c.says("clean", c.user.ok("clean"), "its edits are on no branch")

	c.worker("b")
	c.user.ok("resume", "g1")
	c.holds(c.delivers("g1"), "x.txt", "a")
	c.user.ok("resume", "g1", "--invalidate", "x")
	c.holds(c.delivers("g1"), "x.txt", "b")
	c.called("g1", "x@a", "y@a", "y@b", "z@b", "x@b")
}

func TestTaskWaitsForItsAgent(t *testing.T) {
	c := newCluster(t, nil)
	c.worker("a", "--concurrency=1")
	c.goal("g1", []string{"x", `y,"agentId":"rare","dependencies":["x"]`})
	c.until("the second task", func() bool { return len(attempts(c.get("g1"), "y")) > 0 })
	// A goal that only waits keeps nothing else waiting.
	c.implement("r1")
	c.delivers("r1")
	c.says("the status", c.user.ok("status", "g1"), "no worker can take task y: it needs agents [rare]")
	if listed := c.user.ok("list"); strings.Contains(listed, "g1.") || !strings.Contains(listed, "g1") {
		t.Errorf("the list should have the goal, and not its tasks:\n%s", listed)
	}

	c.machine("b", "rare").work()
	c.delivers("g1")
	c.called("g1", "x@a", "y@b")
}

func TestGoalOutlivesItsWorker(t *testing.T) {
	c := newCluster(t, files{"x": `hold x; usual`, "y": `hold y; usual`})
	tasks := c.machine("tasks", "rare").work()
	lost := c.worker("a")
	c.goal("g1", []string{"w", `x,"agentId":"rare","dependencies":["w"]`, `y,"agentId":"rare"`, `z,"dependencies":["x","y"]`})
	c.held("x")
	c.held("y")
	lost.kill()
	at := time.Now()
	// One task ends while the goal has no worker, and the other after.
	c.release("x")
	c.worker("b")
	c.until("the goal to find its task", func() bool { return len(attempts(c.get("g1"), "y")) > 1 })
	c.recovered(lost, []string{"g1"}, at)
	c.release("y")
	c.holds(c.delivers("g1"), "w.txt", "a")
	c.called("g1", "w@a", "x@tasks", "y@tasks", "z@b")
	tasks.drain()
}

func TestTaskOutlivesItsWorker(t *testing.T) {
	c := newCluster(t, files{"x": `if first; then hold x; fi; usual`})
	c.leader("goal")
	lost := c.machine("a", "rare").work()
	c.goal("g1", []string{`x,"agentId":"rare"`})
	c.held("x")
	lost.kill()
	c.machine("b", "rare").work()
	run := c.delivers("g1")
	c.called("g1", "x@a", "x@b")
	c.noticed(run, "the worker was lost during x")
}

func TestSteerReachesAGoal(t *testing.T) {
	c := newCluster(t, files{"x": `hold $MILLRUN_RUN; usual`, "developer": `echo steered >work; echo done`})
	c.worker("a")
	c.goal("more", []string{"x", `y,"dependencies":["x"]`})
	c.goal("last", []string{"x"})
	for _, id := range []string{"more", "last"} {
		c.held(id)
		c.user.ok("steer", id, "Go left")
		c.release(id)
		c.delivers(id)
	}
	c.called("more", "x", "y")
	c.says("the next task's prompt", c.logged("more.y.1"), "Go left")
	c.says("the prompt of a turn after the last task", c.logged("last.developer.1"), "Go left")
}

func TestCancelReachesTasks(t *testing.T) {
	c := newCluster(t, files{"x": `if first; then echo half >half; hold x; fi; usual`})
	owner, tasks := c.worker("a"), c.machine("tasks", "rare").work()
	for _, id := range []string{"owned", "ownerless"} {
		c.goal(id, []string{`x,"agentId":"rare"`})
		c.until("the task", func() bool { return len(c.calls(id)) == 1 && strings.Contains(c.logged("held-x"), "tasks") })
		if id == "ownerless" {
			owner.drain()
		}
		c.user.ok("cancel", id)
		c.stops(id, record.Cancelled)
		if left := c.query(`SELECT id FROM runs WHERE stopped IS NULL`); len(left) > 0 {
			t.Errorf("%v go on after the cancel of %s", left, id)
		}
		c.forget("held-x")
	}
	c.worker("b")
	for _, id := range []string{"owned", "ownerless"} {
		c.user.ok("resume", id)
		c.holds(c.delivers(id), "half", "half")
	}
	tasks.drain()
}

// model starts a scripted one, and returns the configuration of the agent "loop" that calls it.
func (c *cluster) model(script func(mt.ModelRequest) mt.Reply) (*mt.Model, string) {
	c.Helper()
	model, err := mt.NewModel(script)
	c.must(err)
	c.Cleanup(model.Close)
	return model, fmt.Sprintf("[agents.loop]\nkind = 'openai'\nbase_url = '%s/v1'\nmodel = 'm'\n", model.URL())
}

func doTask(request mt.ModelRequest) mt.Reply {
	if request.Turn == 0 {
		return mt.Shell(`echo "$MACHINE" >"$MILLRUN_TASK.txt"`)
	}
	return mt.Say("Done.")
}

func TestQuotaFallsBack(t *testing.T) {
	c := newCluster(t, nil)
	model, loop := c.model(mt.Script(mt.Quota(time.Now().Add(time.Hour))))
	c.commit(files{"millrun.toml": "agent = 'script'\nchecks = ['sh check.sh']\n[roles.developer]\nagent = 'loop'\nfallback = ['script']\n"})
	c.git("push", "--quiet", "origin", "main")
	c.machine("a", "script").configure(loop).work()
	c.goal("g1", []string{"x"})
	c.implement("r1")
	for _, id := range []string{"g1", "r1"} {
		c.noticed(c.delivers(id), "loop is out of quota: script takes over")
	}
	if asked := len(model.Requests()); asked != 2 {
		t.Errorf("the spent model was asked %d times, want once for each run", asked)
	}
}

func TestQuotaWakes(t *testing.T) {
	c := newCluster(t, nil)
	reset := sync.OnceValue(func() time.Time { return time.Now().Add(8 * time.Second).Truncate(time.Second) })
	model, loop := c.model(func(request mt.ModelRequest) mt.Reply {
		if time.Now().Before(reset()) {
			return mt.Quota(reset())
		}
		return doTask(request)
	})
	first := c.machine("a").configure(loop).work()
	c.goal("g1", []string{"x"}, "--agent=loop")
	c.waitsFor("g1", record.NeedQuota)
	first.drain()
	c.machine("b").configure(loop).work()
	c.until("the quota to reset", func() bool { return c.get("g1").Status == record.Succeeded })
	c.holds(c.delivers("g1"), "x.txt", "b")
	if asked := len(model.Requests()); asked != 3 {
		t.Errorf("the model was asked %d times, want once before the reset and twice after", asked)
	}
}

func TestBudgetHoldsAcrossWorkers(t *testing.T) {
	c := newCluster(t, nil)
	model, loop := c.model(doTask)
	for _, name := range []string{"a", "b", "c"} {
		c.machine(name).configure(loop).work("--concurrency=2")
	}
	const turns = 7 // The tasks need twelve.
	c.goal("g1", []string{"u", "v", "w", "x", "y", "z"}, "--agent=loop", "--concurrency=6", fmt.Sprint("--max-turns=", turns))
	run := c.waitsFor("g1", record.NeedBudget)
	if asked := len(model.Requests()); asked > turns || run.Turns != asked {
		t.Errorf("the model was asked %d times and the record says %d, with a budget of %d", asked, run.Turns, turns)
	}
	c.user.ok("resume", "g1", "--max-turns=100")
	run = c.delivers("g1")
	if asked := len(model.Requests()); run.Turns != asked || run.Usage.Known().Tokens() != int64(asked)*1120 {
		t.Errorf("the model was asked %d times, and the record has %d turns and %d tokens", asked, run.Turns, run.Usage.Known().Tokens())
	}
}
