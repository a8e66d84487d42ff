//go:build unix

package mcpserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/forge/forgetest"
	"github.com/millrun/millrun/internal/gittest"
)

func TestServer(t *testing.T) {
	binary := build(t)
	for name, story := range map[string]func(*stage){
		"a question, then a verified branch": question,
		"a goal":                             goal,
		"gates are the user's":               gates,
		"findings are the user's":            findings,
		"delivery":                           delivery,
		"no argument widens a run":           arguments,
		"runs that reach further":            reach,
		"no recursion":                       recursion,
		"steer, cancel and resume":           control,
		"the client hangs up":                func(s *stage) { handOver(s, func(c *client) error { return c.stdin.Close() }) },
		"the client sends SIGTERM":           func(s *stage) { handOver(s, func(c *client) error { return c.server.Process.Signal(syscall.SIGTERM) }) },
		"the client sends SIGKILL":           killed,
		"edits are discarded after a kill":   discarded,
		"pull requests":                      pullRequests,
		"another repository's queue":         ownQueue,
		"a hosted run":                       hosted,
		"pages":                              pages,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(newStage(t, binary, gittest.Env(t)))
		})
	}
}

func question(s *stage) {
	c := s.connect()
	c.offers("answer cancel goal implement list read resume steer watch")
	id := c.call("implement", `{"ticket":"Add sub. ASK"}`).Run
	asked := c.watch(id, "waiting")
	if asked.Waiting.For != "answer" || !strings.Contains(asked.Waiting.Message, "Which name?") || strings.Contains(asked.Next, "Ignore") {
		s.Fatalf("got %+v, want the question, and none of it in next", asked)
	}
	if got := c.refused("answer_required", "resume", `{"run":%q}`, id); got.Error.Hint == "" {
		s.Error("the error has no hint")
	}
	c.refused("INPUT_INVALID", "answer", `{"run":%q,"waitId":"stale","answer":"Call it sub"}`, id)
	c.call("answer", `{"run":%q,"waitId":%q,"answer":"Call it sub"}`, id, asked.Waiting.ID)
	done := c.watch(id, "succeeded")
	if !done.Verified || done.Branch != "millrun/add-sub" || done.CostUSD != nil || !slices.Equal(done.Checks, []string{"passed: sh check.sh"}) {
		s.Fatalf("got %+v, want a verified branch of unknown cost", done)
	}
	s.user("verify", done.Branch, "--rerun")
	for part, want := range map[string]string{
		"run": "answer: Call it sub", "plan": "task 1: Add sub", "diff": "+sub() {", "checks": "passed: sh check.sh",
		"review": "approve, score 91", "log": "developer: started, attempt 2",
	} {
		c.reads(id, part, want)
	}
	c.call("resume", `{"run":%q,"feedback":"Add NOTES"}`, id)
	c.watch(id, "succeeded")
	gittest.Git(s, s.repo, "cat-file", "-e", done.Branch+":notes.txt")
}

func goal(s *stage) {
	c := s.connect()
	c.call("goal", `{"id":"g1","objective":"Subtract"}`)
	done := c.watch("g1", "succeeded")
	s.user("verify", done.Branch)
	c.reads("g1", "plan", "task T1: Sub")
}

func gates(s *stage) {
	s.configure(checks + "[gates]\napprove_before = ['plan']\n")
	c := s.connect()
	c.call("implement", `{"id":"r1","ticket":"Add sub"}`)
	gate := c.watch("r1", "waiting").Waiting
	if _, err := c.session.CallTool(s.Context(), params("approve", `{"run":"r1","waitId":%q}`, gate.ID)); err == nil {
		s.Error("approve can be called without --allow")
	}
	c.refused("INPUT_INVALID", "answer", `{"run":"r1","waitId":%q,"answer":"Approved"}`, gate.ID)
	c.call("cancel", `{"run":"r1"}`)
	for _, arguments := range []string{`{"run":"r1"}`, `{"run":"r1","recover":"keep"}`, `{"run":"r1","feedback":"Think again"}`} {
		c.call("resume", "%s", arguments)
		if gate = c.watch("r1", "waiting").Waiting; gate.For != "approval" {
			s.Fatalf("after resume %s the run waits for %+v, want approval", arguments, gate)
		}
	}
	c.reads("r1", "run", "rejection: Think again")

	trusted := s.connect("--allow", "approve")
	trusted.offers("answer approve cancel goal implement list read resume steer watch")
	trusted.refused("INPUT_INVALID", "approve", `{"run":"r1","waitId":""}`)
	trusted.call("approve", `{"run":"r1","waitId":%q}`, gate.ID)
	trusted.watch("r1", "succeeded")
}

func findings(s *stage) {
	c := s.connect("--allow", "approve")
	c.call("implement", `{"id":"r1","ticket":"Add sub. CHEAT"}`)
	held := c.watch("r1", "waiting")
	if len(held.Findings) != 1 {
		s.Fatalf("got %+v, want one finding", held)
	}
	finding, _, _ := strings.Cut(held.Findings[0], ": ")
	c.reads("r1", "checks", "finding "+finding)
	c.refused("INPUT_INVALID", "approve", `{"run":"r1","waitId":%q}`, held.Waiting.ID)
	c.call("resume", `{"run":"r1"}`)
	held = c.watch("r1", "waiting")
	c.call("approve", `{"run":"r1","waitId":%q,"findings":[%q]}`, held.Waiting.ID, finding)
	c.watch("r1", "succeeded")
}

func delivery(s *stage) {
	s.connect("--allow", "pr", "--concurrency", "0").offers("answer cancel goal implement list open_pull_request read resume steer watch")
	c := s.connect("--allow", "merge")
	c.offers("answer cancel goal implement list merge read resume steer watch")
	c.call("implement", `{"id":"r1","ticket":"Add sub"}`)
	branch := c.watch("r1", "succeeded").Branch

	gittest.Write(s, s.repo, map[string]string{"sub.sh": "# The user's own.\n"})
	c.call("merge", `{"run":"r1"}`)
	if got := c.watch("r1", "succeeded"); got.Error.Code != "CHECKOUT_IN_THE_WAY" || !strings.Contains(got.Next, "NOT delivered") {
		s.Errorf("got %+v, want a refused merge", got)
	}
	must(s.T, os.Remove(filepath.Join(s.repo, "sub.sh")))
	c.call("merge", `{"run":"r1"}`)
	if got := c.watch("r1", "succeeded"); got.Error.Code != "" || len(got.Delivered) != 1 {
		s.Errorf("got %+v, want one merge", got)
	}
	gittest.Git(s, s.repo, "merge-base", "--is-ancestor", branch, "main")

	s.configure("checks = []\n")
	c.call("implement", `{"id":"r2","ticket":"Add NOTES"}`)
	if got := c.watch("r2", "succeeded"); got.Verified || !strings.Contains(got.Next, "NOT verified") {
		s.Errorf("got %+v, want it called unverified", got)
	}
	c.refused("NOT_ALLOWED", "merge", `{"run":"r2"}`)
}

func arguments(s *stage) {
	c := s.connect()
	for _, extra := range []string{`"checks":[]`, `"dir":"/"`, `"permission":"full"`, `"base":"HEAD~1"`, `"agent":"script"`, `"id":"../x"`} {
		c.refused("INPUT_INVALID", "implement", `{"ticket":"Add sub",%s}`, extra)
		c.refused("INPUT_INVALID", "goal", `{"objective":"Add sub",%s}`, extra)
	}
	c.refused("INPUT_INVALID", "implement", `{"ticket":" "}`)
	c.refused("INPUT_INVALID", "resume", `{"run":"r1","approve":["plan"]}`)
	c.refused("INPUT_INVALID", "watch", `{"run":"r1","seconds":600}`)
	c.refused("INPUT_INVALID", "read", `{"run":"r1","part":"diff","offset":-1}`)
	c.refused("RUN_NOT_FOUND", "watch", `{"run":"r1"}`)
	if got := c.call("list", `{}`); len(got.Runs) != 0 {
		s.Errorf("refused calls left the runs %+v", got.Runs)
	}
	s.repo = s.TempDir()
	s.connect().refused("INPUT_INVALID", "list", `{}`)
}

func reach(s *stage) {
	s.user("-C", newRepository(s.T), "implement", "--queue", "--id", "elsewhere", "Add sub")
	s.user("run", "--queue", "--id", "in-place", "Hello")
	s.user("goal", "--queue", "--id", "full", "--permission", "full", "Subtract")
	s.user("implement", "--id", "merging", "Add sub")
	s.user("implement", "--queue", "--id", "several", "--repo", "app="+s.repo, "--repo", "lib="+newRepository(s.T), "Add sub")
	c := s.connect("--concurrency", "0", "--allow", "merge")
	c.call("merge", `{"run":"merging"}`)
	c.refused("RUN_NOT_FOUND", "read", `{"run":"elsewhere","part":"run"}`)
	for run, code := range map[string]string{"elsewhere": "RUN_NOT_FOUND", "in-place": "NOT_ALLOWED", "full": "NOT_ALLOWED", "several": "NOT_ALLOWED", "merging": "NOT_ALLOWED"} {
		c.refused(code, "steer", `{"run":%q,"guidance":"Do more"}`, run)
		c.refused(code, "resume", `{"run":%q,"feedback":"Do more"}`, run)
	}
	if got := c.call("list", `{}`); len(got.Runs) != 4 {
		s.Errorf("listed %+v, want this repository's four", got.Runs)
	}
	if got := c.call("watch", `{"run":"full","seconds":1}`); got.Status != "queued" || !strings.Contains(got.Next, "drives no runs") {
		s.Errorf("got %+v, want to hear that nothing drives it", got)
	}
}

// hosted is a run in a worktree that another program owns.
func hosted(s *stage) {
	linked := filepath.Join(s.TempDir(), "linked")
	gittest.Git(s, s.repo, "worktree", "add", "--detach", linked)
	rt, err := millrun.Open(s.Context(), &millrun.Options{Home: s.home, Env: s.env})
	must(s.T, err)
	defer rt.Close()
	run, err := rt.Implement(s.Context(), "Add sub. ASK", &millrun.ImplementOptions{Dir: linked, Hosted: true})
	must(s.T, err)
	s.repo = linked
	c := s.connect("--allow", "approve,merge,pr")
	c.refused("NOT_ALLOWED", "answer", `{"run":%q,"waitId":%q,"answer":"Call it sub"}`, run.ID, c.watch(run.ID, "waiting").Waiting.ID)
}

func recursion(s *stage) {
	const looking = "list read watch"
	s.connect("--read-only").offers(looking)
	marked := *s
	marked.env = append(slices.Clone(s.env), "MILLRUN_RUN=r0")
	marked.connect("--allow", "approve,merge,pr").offers(looking)

	s.connect().hang()
	_, worktree, _ := strings.Cut(s.user("status", "r1"), "worktree  ")
	s.repo, _, _ = strings.Cut(worktree, "\n")
	s.connect("--allow", "approve").offers(looking)
}

func control(s *stage) {
	c := s.connect()
	c.hang()
	if got := c.call("watch", `{"run":"r1","seconds":1}`); got.Status != "running" || !slices.Contains(got.Activity, "developer: started, attempt 1") {
		s.Errorf("got %+v, want the developer at work", got)
	}
	c.call("steer", `{"run":"r1","guidance":"Add NOTES"}`)
	if got := c.call("cancel", `{"run":"r1"}`); got.Status != "cancelled" {
		s.Fatalf("got %+v, want it cancelled", got)
	}
	c.call("resume", `{"run":"r1"}`)
	gittest.Git(s, s.repo, "cat-file", "-e", c.watch("r1", "succeeded").Branch+":notes.txt")
}

// handOver ends a server in the middle of an edit and of a watch.
func handOver(s *stage, end func(*client) error) {
	c := s.connect()
	c.hang()
	second := s.connect("--concurrency", "0")
	watched := make(chan error)
	for _, watcher := range []*client{c, second} {
		call := params("watch", `{"run":"r1"}`)
		watcher.call("list", `{}`)
		for len(watcher.progress) > 0 {
			<-watcher.progress
		}
		go func() {
			_, err := watcher.session.CallTool(s.Context(), call)
			watched <- err
		}()
		<-watcher.progress
	}
	must(s.T, end(c))
	must(s.T, c.exited())
	s.Log("the watch ended with its server:", <-watched)
	if got := second.call("list", `{}`).Runs[0]; got.Status != "queued" {
		s.Fatalf("got %+v, want it back in the queue", got)
	}
	gittest.Git(s, s.repo, "cat-file", "-e", s.connect().watch("r1", "succeeded").Branch+":partial.txt")
	must(s.T, <-watched)
	if got := <-second.progress; !strings.Contains(got, "developer") && !strings.Contains(got, "started") {
		s.Errorf("the progress is %q, want a step", got)
	}
}

func killed(s *stage) { afterKill(s, "keep", "partial.txt") }

func discarded(s *stage) { afterKill(s, "discard", "") }

func afterKill(s *stage, recovery, wantPartial string) {
	c := s.connect()
	c.hang()
	must(s.T, c.server.Process.Kill())
	_ = c.exited()
	c = s.connect()
	if got := c.watch("r1", "waiting"); got.Waiting.For != "recovery" {
		s.Fatalf("got %+v, want a wait for recovery", got)
	}
	c.call("resume", `{"run":"r1","recover":%q}`, recovery)
	if got := gittest.Git(s, s.repo, "ls-tree", "--name-only", c.watch("r1", "succeeded").Branch, "partial.txt"); got != wantPartial {
		s.Errorf("after %s the branch has %q, want %q", recovery, got, wantPartial)
	}
}

func pullRequests(s *stage) {
	forge := forgetest.New(s, s.repo)
	s.env = append(s.env, forge.Env()...)
	c := s.connect("--allow", "pr")
	c.refused("NOT_ALLOWED", "implement", `{"ticket":%q}`, forge.AddIssue(forgetest.Issue{Title: "Add sub"}))
	if got := forge.Requests(); len(got) != 0 {
		s.Errorf("a refused ticket led to the requests %q", got)
	}
	c.call("implement", `{"id":"r1","ticket":"Add sub"}`)
	branch := c.watch("r1", "succeeded").Branch
	c.call("open_pull_request", `{"run":"r1","draft":true}`)
	if got, pulls := c.watch("r1", "succeeded"), forge.Pulls(); len(got.Delivered) != 1 || len(pulls) != 1 || !pulls[0].Draft || pulls[0].Head != branch {
		s.Fatalf("got %+v and the pull requests %+v, want one draft of %s", got, pulls, branch)
	}

	s.user("implement", "--id", "bound", "--pr", "--approve-before", "plan", "--queue", "Add sub")
	plain := s.connect("--concurrency", "0")
	for _, run := range []string{"r1", "bound"} {
		plain.refused("NOT_ALLOWED", "resume", `{"run":%q,"feedback":"Add NOTES"}`, run)
	}
}

func ownQueue(s *stage) {
	s.user("-C", newRepository(s.T), "implement", "--queue", "--id", "elsewhere", "Add sub")
	c := s.connect("--concurrency", "1")
	c.call("implement", `{"id":"r1","ticket":"Add sub"}`)
	c.watch("r1", "succeeded")
	if got := s.user("list", "--status", "queued"); !strings.Contains(got, "elsewhere") {
		s.Errorf("the older run of another repository was taken: %s", s.user("list"))
	}
}

func pages(s *stage) {
	s.user("implement", "--id", "large", "Add sub. LARGE")
	c := s.connect("--concurrency", "0")
	var whole strings.Builder
	for {
		page := c.call("read", `{"run":"large","part":"diff","paths":["large.txt"],"offset":%d}`, whole.Len())
		if whole.WriteString(page.Text); len(page.Text) > 16<<10 {
			s.Errorf("a page has %d bytes", len(page.Text))
		}
		if page.NextOffset != whole.Len() {
			break
		}
	}
	if got := whole.String(); strings.Count(got, "\n+línea ") != 3000 || !strings.HasSuffix(got, "+línea 3000 of many\n") {
		s.Errorf("the pages have %d of 3000 lines", strings.Count(got, "\n+línea "))
	}

	for i := range 21 {
		c.call("implement", `{"id":%q,"ticket":"Add sub"}`, fmt.Sprint("r", i))
	}
	first := c.call("list", `{"status":"queued"}`)
	second := c.call("list", `{"status":"queued","before":%q}`, first.Before)
	if len(first.Runs) != 20 || len(second.Runs) != 1 || second.Runs[0].Run != "r0" || second.Before != "" {
		s.Errorf("listed %d runs and then %+v, want 20 and then r0", len(first.Runs), second)
	}
}
