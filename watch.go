package millrun

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/record"
)

// Watch says how a call that drives a run reports on it. The reports are read
// back from the store, so a slow watcher never holds an agent up; the call
// returns once they have all been made.
type Watch struct {
	// OnEvent receives the events of this call, in order, on one goroutine.
	// The call waits for it, so it must not wait for [Runtime.Close]: end the context instead.
	OnEvent func(Event)
	// OmitText spares OnEvent the streamed text, as [EventsOptions.OmitText] does.
	OmitText bool
	// JSONL receives the events of this call as JSON lines. After a failed
	// write it receives no more, and the run goes on.
	JSONL io.Writer
}

// drive takes a claimed run as far as it will go.
func (r *Runtime) drive(ctx context.Context, driver *engine.Driver, performer *step.Performer, watch *Watch) (*Run, error) {
	performer.Home, performer.Backoff, performer.DriveChild = r.options.Home, r.options.Backoff, r.childDriver(performer)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer driver.Release()
	if state := driver.State(); state.Roams() || state.Worktree == "" && state.Kind != record.KindRun {
		driver.Relocate(step.WorktreePath(r.options.Home, state))
	}
	if driver.State().Roams() && len(performer.Repos) > 0 {
		defer func() { _ = r.vacate(context.WithoutCancel(ctx), performer.Repos[0], driver.State()) }() // What stays, clean removes.
	}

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

// childDriver returns how a run drives its children: with its own agents and repositories.
func (r *Runtime) childDriver(parent *step.Performer) step.DriveChild {
	return func(ctx context.Context, child *flow.State, request *flow.Request, onEvent func(Event)) (*flow.State, error) {
		if child.Roams() {
			r.store.Outwait(ctx, child.ID)
		}
		driver, err := r.engine.Resume(ctx, child.ID, request)
		if errors.Is(err, record.NotFound) {
			driver, err = r.engine.Start(ctx, child)
		}
		if err != nil {
			return nil, err
		}
		if driver.State().Parent != child.Parent {
			driver.Release()
			return nil, agent.Errorf(record.InvalidInput, "the id %s, which a candidate needs, belongs to another run", child.ID)
		}
		performer := &step.Performer{Roster: parent.Roster, Repos: parent.Repos, Prompt: parent.Prompt}
		run, err := r.drive(ctx, driver, performer, &Watch{OnEvent: onEvent, OmitText: true})
		if err != nil {
			return nil, err
		}
		stopped := driver.State()
		stopped.Steps = run.Steps // A driver's state leaves them out.
		return stopped, nil
	}
}
