// Package engine drives any flow: it claims a run, asks the flow what is ready,
// has those steps performed, and commits each transition before acting on it.
// It owns attempts, budgets, waits and recovery, and knows nothing of prompts,
// checks or git.
package engine

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// Performer does the work of steps.
type Performer interface {
	// Perform makes one attempt at a step. It may be called concurrently, and
	// returns soon after ctx ends, with nothing of the step left running.
	Perform(ctx context.Context, job *Job) *flow.Outcome
}

// Engine drives runs in one store. It is safe for concurrent use.
type Engine struct {
	Store *store.Store
	// Reap ends the processes that a dead owner of the run left behind, and
	// returns once they are gone.
	Reap func(ctx context.Context, state *flow.State) error
	// Mask hides secrets in an error's text before it is stored.
	Mask   func(string) string
	Tracer trace.Tracer

	// reserving has this process's jobs queue for a shared budget here, rather than in the store.
	reserving sync.Mutex
}

// Start claims the id of a new run. Nothing is stored until it is driven.
func (e *Engine) Start(ctx context.Context, state *flow.State) (*Driver, error) {
	logic, err := flow.For(state)
	if err != nil {
		return nil, err
	}
	claim, err := e.Store.Create(ctx, state.ID)
	if err != nil {
		return nil, err
	}
	return e.newDriver(claim, logic, state), nil
}

// Resume claims a stored run and applies a person's request to it. If the
// request is refused the run stays as it was.
func (e *Engine) Resume(ctx context.Context, id string, request *flow.Request) (*Driver, error) {
	d, err := e.TakeOver(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := d.flow.Resume(d.state, request); err != nil {
		d.Release()
		return nil, err
	}
	d.state.Queue = false
	return d, nil
}

// TakeOver claims a stored run and settles what its last owner left unfinished.
func (e *Engine) TakeOver(ctx context.Context, id string) (*Driver, error) {
	claim, state, err := e.Store.Claim(ctx, id)
	if err != nil {
		return nil, err
	}
	logic, err := flow.For(state)
	if err == nil && state.Status == record.Running {
		err = e.Reap(ctx, state)
	}
	if err != nil {
		claim.Release()
		return nil, err
	}
	d := e.newDriver(claim, logic, state)
	d.noticed = len(state.Notices)
	died := &agent.Error{Code: record.Interrupted, Message: "the process that drove this run died", Retryable: true}
	for i := range state.Steps {
		if step := &state.Steps[i]; step.Status == record.StepRunning {
			logic.Orphaned(state, step.ID)
			d.settleOrphan(step)
			// The clock ran only until the last thing that the dead process stored.
			d.endAttempt(step.ID, flow.Verdict{Status: record.StepInterrupted, Summary: died.Message}, died, state.UpdatedAt)
		}
	}
	return d, nil
}

func errCancelled() *agent.Error { return agent.Errorf(agent.Cancelled, "the run was cancelled") }
