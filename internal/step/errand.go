package step

import (
	"context"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// Courier has a goal's tasks done by any of a cluster's workers.
type Courier interface {
	// Send queues a child run, unless it exists, and returns it once it has ended.
	// It passes on the child's events. Ending ctx leaves the child at work.
	Send(ctx context.Context, child *flow.State, onEvent func(record.Event)) (*flow.State, error)
	// Recall cancels a child, and returns it as it stopped.
	Recall(ctx context.Context, id string) (*flow.State, error)
}

// sendOut has a child run attempt a task, from the tree that given names.
func (w *work) sendOut(ctx context.Context, given flow.Errand) error {
	s := w.State
	if given.Start != s.Base.Tree {
		if err := w.ship(ctx, given.Start); err != nil {
			return err
		}
	}
	child := s.NewErrand(w.Step, given, w.Attempts())

	// A worker that is leaving does not wait: whoever takes the goal finds the child.
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.Leaving(), stop)()
	ended, err := w.Courier.Send(waiting, child, func(event record.Event) {
		if payload := event.Event; payload.Agent != nil {
			w.Emit(*payload.Agent)
		}
	})
	if waiting.Err() != nil && w.Leaving().Err() != nil {
		w.Abandon()
		return context.Canceled
	} else if ctx.Err() != nil {
		ended, err = w.Courier.Recall(w.Held(), child.ID)
	}
	if err != nil {
		return err
	}

	if err := w.persistWith(ctx, func() error { return w.origin().Fetch(w.Held(), nil, []string{RefsOf(ended) + "/"}) }); err != nil {
		return err
	}
	seat := w.Seat()
	seat.Heard = min(ended.Progress.Heard, len(s.Notes))
	if err := w.Save(seat); err != nil {
		return err
	}
	if w.outcome = ended.Outcome(w.Step); ended.Error != nil {
		return ended.Error
	}
	return nil
}
