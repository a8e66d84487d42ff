package millrun

import (
	"context"
	"errors"
	"time"

	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/record"
)

// courier sends a goal's tasks to the cluster's queue. It implements [step.Courier].
type courier struct {
	*Runtime

	// idle frees the goal's place among its worker's runs, for its tasks to use.
	idle func()
}

func (c courier) Send(ctx context.Context, child *flow.State, onEvent func(Event)) (*flow.State, error) {
	c.idle()
	if err := c.post(ctx, child); err != nil {
		return nil, err
	}
	for following := (EventsOptions{Follow: true, OmitText: true}); ; {
		for event, err := range c.Events(ctx, child.ID, &following) {
			if err != nil {
				return nil, err
			}
			following.After = event.Sequence
			onEvent(event)
		}
		state, err := c.store.Get(ctx, child.ID)
		if err != nil || state.Status.Ended() {
			return state, err
		}
		_ = pause.For(ctx, time.Second) // A person has paused it. The next read reports ctx's end.
	}
}

// post queues a child that is new, or was cancelled while its goal had no owner.
func (c courier) post(ctx context.Context, child *flow.State) error {
	known, err := c.store.Get(ctx, child.ID)
	var driver *engine.Driver
	switch {
	case errors.Is(err, record.NotFound):
		c.store.Outwait(ctx, child.ID)
		child.CreatedAt = time.Now()
		driver, err = c.engine.Start(ctx, child)
	case err == nil && known.Status == Cancelled:
		c.store.Outwait(ctx, child.ID)
		driver, err = c.engine.Resume(ctx, child.ID, &flow.Request{})
	}
	if driver != nil {
		_, err = c.enqueue(ctx, driver)
	}
	return err
}

func (c courier) Recall(ctx context.Context, id string) (*flow.State, error) {
	// One that has just ended refuses, and is as good.
	if _, err := c.Cancel(ctx, id); err != nil && !errors.Is(err, record.InvalidInput) {
		return nil, err
	}
	return c.store.Get(ctx, id)
}
