package engine

import (
	"context"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// Enqueue stores the run for a worker to take, unless nothing is left to do.
func (d *Driver) Enqueue() (*record.Run, error) {
	d.state.InvocationUsage = &d.spent
	if d.settledForGood() {
		return &d.state.Run, nil
	}
	d.queue()
	return &d.state.Run, d.commit()
}

func (d *Driver) queue() {
	s := d.state
	s.Status, s.Waiting, s.Error, s.Queue = record.Queued, nil, nil, true
	d.announce(record.Payload{Type: record.EventQueued})
}

// TakeDue claims a run for a worker. The driver is nil if the run is no longer due.
func (e *Engine) TakeDue(ctx context.Context, id string) (*Driver, error) {
	d, err := e.TakeOver(ctx, id)
	if err != nil {
		return nil, err
	}
	s, now := d.state, time.Now()
	switch due := s.Due(); {
	case due.IsZero(), s.Status == record.Waiting && due.After(now):
		d.Release()
		return nil, nil
	case s.Status == record.Running:
		s.HandOver()
	case s.Status == record.Waiting:
		if err := d.flow.Resume(s, &flow.Request{Now: now}); err != nil {
			d.Release()
			return nil, err
		}
	}
	s.Queue = true
	return d, nil
}

// Fail ends a run that a worker cannot begin to drive.
func (d *Driver) Fail(cause *agent.Error) error {
	d.conclude(flow.Decision{Error: d.masked(cause)})
	return d.commit()
}

// HandOver has the run go back to the queue once the steps under way have
// ended. Those that outlast grace are interrupted, and keep their edits. It may
// be called from any goroutine.
func (d *Driver) HandOver(grace time.Duration) {
	d.leave()
	interrupt := time.AfterFunc(grace, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, job := range d.running {
			job.cancel()
		}
	})
	context.AfterFunc(d.claim.Held(), func() { interrupt.Stop() })
}
