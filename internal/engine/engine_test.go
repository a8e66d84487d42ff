package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

func TestStepsRunAtTheSameTime(t *testing.T) {
	e, _ := twoEngines(t)
	var both sync.WaitGroup
	both.Add(2)
	meet := func(ctx context.Context, job *Job) *flow.Outcome {
		both.Done()
		both.Wait()
		return succeed(ctx, job)
	}
	run := start(t, e, newRun("r"), script{flow.Architect: meet, flow.Baseline: meet})
	equal(t, "status", standing(run), "succeeded")
	equal(t, "commit", run.Commit, "commit-of-tree1")
	equal(t, "tokens", *run.Usage.InputTokens, 270)

	again := resume(t, e, "r", flow.Request{})
	equal(t, "prepare after a needless resume", attempts(again, flow.Prepare), "1:succeeded")
	equal(t, "cost of that resume", *again.InvocationUsage.CostUSD, 0)
}

func TestBackgroundWorkIsAbandonedOnAStop(t *testing.T) {
	e, _ := twoEngines(t)
	state := newRun("r")
	state.Settings.Gates.ApproveBefore = []string{flow.PlanGate}
	run := start(t, e, state, script{flow.Baseline: untilCancelled})
	equal(t, "status", standing(run), "approval")
	run = resume(t, e, "r", flow.Request{Approve: []string{flow.PlanGate}})
	equal(t, "baseline", attempts(run, flow.Baseline), "1:interrupted 2:succeeded")
	equal(t, "architect", attempts(run, flow.Architect), "1:succeeded")
}

func TestFailuresAreMaskedAndNeverPassForACancel(t *testing.T) {
	e, _ := twoEngines(t)
	for id, tt := range map[string]struct {
		code agent.Code
		want string
	}{
		"masked":  {agent.AuthMissing, "key ***"},
		"foreign": {agent.Cancelled, "the agent was stopped by something other than millrun"},
	} {
		run := start(t, e, newRun(id), script{flow.Developer: func(context.Context, *Job) *flow.Outcome {
			return &flow.Outcome{Err: agent.Errorf(tt.code, "key hunter2")}
		}})
		equal(t, "status", standing(run), "failed")
		equal(t, "message", run.Error.Message, tt.want)
	}
}

func TestALiveRunIsBusy(t *testing.T) {
	owner, other := twoEngines(t)
	run := start(t, owner, newRun("r"), during(flow.Developer, func() {
		_, err := other.Resume(t.Context(), "r", &flow.Request{})
		equal(t, "Resume is busy", errors.Is(err, record.Busy), true)
	}))
	equal(t, "status", standing(run), "succeeded")
}

func TestTakeOver(t *testing.T) {
	t.Parallel()
	for step, tt := range map[string]struct {
		plainResume, attempts string
	}{
		flow.Developer: {"recovery", "1:interrupted 2:succeeded"},
		flow.Reviewer:  {"succeeded", "1:interrupted 2:succeeded"},
	} {
		dir := t.TempDir()
		crash(t, dir, step)
		e := newEngine(t, dir)
		equal(t, "status without an owner", standing(stored(t, e, "r")), "recovery")

		alive := errors.New("old processes live on")
		e.Reap = func(context.Context, *flow.State) error { return alive }
		_, err := e.Resume(t.Context(), "r", &flow.Request{})
		equal(t, "Resume before they are dead", err, alive)
		e = newEngine(t, dir)
		_, err = e.Resume(t.Context(), "r", &flow.Request{Answer: "unasked"})
		equal(t, "a bad request is refused", errors.Is(err, record.InvalidInput), true)

		equal(t, "status after a plain resume", standing(resume(t, e, "r", flow.Request{})), tt.plainResume)
		run := resume(t, e, "r", flow.Request{Recover: []string{"all"}})
		equal(t, "status", standing(run), "succeeded")
		equal(t, step, attempts(run, step), tt.attempts)
		equal(t, "architect", attempts(run, flow.Architect), "1:succeeded")
		equal(t, "cost, part of which is unknown", run.Usage.CostUSD, nil)
		equal(t, "known cost", run.Usage.AtLeast.CostUSD, 3)
		calls := 0
		for _, step := range run.Steps {
			calls += step.Calls
		}
		equal(t, "calls", calls, 4)
	}
}

func TestAStoreFailureLeavesNothingRunning(t *testing.T) {
	e, other := twoEngines(t)
	var stopped atomic.Bool
	steps := during(flow.Architect, func() { e.Store.Close() })
	steps[flow.Baseline] = func(ctx context.Context, job *Job) *flow.Outcome {
		defer stopped.Store(true)
		return untilCancelled(ctx, job)
	}
	_, err := tryStart(t.Context(), e, newRun("r"), steps)
	equal(t, "Drive reports the store", errors.Is(err, record.StoreFailed), true)
	equal(t, "baseline has stopped", stopped.Load(), true)
	equal(t, "developer", attempts(stored(t, other, "r"), flow.Developer), "")
	equal(t, "status after a resume", standing(resume(t, other, "r", flow.Request{})), "succeeded")
}

func TestABudgetWaitsForAHigherLimit(t *testing.T) {
	e, _ := twoEngines(t)
	for id, limit := range map[string]func(calls int) record.Limits{
		"turns":  func(calls int) record.Limits { return record.Limits{Turns: calls} },
		"tokens": func(calls int) record.Limits { return record.Limits{Tokens: int64(100 * calls)} },
		"cost":   func(calls int) record.Limits { return record.Limits{CostUSD: float64(calls)} },
	} {
		state := newRun(id)
		state.Settings.Limits = state.Settings.Limits.With(limit(2))
		equal(t, id+": status", standing(start(t, e, state, nil)), "budget")
		equal(t, id+": status with the same limit", standing(resume(t, e, id, flow.Request{})), "budget")
		run := resume(t, e, id, flow.Request{Limits: limit(3)})
		equal(t, id+": reviewer", attempts(run, flow.Reviewer), "1:paused 2:paused 3:succeeded")
		equal(t, id+": cost", *run.Usage.CostUSD, 3)
		equal(t, id+": cost of the last resume", *run.InvocationUsage.CostUSD, 1)
	}
	state := newRun("time")
	state.Settings.Limits.TimeoutMS, state.ActiveMS = 1000, 1000
	equal(t, "time: status", standing(start(t, e, state, nil)), "budget")
	equal(t, "time: status with more", standing(resume(t, e, "time", flow.Request{Limits: record.Limits{TimeoutMS: 3_600_000}})), "succeeded")
}

func TestChildRunsShareOneBudget(t *testing.T) {
	e, other := twoEngines(t)
	member := func(id, parent string) *flow.State {
		state := newRun(id)
		state.Kind, state.Parent, state.Settings.Limits.Tokens = record.KindRun, parent, 300
		return state
	}
	start(t, e, member("head", ""), nil)
	start(t, e, member("first", "head"), script{flow.Agent: func(ctx context.Context, job *Job) *flow.Outcome {
		limits, err := job.Reserve(ctx, record.Invocation{})
		equal(t, "Reserve", err, nil)
		equal(t, "tokens allotted", limits.Tokens, 200)
		run, err := tryStart(ctx, other, member("second", "head"), nil)
		equal(t, "a sibling waits while all is reserved", err == nil && standing(run) == "budget", true)
		job.Settle(record.Invocation{Usage: agent.TokenUsage(100, 0, 0)}, flow.Seat{})
		return &flow.Outcome{}
	}})
	equal(t, "the sibling, once that is settled", standing(resume(t, e, "second", flow.Request{})), "succeeded")
	equal(t, "a third child", standing(start(t, e, member("third", "head"), nil)), "budget")
	equal(t, "a stranger", standing(start(t, e, member("stranger", ""), nil)), "succeeded")
}
