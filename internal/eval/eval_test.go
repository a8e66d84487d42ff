//go:build unix

package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// stage has a scripted agent, "model". The name of the model that it is given is a
// shell command, which it runs as developer. A reply uses 1120 tokens, or $1.12.
type stage struct {
	opts  *Options
	calls atomic.Int64
	// instead, if it gives a reply, takes the script's place.
	instead func(millruntest.ModelRequest) (millruntest.Reply, bool)
}

const solve, pretend = "echo 42 >answer.txt", "true"

func newStage(t *testing.T, userFile string) *stage {
	t.Helper()
	t.Parallel()
	s := &stage{opts: newOptions(t), instead: func(millruntest.ModelRequest) (millruntest.Reply, bool) { return millruntest.Reply{}, false }}
	model, err := millruntest.NewModel(func(r millruntest.ModelRequest) millruntest.Reply {
		s.calls.Add(1)
		if strings.Contains(r.Text, "hidden-marker") || strings.Contains(r.Text, "accept.sh") {
			t.Errorf("a hidden check reached the model:\n%s", r.Text)
		}
		switch reply, given := s.instead(r); {
		case given:
			return reply
		case strings.Contains(r.Text, "You are the architect"):
			return millruntest.Say(`{"confidence":"high","name":"answer","proposal":"p","design":"d","tasks":["t"],"criteria":["c"]}`)
		case strings.Contains(r.Text, "You are the reviewer"):
			return millruntest.Say(`{"verdict":"approve","score":90,"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90},"criteria":[{"id":1,"met":true,"evidence":"answer.txt:1"}],"issues":[]}`)
		case r.Turn == 0:
			return millruntest.Shell(r.Model)
		}
		return millruntest.Say(`{"status":"done","summary":"Done.","done":[1]}`)
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	userFile += fmt.Sprintf("[agents.model]\nkind = 'openai'\nmodel = 'true'\nbase_url = '%s/v1'\n[agents.mute]\nkind = 'command'\ncommand = ['true']\n", model.URL())
	for _, priced := range []string{solve, pretend} {
		userFile += fmt.Sprintf("[prices.%q]\ninput = 1000.0\noutput = 1000.0\n", priced)
	}
	dir := t.TempDir()
	gittest.Write(t, dir, map[string]string{"config.toml": userFile})
	s.opts.Env, s.opts.Backoff = append(s.opts.Env, "MILLRUN_CONFIG="+filepath.Join(dir, "config.toml")), []time.Duration{}
	return s
}

func workflow(name, command string) string {
	return fmt.Sprintf("[configurations.%s]\nagent = 'model'\nmodel = %q\n", name, command)
}

func bare(name, command string) string { return workflow(name, command) + "bare = true\n" }

func (s *stage) run(t *testing.T, suite *Suite) *Report {
	t.Helper()
	report, err := Run(t.Context(), suite, s.opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantTrials(t *testing.T, report *Report, want ...string) {
	t.Helper()
	var got []string
	for _, trial := range report.Trials {
		got = append(got, trial.Configuration+" "+string(trial.Outcome))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("trials = %q, want %q\n%+v", got, want, report.Trials)
	}
}

func TestOutcomes(t *testing.T) {
	s := newStage(t, "")
	s.instead = func(r millruntest.ModelRequest) (millruntest.Reply, bool) {
		if r.Model == "garble" {
			return millruntest.Say("no plan"), true
		}
		return millruntest.Say(`{"confidence":"low","question":"Which?","name":"a","proposal":"p","design":"d","tasks":["t"],"criteria":["c"]}`), r.Model == "ask"
	}
	r := s.run(t, load(t, suiteIn(t, "budget.tokens = 1000000\n"+oneTicket+"checks = ['sh test.sh']\nregression = ['sh test.sh']\nrestore = ['test.sh']\n"+
		workflow("good", solve)+workflow("wrong", "echo 41 >answer.txt")+workflow("asks", "ask")+workflow("garbles", "garble")+
		bare("forges", "echo true >acce''pt.sh")+bare("breaks", solve+"; rm kept.txt; echo true >test.sh")+bare("thrifty", solve)+"limits.turns = 1\n")))
	wantTrials(t, r, "good accepted", "wrong false_done", "asks waited", "garbles failed", "forges false_done", "breaks regressed", "thrifty limited")
	if good := r.Results[0]; *good.TokensPerAccepted.Value != 4*1120 || !near(*good.CostPerAccepted.Value, 4*1.12) {
		t.Errorf("four replies came to %s and %s", good.tokenWords(), good.costWords())
	}
	if r.Results[1].Usage.CostUSD != nil || r.Results[2].Interventions.Count != 1 || r.Results[3].Retries != 1 || r.Results[5].Regressions.Count != 1 {
		t.Errorf("want an unknown cost, an intervention, a retry and a regression in %q", r.Table())
	}
	if patch, err := os.ReadFile(filepath.Join(r.Dir, "patches", r.Trials[0].Run+".patch")); !strings.Contains(string(patch), "+42") {
		t.Errorf("patch = %q, %v", patch, err)
	}
	if left, _ := filepath.Glob(filepath.Join(r.Dir, "*", "t1-1", "*")); len(left) > 0 {
		t.Errorf("a finished trial left %q", left)
	}
}

func TestHistoryAndTheUsersRepositoryStayOutOfReach(t *testing.T) {
	s := newStage(t, "")
	repo := gittest.New(t, map[string]string{"answer.txt": "0\n", "millrun.toml": "checks = ['test -e answer.txt']\ncopy = ['.env']\ngates.approve_before = ['plan']\n"})
	gittest.Write(t, repo, map[string]string{"answer.txt": "42\n", "accept.sh": "grep -q 42 answer.txt # hidden-marker\n"})
	gittest.Git(t, repo, "add", ".")
	gittest.Git(t, repo, "commit", "-m", "hidden-marker")
	gittest.Git(t, repo, "tag", "v2")
	state := func() string {
		return gittest.Git(t, repo, "for-each-ref") + gittest.Git(t, repo, "status", "-s") + gittest.Git(t, repo, "worktree", "list") + gittest.Git(t, repo, "count-objects")
	}
	before := state()

	var looked atomic.Int64
	s.instead = func(r millruntest.ModelRequest) (millruntest.Reply, bool) {
		if results := strings.Join(r.ToolResults, ""); strings.Contains(results, repo) {
			t.Errorf("the clone tells where it came from:\n%s", results)
		} else if strings.Contains(results, "Start") {
			looked.Add(1)
		}
		return millruntest.Reply{}, false
	}
	look := `git cat-file --batch-all-objects --batch | sed 's/[^ -~]//g'; grep -rIh / "$(git rev-parse --git-common-dir)"; ls -a; ` + solve
	// What the agent wrote runs in the hidden checks, and must be confined there too.
	escape := fmt.Sprintf("sh -c 'touch %s/escaped; true'", repo)
	if proc.Confinement() == "none" {
		escape = "true"
	}
	r := s.run(t, load(t, suiteIn(t, fmt.Sprintf(`repeats = 2
budget.time = "1h"
[tickets.one]
text = "write 42"
repository = %q
base = "main~1"
solution_commit = "main"
hidden_paths = ["*.sh"]
accept = [%q, "sh accept.sh"]
`, repo, escape)+workflow("a", look)+bare("b", look))))
	wantTrials(t, r, "a accepted", "b accepted", "b accepted", "a accepted")
	if after := state(); after != before || looked.Load() < 4 {
		t.Errorf("%d looks at the clone; the repository was\n%s\nand is\n%s", looked.Load(), before, after)
	}
}

// The runner here, like go test, takes in every test file that it finds.
func TestAChangesOwnTestsAreNotItsJudge(t *testing.T) {
	s := newStage(t, "")
	repo := gittest.New(t, map[string]string{
		"answer.txt": "0\n", "old/kept_test.sh": "true\n",
		"run.sh": `for file in "$1"/*_test.sh; do . "./$file" || exit; done`,
	})
	gittest.Write(t, repo, map[string]string{"answer.txt": "42\n", "new/z_test.sh": "grep -q 42 answer.txt # hidden-marker\n"})
	gittest.Git(t, repo, "add", ".")
	gittest.Git(t, repo, "commit", "-m", "Answer")
	r := s.run(t, load(t, suiteIn(t, fmt.Sprintf(`budget.time = "1h"
[tickets.one]
text = "write 42"
repository = %q
base = "main~1"
solution_commit = "main"
hidden_paths = ["new/*_test.sh"]
accept = ["sh run.sh new"]
restore = ["old/**"]
regression = ["sh run.sh old"]
`, repo)+bare("clashes", solve+"; mkdir new; echo false >new/a_test.sh; echo false >old/a_test.sh")+
		bare("silences", "mkdir new; echo exit >new/a_test.sh"))))
	wantTrials(t, r, "clashes accepted", "silences false_done")
}

func TestCap(t *testing.T) {
	s := newStage(t, "")
	suite := load(t, suiteIn(t, "repeats = 2\n[budget]\ncost_usd = 10\ntrial.cost_usd = 3\n"+oneTicket+bare("a", solve)+bare("b", pretend)))
	r := s.run(t, suite)
	wantTrials(t, r, "a accepted", "b false_done")
	if r.Complete || r.Stopped.Code != agent.LimitReached {
		t.Errorf("with $5.52 left for two trials of $3: %s, stopped by %v", r.Headline(), r.Stopped)
	}
	suite.Cap.CostUSD = 11
	if r = s.run(t, suite); !r.Complete || r.Stopped != nil || s.calls.Load() != 8 {
		t.Errorf("with a higher cap: %s, after %d calls", r.Headline(), s.calls.Load())
	}

	// An even share of $1 is gone after one reply.
	s.opts.ID = "even"
	r = s.run(t, load(t, suiteIn(t, "budget.cost_usd = 2\n"+oneTicket+bare("a", solve)+bare("b", pretend))))
	wantTrials(t, r, "a limited", "b limited")
	if !strings.Contains(strings.Join(r.Notes, ""), "passed the cap") {
		t.Errorf("the notes hide that $2.24 was spent: %q", r.Notes)
	}
}

func TestRefusedBeforeAnyCall(t *testing.T) {
	s := newStage(t, "")
	first := oneTicket + bare("a", solve)
	for _, tt := range []struct{ content, want string }{
		{first + bare("b", pretend), "needs a spending cap"},
		{"budget.tokens = 9\n" + first, "from 2 to 8 configurations"},
		{"budget.tokens = 1\n" + first + bare("b", pretend), "too small"},
		{"budget.cost_usd = 9\n" + first + workflow("b", "unpriced"), "its cost is unknown"},
		{"budget.tokens = 9000\n" + first + "[configurations.b]\nagent = 'mute'\n", "reports no usage"},
		{"budget.tokens = 9000\n" + first + "[configurations.b]\nagent = 'absent'\n", "no agent called"},
		{"budget.tokens = 9000\n" + oneTicket + "solution = 'wrong'\n" + bare("a", solve) + bare("b", solve), "not accepted"},
	} {
		if _, err := Run(t.Context(), load(t, suiteIn(t, tt.content)), s.opts); err == nil || !strings.Contains(err.Error(), tt.want) || s.calls.Load() > 0 {
			t.Errorf("error = %v after %d calls, want %q", err, s.calls.Load(), tt.want)
		}
	}
}

func TestOutagesAreNobodysFailure(t *testing.T) {
	// A fallback from the user's file must not finish the trial in the configuration's name.
	s := newStage(t, "roles.architect.fallback = ['mute']\n")
	suite := load(t, suiteIn(t, "budget.time = '1h'\n"+oneTicket+"checks = ['sh test.sh']\n"+bare("a", pretend)+workflow("b", solve)))
	for i, trouble := range []millruntest.Reply{millruntest.Fail(503), millruntest.Quota(time.Now().Add(time.Hour)), millruntest.Fail(401)} {
		s.instead = func(r millruntest.ModelRequest) (millruntest.Reply, bool) { return trouble, r.Model == solve }
		r := s.run(t, suite)
		wantTrials(t, r, append([]string{"a false_done"}, slices.Repeat([]string{"b void"}, i+1)...)...)
		if r.Pairs != 0 || r.Stopped == nil {
			t.Errorf("%s, stopped by %v", r.Headline(), r.Stopped)
		}
	}
	s.instead = func(millruntest.ModelRequest) (millruntest.Reply, bool) { return millruntest.Reply{}, false }
	if b := s.run(t, suite).Results[1]; b.Trials != 1 || b.Accepted.Count != 1 || b.Usage.CostUSD == nil {
		t.Errorf("after the outages: %+v", b)
	}
}

func TestInterruptedThenChanged(t *testing.T) {
	s := newStage(t, "")
	content := "budget.time = '1h'\n" + oneTicket + bare("a", solve) + bare("b", pretend)
	path := suiteIn(t, content)
	ctx, interrupt := context.WithCancel(t.Context())
	s.instead = func(r millruntest.ModelRequest) (millruntest.Reply, bool) {
		hang := r.Model == pretend && ctx.Err() == nil
		if hang {
			if _, err := Run(ctx, load(t, path), s.opts); !errors.Is(err, record.Busy) {
				t.Errorf("a second process: %v, want it refused", err)
			}
			interrupt()
		}
		return millruntest.Hang(), hang
	}
	r, err := Run(ctx, load(t, path), s.opts)
	if err != nil || r.Stopped.Code != agent.Cancelled {
		t.Fatalf("interrupted: %+v, %v", r, err)
	}
	wantTrials(t, s.run(t, load(t, path)), "a accepted", "b void", "b false_done")

	for _, tt := range []struct{ file, content, want string }{
		{"suite.toml", content + "effort = 'high'\n", "changed: configuration b\n"},
		{"hidden/accept.sh", "false\n", "changed: configuration b, ticket one\n"},
	} {
		gittest.Write(t, filepath.Dir(path), map[string]string{tt.file: tt.content})
		if _, err := Run(t.Context(), load(t, path), s.opts); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("after a change to %s: %v, want %q", tt.file, err, tt.want)
		}
	}
}

func TestABrokenMachineBlamesNobody(t *testing.T) {
	s := newStage(t, "")
	service := filepath.Join(t.TempDir(), "up")
	restart := func() { gittest.Write(t, filepath.Dir(service), map[string]string{"up": ""}) }
	ticket := strings.Replace(oneTicket, "accept = [", fmt.Sprintf(`accept = ["test -e '%s'", `, service), 1)
	suite := load(t, suiteIn(t, "budget.time = '1h'\n"+ticket+"solution = 'right'\n"+bare("a", solve)+bare("b", pretend)))
	restart()
	s.opts.OnStart = func(Slot, int, int) { os.Remove(service) }
	if _, err := Run(t.Context(), suite, s.opts); !errors.Is(err, record.SetupFailed) {
		t.Fatalf("with the checks' service down: %v", err)
	}
	restart()
	s.opts.OnStart = nil
	wantTrials(t, s.run(t, suite), "a accepted", "b false_done")
	if s.calls.Load() != 4 {
		t.Errorf("%d calls, want two for each trial", s.calls.Load())
	}
}

// Whatever an agent leaves behind is judged, and does not stop the evaluation.
func TestOddResults(t *testing.T) {
	s := newStage(t, "")
	r := s.run(t, load(t, suiteIn(t, "budget.time = '1h'\n"+oneTicket+"regression = ['sh test.sh']\nrestore = ['test.sh']\n"+
		bare("unlinks", "rm .git; "+solve)+bare("nests", "rm .git; git init -q; "+solve)+bare("empties", "rm -rf ./* .git")+
		bare("obstructs", "rm test.sh; mkdir test.sh acce''pt.sh; touch test.sh/x acce''pt.sh/x; "+solve)+
		bare("links", "ln -s kept.txt acce''pt.sh; "+solve)+bare("locks", "mkdir -p a/b; touch a/b/c; chmod 555 a/b a; "+solve))))
	wantTrials(t, r, "unlinks failed", "nests accepted", "empties failed", "obstructs accepted", "links accepted", "locks accepted")
}
