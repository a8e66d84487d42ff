package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/internal/storetest"
	"github.com/millrun/millrun/record"
	"go.opentelemetry.io/otel/trace/noop"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// newEngine stands for one process that uses the store in dir.
func newEngine(t *testing.T, dir string) *Engine {
	t.Helper()
	return &Engine{Store: storetest.Open(t, dir), Tracer: noop.Tracer{}, Reap: func(context.Context, *flow.State) error { return nil }, Mask: strings.NewReplacer("hunter2", "***").Replace}
}

func twoEngines(t *testing.T) (owner, other *Engine) {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	return newEngine(t, dir), newEngine(t, dir)
}

func newRun(id string) *flow.State {
	s := &flow.State{Version: flow.Version}
	s.Summary = record.Summary{ID: id, Kind: record.KindImplement, Status: record.Queued, Usage: agent.NoUsage(), CreatedAt: time.Now()}
	s.TraceID, s.Base.Tree, s.Tree = strings.Repeat("a", 32), "base", "base"
	s.Settings = &record.Settings{Checks: []string{"test"}, Limits: record.Limits{Attempts: 3}}
	return s
}

// script replaces some steps of a performer whose every step succeeds.
type script map[string]func(context.Context, *Job) *flow.Outcome

func (s script) Perform(ctx context.Context, job *Job) *flow.Outcome {
	if perform := s[job.Step]; perform != nil {
		return perform(ctx, job)
	}
	return succeed(ctx, job)
}

// succeed spends 1 turn, 100 tokens and $1 on each agent's step.
func succeed(ctx context.Context, job *Job) *flow.Outcome {
	s := job.State
	if slices.Contains([]string{flow.Architect, flow.Developer, flow.Reviewer, flow.Agent}, job.Step) {
		if _, err := job.Reserve(ctx, record.Invocation{}); err != nil {
			return &flow.Outcome{Err: agent.AsError(err, agent.ExecutionFailed)}
		}
		job.Emit(agent.Event{Type: agent.TextDelta, Text: "working"})
		job.Settle(record.Invocation{Turns: 1, Usage: agent.TokenUsage(90, 0, 10).WithCost(1, agent.CostReported)}, flow.Seat{Heard: len(s.Notes)})
	}
	tree := s.Tree
	if job.Step == flow.Developer {
		tree = fmt.Sprint("tree", job.Attempt)
	}
	return &flow.Outcome{
		Candidate: flow.Candidate{flow.MainRepository: tree},
		Plan:      &record.Plan{Confidence: "high"},
		Report:    &record.Report{Status: "done"},
		Receipt:   &record.Receipt{Tree: tree, Checks: []record.CheckResult{{Command: "test", Status: record.CheckPassed}}},
		Review:    &record.Review{Tree: tree, Verdict: "approve"},
		Delivery:  &flow.Delivery{Branch: "b", Commit: "commit-of-" + tree, Tree: tree},
	}
}

func untilCancelled(ctx context.Context, _ *Job) *flow.Outcome {
	<-ctx.Done()
	return &flow.Outcome{Err: agent.AsError(ctx.Err(), agent.ExecutionFailed)}
}

// during has act happen in a step's first attempt.
func during(step string, act func()) script {
	return script{step: func(ctx context.Context, job *Job) *flow.Outcome {
		if job.Attempt == 1 {
			act()
		}
		return succeed(ctx, job)
	}}
}

func tryStart(ctx context.Context, e *Engine, s *flow.State, steps script) (*record.Run, error) {
	d, err := e.Start(ctx, s)
	if err != nil {
		return nil, err
	}
	defer d.Release()
	return d.Drive(ctx, steps)
}

func start(t *testing.T, e *Engine, s *flow.State, steps script) *record.Run {
	t.Helper()
	_, err := tryStart(t.Context(), e, s, steps)
	must(t, err)
	return stored(t, e, s.ID)
}

func resume(t *testing.T, e *Engine, id string, request flow.Request) *record.Run {
	t.Helper()
	d, err := e.Resume(t.Context(), id, &request)
	must(t, err)
	run, err := d.Drive(t.Context(), script{})
	d.Release()
	must(t, err)
	stored(t, e, id)
	return run
}

// stored returns a run, having checked that its log has no gaps and tells of
// exactly the attempts that its record holds.
func stored(t *testing.T, e *Engine, id string) *record.Run {
	t.Helper()
	state, err := e.Store.Get(t.Context(), id)
	must(t, err)
	var told, held []string
	var sequence int64
	for lines, err := range e.Store.Lines(t.Context(), store.Cursor{Run: id}) {
		must(t, err)
		for line := range bytes.Lines(lines) {
			var event record.Event
			must(t, json.Unmarshal(line, &event))
			sequence++
			equal(t, "sequence", event.Sequence, sequence)
			if status, ok := strings.CutPrefix(string(event.Event.Type), "step_"); ok && event.Event.Attempt > 0 {
				told = append(told, fmt.Sprint(event.Event.Step, event.Event.Attempt, status))
			}
		}
	}
	for _, step := range state.Steps {
		for _, attempt := range step.Attempts {
			held = append(held, fmt.Sprint(step.ID, attempt.Number, "started"))
			// An attempt whose owner died has no end until the run is taken over.
			if attempt.Status != record.StepInterrupted || attempt.Error != nil {
				held = append(held, fmt.Sprint(step.ID, attempt.Number, string(attempt.Status)))
			}
		}
	}
	slices.Sort(told)
	slices.Sort(held)
	if state.Kind == record.KindImplement && !slices.Equal(told, held) {
		t.Errorf("the log tells of %v, the record of %v", told, held)
	}
	return &state.Run
}

// standing is a run's status or, if it waits, what for.
func standing(run *record.Run) string {
	if run.Status == record.Waiting {
		return string(run.Waiting.For)
	}
	return string(run.Status)
}

// attempts lists how each attempt at a step ended.
func attempts(run *record.Run, id string) string {
	var ends []string
	for _, step := range run.Steps {
		for _, attempt := range step.Attempts {
			if step.ID == id {
				ends = append(ends, fmt.Sprintf("%d:%s", attempt.Number, attempt.Status))
			}
		}
	}
	return strings.Join(ends, " ")
}

// crash leaves the run "r" as a process does that dies while step's agent works.
func crash(t *testing.T, dir, step string) {
	t.Helper()
	e := newEngine(t, dir)
	state := newRun("r")
	state.Progress.Baselined = true
	_, err := tryStart(t.Context(), e, state, script{step: func(ctx context.Context, job *Job) *flow.Outcome {
		_, err := job.Reserve(ctx, record.Invocation{})
		equal(t, "Reserve", err, nil)
		e.Store.Close()
		return succeed(ctx, job)
	}})
	if err == nil {
		t.Fatal("the run went on without its store")
	}
}
