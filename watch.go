package millrun

import (
	"context"
	"io"
	"sync"

	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/step"
)

// Watch says how a call that drives a run reports on it. The reports are read
// back from the store, so a slow watcher never holds an agent up; the call
// returns once they have all been made.
type Watch struct {
	// OnEvent receives the events of this call, in order, on one goroutine.
	OnEvent func(Event)
	// OmitText spares OnEvent the streamed text, as [EventsOptions.OmitText] does.
	OmitText bool
	// JSONL receives the events of this call as JSON lines. After a failed
	// write it receives no more, and the run goes on.
	JSONL io.Writer
}

// drive takes a claimed run as far as it will go.
func (r *Runtime) drive(ctx context.Context, driver *engine.Driver, performer *step.Performer, watch *Watch) (*Run, error) {
	performer.Home, performer.Backoff = r.options.Home, r.options.Backoff
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer driver.Release()

	id := driver.State().ID
	from := &EventsOptions{After: driver.Sequence(), Follow: true, OmitText: watch.OmitText}
	// A cancelled run still has its last events to report.
	reading := context.WithoutCancel(ctx)
	driver.OnStored = func() {
		if watch.JSONL != nil {
			watchers.Go(func() { _ = r.Replay(reading, watch.JSONL, id, &EventsOptions{After: from.After, Follow: true}) })
		}
		if watch.OnEvent != nil {
			watchers.Go(func() {
				for event, err := range r.Events(reading, id, from) {
					if err != nil {
						return // A store that fails, fails the run's next commit too.
					}
					watch.OnEvent(event)
				}
			})
		}
	}
	return driver.Drive(ctx, performer)
}
