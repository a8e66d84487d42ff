// Package engine drives any flow: it claims a run, asks the flow what is ready,
// has those steps performed, and commits each transition before acting on it.
// It owns attempts, budgets, waits and recovery, and knows nothing of prompts,
// checks or git.
package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pause"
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

// Signal has a run cancelled, paused or steered, by its owner if it has one and
// otherwise here. It returns once that is recorded and, for a cancel, once the
// run has stopped.
func (e *Engine) Signal(ctx context.Context, id string, signal store.Signal) error {
	for {
		if err := e.signalUnowned(ctx, id, signal); !errors.Is(err, record.Busy) {
			return err
		}
		pending, err := e.Store.Signals(ctx, id)
		switch {
		case err != nil:
			return err
		case slices.Contains(pending, signal):
		case signal.Sent != 0 && signal.Kind != store.Cancel:
			return nil
		default:
			// A cancel is repeated until the run stops, since its owner may have changed.
			now, err := e.Store.Now(ctx)
			if err != nil {
				return err
			}
			signal.Sent = now.UnixNano()
			if err := e.Store.Send(id, signal); err != nil {
				return err
			}
		}
		if err := pause.For(ctx, askEvery); err != nil {
			return err
		}
	}
}

// askEvery is how often the sender of a signal looks at what became of it.
const askEvery = 20 * time.Millisecond

// signalUnowned applies a signal here, or fails with the code [record.Busy].
func (e *Engine) signalUnowned(ctx context.Context, id string, signal store.Signal) error {
	// Asking first spares the wait for a lock that a live owner will not give up.
	if driven, err := e.Store.Driven(ctx, id); err != nil {
		return err
	} else if driven {
		return record.Busy
	}
	d, err := e.TakeOver(ctx, id)
	if err != nil {
		return err
	}
	defer d.Release()
	return d.signalStopped(ctx, signal)
}

// signalStopped applies a signal to a run that no other process drives.
func (d *Driver) signalStopped(ctx context.Context, signal store.Signal) error {
	status := d.state.Status
	ended := status.Ended()
	if signal.Sent != 0 {
		pending, err := d.engine.Store.Signals(ctx, d.state.ID)
		if err != nil {
			return err
		}
		// An owner that took a cancel may have died before it could stop the run.
		if !slices.Contains(pending, signal) && (signal.Kind != store.Cancel || ended) {
			return nil
		}
		d.next.Handled = append(d.next.Handled, signal)
	}

	var refusal error
	switch {
	case status == record.Waiting && signal.Kind == store.Pause && d.state.Waiting.For == record.NeedQuota:
		// A process may be sleeping until the quota resets, and must not wake the run.
		step := d.state.Waiting.Step
		d.state.Progress.Hold, d.state.Progress.HoldCause = nil, nil
		d.state.Pause(step)
		d.conclude(d.flow.Next(d.state))
	case status == record.Cancelled && signal.Kind == store.Cancel, status == record.Waiting && signal.Kind == store.Pause:
	case status == record.Succeeded && signal.Kind == store.Steer:
		refusal = agent.Errorf(record.InvalidInput, "run %s has already succeeded", d.state.ID).
			WithHint("to ask for more: millrun resume %s --revise TEXT", d.state.ID)
	case signal.Kind == store.Steer:
		d.steer(signal.Text)
	case ended:
		refusal = agent.Errorf(record.InvalidInput, "run %s is not running: its status is %s", d.state.ID, status)
	case signal.Kind == store.Cancel:
		d.conclude(flow.Decision{Error: errCancelled()})
	}
	switch status := d.state.Status; {
	case status == record.Running && d.state.Queue && signal.Kind == store.Steer:
		d.state.HandOver()
		d.queue()
	case status == record.Running, status == record.Queued && signal.Kind == store.Pause:
		// It has no owner, so it is at a step boundary already.
		d.state.Pause("")
		d.conclude(d.flow.Next(d.state))
	}
	if len(d.next.Events) == 0 && len(d.next.Handled) == 0 {
		return refusal
	}
	return cmp.Or(d.commit(), refusal)
}

func errCancelled() *agent.Error { return agent.Errorf(agent.Cancelled, "the run was cancelled") }
