package millrun

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/record"
)

// WorkOptions configures [Runtime.Work]. Every field may be left zero.
type WorkOptions struct {
	// Concurrency is how many runs may be driven at once; 3 by default.
	Concurrency int
	// Drain is how long the steps under way may go on once the context has
	// ended. After that they are interrupted, and keep their edits.
	Drain time.Duration
	// Log hears of each run that is taken or left, and of trouble.
	Log *slog.Logger
}

// Work drives the runs that were started or resumed with Queue set, the oldest
// first, and wakes any run whose quota has reset. It also takes up the runs of a
// worker that has died. Any number of processes may work one store.
//
// It returns when ctx has ended and its runs are back in the queue. A nil opts
// means the defaults.
func (r *Runtime) Work(ctx context.Context, opts *WorkOptions) error {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	w := &worker{Runtime: r, WorkOptions: *cmp.Or(opts, &WorkOptions{})}
	if w.Concurrency < 0 || w.Drain < 0 {
		return agent.Errorf(record.InvalidInput, "a worker's concurrency and drain time cannot be negative")
	}
	w.Concurrency, w.Log = cmp.Or(w.Concurrency, 3), cmp.Or(w.Log, slog.New(slog.DiscardHandler))
	w.poll(ctx)
	return nil
}

type worker struct {
	*Runtime
	WorkOptions
}

// poll works the queue of a store on this machine.
func (w *worker) poll(ctx context.Context) {
	const every, afterTrouble = 100 * time.Millisecond, 30 * time.Second
	type result struct {
		id  string
		err error
	}
	var driving sync.WaitGroup
	defer driving.Wait()
	results, taken, resting := make(chan result, w.Concurrency), map[string]bool{}, map[string]time.Time{}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for ctx.Err() == nil {
		for id, since := range resting {
			if time.Since(since) > afterTrouble {
				delete(resting, id)
				delete(taken, id)
			}
		}
		if free := w.Concurrency - len(taken) + len(resting); free > 0 {
			due, err := w.store.Due(ctx, free, taken)
			if err != nil && ctx.Err() == nil {
				w.Log.Error("the queue cannot be read", "error", err)
			}
			for _, id := range due {
				taken[id] = true
				driving.Go(func() { results <- result{id, w.take(ctx, id)} })
			}
		}
		select {
		case done := <-results:
			if done.err == nil || errors.Is(done.err, record.Busy) {
				delete(taken, done.id)
			} else {
				resting[done.id] = time.Now()
			}
		case <-w.queued:
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// take drives one run, if it is still due, until it stops or ctx has it handed over.
func (w *worker) take(ctx context.Context, id string) (err error) {
	defer func() {
		if err != nil && !errors.Is(err, record.Busy) && ctx.Err() == nil {
			w.Log.Error("a run cannot be driven", "run", id, "error", err)
		}
	}()
	driver, err := w.engine.TakeDue(ctx, id)
	if driver == nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	performer, err := w.performerFor(lasting, driver)
	if err != nil {
		defer driver.Release()
		if driver.State().Status == Waiting {
			return err // It was only to be woken, and may belong to a program with agents of its own.
		}
		return driver.Fail(agent.AsError(err, record.GitFailed))
	}
	w.Log.Info("run taken", "run", id)
	defer context.AfterFunc(ctx, func() { driver.HandOver(w.Drain) })()
	run, err := w.drive(lasting, driver, performer, &Watch{})
	if err == nil {
		w.Log.Info("run left", "run", id, "status", run.Status)
	}
	return err
}

func (w *worker) performerFor(ctx context.Context, driver *engine.Driver) (*step.Performer, error) {
	state := driver.State()
	performer, err := w.performerOf(ctx, state)
	if err != nil {
		return nil, err
	}
	return performer, admit(performer.Roster, state)
}

// enqueue leaves a claimed run for a worker.
func (r *Runtime) enqueue(driver *engine.Driver) (*Run, error) {
	run, err := driver.Enqueue()
	driver.Release()
	select {
	case r.queued <- struct{}{}:
	default:
	}
	return run, err
}

// requeue is enqueue for a stored run, which may be on its way already.
func (r *Runtime) requeue(driver *engine.Driver) (*Run, error) {
	if state := driver.State(); state.Status == Queued {
		driver.Release()
		return nil, agent.Errorf(record.Busy, "run %s is queued already", state.ID).WithHint("to stop it: millrun cancel %s", state.ID)
	}
	return r.enqueue(driver)
}
