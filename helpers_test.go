package millrun_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/storetest"
	"github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

// Replies that take the ticket "Greet" through. The check wants hello.txt to say hello.
const (
	greetPlan   = `{"confidence":"high","name":"greet","proposal":"Say hello.","design":"One file.","tasks":["Write hello.txt"],"criteria":["It says hello"]}`
	greetDone   = `{"status":"done","summary":"Wrote hello.txt.","done":[1]}`
	greetReview = `{"verdict":"approve","score":95,"criteria":[{"id":1,"met":true,"evidence":"hello.txt:1"}],` +
		`"aspects":{"types":100,"patterns":100,"tests":90,"security":100,"architecture":100}}`
)

// bench is a repository and a runtime whose agents are scripted models.
type bench struct {
	*millrun.Runtime

	t      *testing.T
	repo   string
	env    []string
	models map[string]*millruntest.Model
}

// scripts gives each agent its replies, in order.
type scripts map[string][]millruntest.Reply

func newBench(t *testing.T, agents scripts) *bench {
	t.Helper()
	t.Parallel()
	b := &bench{t: t, env: gittest.Env(t), models: map[string]*millruntest.Model{}}
	b.repo = gittest.New(t, map[string]string{"README": "A project.\n"})
	adapters := map[string]agent.Adapter{}
	for name, replies := range agents {
		model, err := millruntest.NewModel(millruntest.Script(replies...))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(model.Close)
		b.models[name], adapters[name] = model, openai.Adapter{BaseURL: model.URL() + "/v1", Model: "small"}
	}
	b.Runtime = openRuntime(t, millrun.Options{Env: b.env, Agents: adapters, Backoff: []time.Duration{time.Millisecond, time.Millisecond}})
	return b
}

// openRuntime returns a runtime on the store that the suite runs on, until the test ends.
func openRuntime(tb testing.TB, opts millrun.Options) *millrun.Runtime {
	tb.Helper()
	opts.Database = storetest.Connect(tb, config.Home(opts.Env))
	rt, err := millrun.Open(tb.Context(), &opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { rt.Close() })
	return rt
}

func (b *bench) userFile(content string) {
	b.t.Helper()
	gittest.Write(b.t, filepath.Join(proc.Getenv(b.env, "HOME"), ".config", "millrun"), map[string]string{"config.toml": content})
}

// implement runs the ticket "Greet" with the agent "main", and wants a status.
func (b *bench) implement(want record.Status, opts millrun.ImplementOptions) *millrun.Run {
	b.t.Helper()
	opts.Dir, opts.Agent, opts.Checks = b.repo, "main", []string{`sh -c "test ! -e hello.txt || grep hello hello.txt"`}
	run, err := b.Implement(b.t.Context(), "Greet", &opts)
	return b.expect(want, run, err)
}

func (b *bench) resume(want record.Status, id string, opts millrun.ResumeOptions) *millrun.Run {
	b.t.Helper()
	run, err := b.Resume(b.t.Context(), id, &opts)
	return b.expect(want, run, err)
}

func (b *bench) expect(want record.Status, run *millrun.Run, err error) *millrun.Run {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
	if run.Status != want {
		b.t.Fatalf("status = %s, want %s (error %v, waiting %+v)", run.Status, want, run.Error, run.Waiting)
	}
	return run
}

func stepOf(run *millrun.Run, id string) record.Step {
	for _, step := range run.Steps {
		if step.ID == id {
			return step
		}
	}
	return record.Step{}
}

func noticed(run *millrun.Run, part string) bool {
	return strings.Contains(strings.Join(run.Notices, "\n"), part)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
