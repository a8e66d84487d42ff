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
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// WorkOptions configures [Runtime.Work]. Every field may be left zero.
type WorkOptions struct {
	// Concurrency is how many runs may be driven at once; 3 by default.
	Concurrency int
	// Dir, if set, is a folder of the only repository whose runs are taken. With
	// a [Database] none are then: the cluster's own workers drive them.
	Dir string
	// Labels let a cluster's worker take the runs that ask for them, besides those that ask for none.
	Labels []string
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
	if err := checkLabels(w.Labels); err != nil {
		return err
	}
	if w.Dir != "" {
		repo, err := r.repository(ctx, w.Dir)
		if err != nil {
			return err
		}
		w.Dir = repo.Root
	}
	switch cluster := r.store.Cluster(); {
	case cluster == nil:
		w.poll(ctx)
	case w.Dir == "":
		return w.consume(ctx, cluster)
	default:
		<-ctx.Done()
	}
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
			due, err := w.store.Due(ctx, free, func(run Summary) bool { return !taken[run.ID] && cmp.Or(w.Dir, run.Dir) == run.Dir })
			if err != nil && ctx.Err() == nil {
				w.Log.Error("the queue cannot be read", "error", err)
			}
			for _, id := range due {
				taken[id] = true
				driving.Go(func() { results <- result{id, w.take(ctx, id, nil)} })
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
func (w *worker) take(ctx context.Context, id string, idle func()) (err error) {
	var driver *engine.Driver
	defer func() {
		// To find a run busy is routine. To lose it to another is not.
		if err != nil && (driver != nil || !errors.Is(err, record.Busy)) && ctx.Err() == nil {
			w.Log.Error("a run cannot be driven", "run", id, "error", err)
		}
	}()
	if driver, err = w.engine.TakeDue(ctx, id); driver == nil {
		return err
	}
	if state := driver.State(); state.Roams() && !w.can(state.Needs()) {
		// The run's agents have changed since it was queued, or this machine's have.
		driver.Release()
		w.Log.Info("run left for another worker", "run", id)
		return nil
	}
	performer, err := w.performerFor(ctx, driver.State())
	if err != nil {
		defer driver.Release()
		// A run that was only to be woken may belong to a program with agents of its own.
		if failure := agent.AsError(err, record.GitFailed); ctx.Err() == nil && !failure.Retryable && driver.State().Status != Waiting {
			return driver.Fail(failure)
		} else if failure.Retryable {
			return w.masked(err) // A cluster's queue keeps it.
		}
		return err
	}
	performer.Courier = courier{w.Runtime, idle}
	w.Log.Info("run taken", "run", id)
	defer context.AfterFunc(ctx, func() { driver.HandOver(w.Drain) })()
	run, err := w.drive(context.WithoutCancel(ctx), driver, performer, &Watch{})
	if err == nil {
		w.Log.Info("run left", "run", id, "status", run.Status)
	}
	return err
}

// performerFor readies this machine for a run. A roaming one is never driven in a person's checkout.
func (w *worker) performerFor(ctx context.Context, state *flow.State) (*step.Performer, error) {
	agents, err := w.roster()
	if err == nil {
		err = admit(agents, state)
	}
	if err != nil {
		return nil, err
	}
	if !state.Roams() {
		return w.performerOf(ctx, state)
	}
	repo, err := w.mirror(ctx, state)
	if err != nil {
		return nil, err
	}
	if err := fetchRun(ctx, repo.At(state.Base.Remote), state); err != nil {
		return nil, err
	}
	// As in a checkout, the run goes on without those that cannot be had, and has a notice of it.
	if err := repo.MirrorSubmodules(ctx, state.Base.Commit); err != nil {
		w.Log.Warn("submodules cannot be fetched", "run", state.ID, "error", w.masked(err))
	}
	return &step.Performer{Roster: agents, Repos: []*workspace.Repo{repo}, Prompt: state.Settings.Prompt}, ctx.Err()
}
