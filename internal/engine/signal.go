package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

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

// handleSignals applies what other processes have asked for while step ran.
func (d *Driver) handleSignals(ctx context.Context, cancel context.CancelFunc, step string) error {
	signals, err := d.engine.Store.Signals(context.WithoutCancel(ctx), d.state.ID)
	for _, signal := range signals {
		switch {
		case signal.Kind == store.Steer:
			d.steer(signal.Text)
		case signal.Sent < d.claim.Since.UnixNano():
			// It was meant for an earlier owner.
		case signal.Kind == store.Cancel:
			cancel()
		default:
			d.state.Pause(step)
		}
	}
	d.next.Handled = append(d.next.Handled, signals...)
	return err
}

func (d *Driver) steer(text string) {
	d.state.Steer(text)
	d.announce(record.Payload{Type: agent.Status, Message: "steered: " + text})
}
