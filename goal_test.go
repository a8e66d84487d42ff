package millrun_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/internal/gittest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// independent returns a graph of n tasks that need nothing.
func independent(n int) *record.Graph {
	graph := &record.Graph{}
	for i := range n {
		graph.Tasks = append(graph.Tasks, record.Task{ID: fmt.Sprint("t", i), Title: "Write", Objective: "Write a file."})
	}
	return graph
}

func TestOneBudgetCoversConcurrentTasks(t *testing.T) {
	t.Parallel()
	// Each task makes five requests of 1120 tokens.
	model, err := mt.NewModel(func(request mt.ModelRequest) mt.Reply {
		if n := len(request.ToolResults); n < 4 {
			return mt.Shell(fmt.Sprintf("echo %d >>$MILLRUN_TASK", n))
		}
		return mt.Say("Done.")
	})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	rt := openRuntime(t, millrun.Options{Env: gittest.Env(t), Agents: map[string]agent.Adapter{"main": openai.Adapter{BaseURL: model.URL() + "/v1", Model: "m"}}})
	const request, slots = 1120, 3

	// A budget that is enough must not stop anyone, however it is shared out.
	run, err := rt.Goal(t.Context(), "", &millrun.GoalOptions{Dir: gittest.New(t, nil), Graph: independent(3), Limits: millrun.Limits{Tokens: 20 * request}})
	if err != nil || run.Status != millrun.Succeeded {
		t.Fatalf("Goal = %+v, %v; want success", run, err)
	}

	before := len(model.Requests())
	run, err = rt.Goal(t.Context(), "", &millrun.GoalOptions{Dir: gittest.New(t, nil), Graph: independent(6), Limits: millrun.Limits{Tokens: 10 * request}})
	if err != nil || run.Waiting == nil || run.Waiting.For != record.NeedBudget {
		t.Fatalf("Goal = %+v, %v; want a wait for the budget", run, err)
	}
	if made := len(model.Requests()) - before; made > 10+slots || run.Usage.Known().Tokens() != int64(made*request) {
		t.Errorf("%d requests were made and %d tokens counted, under a budget for 10", made, run.Usage.Known().Tokens())
	}
	if run, err = rt.Resume(t.Context(), run.ID, &millrun.ResumeOptions{Limits: millrun.Limits{Tokens: 100 * request}}); err != nil || run.Status != millrun.Succeeded {
		t.Errorf("Resume = %+v, %v; want success", run, err)
	}
}

func TestATaskThatTimesOutIsRetriedByItsPolicy(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Hang(), mt.WriteFile("file", "x"), mt.Say("Done.")}})
	graph := independent(1)
	graph.Tasks[0].RetryPolicy = record.RetryPolicy{MaxAttempts: 2, RetryableErrorCodes: []string{"AGENT_TIMEOUT"}}
	run, err := b.Goal(t.Context(), "Write", &millrun.GoalOptions{Dir: b.repo, Graph: graph, TaskTimeout: 2 * time.Second})
	if attempts := stepOf(b.expect(millrun.Succeeded, run, err), "t0").Attempts; len(attempts) != 2 || !errors.Is(attempts[0].Error, agent.Timeout) {
		t.Errorf("attempts = %+v, want a timeout and a success", attempts)
	}
}

func TestBadGraphsAreRefused(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Fail(500)}})
	task := func(id, more string) string { return `{"id":"` + id + `","title":"T","objective":"O"` + more + `}` }
	for content, want := range map[string]string{
		`{"tasks":[]}`: "from 1 to",
		`{"tasks":[` + task("a", `,"dependencies":"b"`) + `]}`:                           "dependencies",
		`{"tasks":[` + task("a", `,"dependencies":["b"]`) + `]}`:                         `depends on "b"`,
		`{"tasks":[` + task("a", `,"dependencies":["a"]`) + `]}`:                         "a -> a",
		`{"tasks":[` + task("../a", ``) + `]}`:                                           "an id is",
		`{"tasks":[` + task("a", `,"allowedFiles":["../**"]`) + `]}`:                     "allowedFiles",
		`{"tasks":[` + task("a", `,"validationCommands":["a && b"]`) + `]}`:              "validationCommands",
		`{"tasks":[` + task("a", `,"retryPolicy":{"maxAttempts":-1}`) + `]}`:             "retry policy",
		`{"tasks":[` + task("a", ``) + `]} or perhaps {"tasks":[` + task("b", ``) + `]}`: "",
	} {
		graph, err := millrun.ParseGraph(content)
		if err == nil {
			_, err = b.Goal(t.Context(), "Work", &millrun.GoalOptions{Dir: b.repo, Graph: graph})
		}
		if !errors.Is(err, record.TaskGraphInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want a refusal that says %q", content, err, want)
		}
	}
}
