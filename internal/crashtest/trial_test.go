//go:build integration && unix

package crashtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// tokensPerRequest is what the scripted model bills as input.
const tokensPerRequest = 1100

// script takes a ticket through a failed check and its correction. It depends
// only on the request, so any step can be asked again.
func script(request mt.ModelRequest) mt.Reply {
	switch {
	case strings.Contains(request.Text, "You are the architect"):
		return mt.Say(`{"confidence":"high","name":"greet","proposal":"Say hello.","design":"Two files.","tasks":["Write them"],"criteria":["It says hello"]}`)
	case strings.Contains(request.Text, "You are the reviewer"):
		return mt.Say(`{"verdict":"approve","score":95,"criteria":[{"id":1,"met":true,"evidence":"greeting:1"}],` +
			`"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90}}`)
	case strings.Contains(request.Text, "You are the planner"):
		return mt.Say(`{"name":"greet","tasks":[{"id":"a","title":"A","objective":"x"},{"id":"b","title":"B","objective":"x"},` +
			`{"id":"c","title":"C","objective":"x","dependencies":["a","b"],"validationCommands":["test -e a -a -e b"]}]}`)
	case request.Turn == 0 && strings.Contains(request.Text, "Files in conflict"):
		return mt.WriteFile("greeting", "hello from both\n")
	case request.Turn == 0 && strings.Contains(request.Text, "one task in a larger goal"):
		return mt.Shell(`echo x >$MILLRUN_TASK; test $MILLRUN_TASK = c || echo "hello from $MILLRUN_TASK" >greeting`)
	case request.Turn > 0:
		return mt.Say(`{"status":"done","summary":"Wrote them.","done":[1]}`)
	case strings.Contains(request.Text, "These checks failed"):
		return mt.WriteFile("greeting", "hello\n")
	}
	return mt.Together(mt.WriteFile("greeting", "goodbye\n"), mt.Shell("mkdir -p more && echo x >more/file"))
}

// trial is one run in a repository, a home and with a model of its own.
type trial struct {
	t      *testing.T
	binary string
	repo   string
	env    []string
	model  *mt.Model
	// kind is the command that starts the run.
	kind string
	// repeatable is how many invocations a crash may add or hide.
	repeatable int
}

func newTrial(t *testing.T, binary string) *trial {
	t.Helper()
	model, err := mt.NewModel(script)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	env := gittest.Env(t)
	gittest.Write(t, filepath.Join(proc.Getenv(env, "HOME"), ".config", "millrun"), map[string]string{
		"config.toml": fmt.Sprintf("[agents.loop]\nkind = 'openai'\nbase_url = '%s/v1'\nmodel = 'm'\n", model.URL()),
	})
	repo := gittest.New(t, map[string]string{
		"millrun.toml": "agent = 'loop'\nsetup = ['sh setup.sh']\nchecks = ['sh check.sh']\n",
		"setup.sh":     "mkdir -p deps && echo x >deps/lib\n",
		"check.sh":     "test -e deps/lib && { test ! -e greeting || grep hello greeting; }\n",
		"notes":        "committed\n",
	})
	gittest.Write(t, repo, map[string]string{"notes": "the user's own edit\n"})
	return &trial{t: t, binary: binary, repo: repo, env: env, model: model, kind: "implement"}
}

func (tr *trial) command(args ...string) *exec.Cmd {
	cmd := exec.Command(tr.binary, args...)
	cmd.Dir, cmd.Env = tr.repo, tr.env
	return cmd
}

// proceed starts the run or, if it exists, resumes it as an operator would. It
// kills the process after a delay that is not zero. Unless killed, the run must succeed.
func (tr *trial) proceed(env []string, killAfter time.Duration) (killed bool, stderr string) {
	tr.t.Helper()
	cmd := tr.command("resume", "r1", "--recover", "all")
	status := tr.command("status", "r1")
	if output, err := status.CombinedOutput(); status.ProcessState.ExitCode() == 64 {
		cmd = tr.command(tr.kind, "--id", "r1", "Greet")
	} else if err != nil {
		tr.t.Fatalf("status: %v\n%s", err, output)
	}
	var output bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(env, cmd.Env...), &output, &output
	if err := cmd.Start(); err != nil {
		tr.t.Fatal(err)
	}
	if killAfter > 0 {
		defer time.AfterFunc(killAfter, func() { _ = cmd.Process.Kill() }).Stop()
	}
	err := cmd.Wait()
	if killed = cmd.ProcessState.ExitCode() == -1; err != nil && !killed {
		tr.t.Fatalf("%s: %v\n%s", cmd.Args[1], err, &output)
	}
	return killed, output.String()
}

// outcome is what must be the same however often a run was killed.
type outcome struct {
	tree string
	// finished counts each agent step's attempts that were not interrupted.
	finished map[string]int
	// paid counts the invocations whose usage is known, and so were completed.
	paid int
	// tokens is the sum of their input.
	tokens int64
}

func decode[T any](tr *trial, args ...string) (document T) {
	tr.t.Helper()
	output, err := tr.command(append(args, "--json")...).Output()
	if err == nil {
		err = json.Unmarshal(output, &document)
	}
	if err != nil {
		tr.t.Fatalf("%s: %v\n%s", args, err, output)
	}
	return document
}

// outcome reads the finished run, and checks what holds for any.
func (tr *trial) outcome() outcome {
	t := tr.t
	t.Helper()
	run := decode[record.Run](tr, "status", "r1")
	if run.Status != record.Succeeded || !run.Verified {
		t.Fatalf("the run is %s, verified %v", run.Status, run.Verified)
	}
	got := outcome{tree: run.Tree, finished: map[string]int{}}
	var cutShort, bounds int64
	for _, step := range run.Steps {
		for _, attempt := range step.Attempts {
			if attempt.Status != record.StepInterrupted && step.Calls > 0 {
				got.finished[step.ID]++
			}
			for _, invocation := range attempt.Invocations {
				if invocation.Usage.InputTokens == nil {
					cutShort, bounds = cutShort+1, bounds+invocation.Usage.AtLeast.InputTokens
					continue
				}
				got.paid, got.tokens = got.paid+1, got.tokens+*invocation.Usage.InputTokens
			}
		}
	}

	billed, counted := int64(len(tr.model.Requests()))*tokensPerRequest, run.Usage.Known().InputTokens
	switch {
	case counted != got.tokens+bounds || counted > billed:
		t.Errorf("the run counts %d tokens, its invocations %d, and the model billed %d", counted, got.tokens+bounds, billed)
	case cutShort == 0 && (run.Usage.InputTokens == nil || counted != billed):
		t.Errorf("no invocation was cut short, yet %d tokens are counted and %d were billed", counted, billed)
	case cutShort > 0 && run.Usage.InputTokens != nil:
		t.Error("an invocation was cut short, yet the total claims to be known")
	}
	tr.checkRepository(&run)
	for i, event := range decode[struct{ Events []record.Event }](tr, "replay", "r1").Events {
		if event.Sequence != int64(i+1) {
			t.Fatalf("event %d has the sequence number %d", i+1, event.Sequence)
		}
	}
	return got
}

func (tr *trial) checkRepository(run *record.Run) {
	tr.t.Helper()
	for _, tt := range []struct{ command, want string }{
		{"for-each-ref --format=%(refname:short) refs/heads", "main\nmillrun/greet"},
		{"rev-parse millrun/greet millrun/greet^{tree}", run.Commit + "\n" + run.Tree},
		{"rev-list --count main..millrun/greet", "1"},
		{"status --porcelain --branch", "## main\n M notes"},
		{"fsck --no-dangling", ""},
	} {
		if got := gittest.Git(tr.t, tr.repo, strings.Fields(tt.command)...); got != tt.want {
			tr.t.Errorf("git %s = %q, want %q", tt.command, got, tt.want)
		}
	}
}

func (tr *trial) compare(want outcome) {
	tr.t.Helper()
	got := tr.outcome()
	extra := got.paid - want.paid
	if got.tree != want.tree || max(extra, -extra) > tr.repeatable || extra == 0 && got.tokens != want.tokens || !maps.Equal(got.finished, want.finished) {
		log, _ := tr.command("replay", "r1").CombinedOutput()
		tr.t.Errorf("outcome = %+v, want %+v\n%s\n%s", got, want, gittest.Git(tr.t, tr.repo, "ls-tree", "-rl", got.tree), log)
	}
}
