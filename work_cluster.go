package millrun

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Workers lists the processes that work the queue of a [Database].
func (r *Runtime) Workers(ctx context.Context) ([]record.Worker, error) { return r.store.Workers(ctx) }

// consume works the queue of a cluster.
func (w *worker) consume(ctx context.Context, cluster store.Cluster) error {
	agents, err := w.agents()
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // A pid alone still helps.
	self := record.Worker{
		Host: host, PID: os.Getpid(), Version: Version(), FlowVersion: flow.Version,
		Agents: agents, Labels: append([]string{}, w.Labels...), Concurrency: w.Concurrency,
	}
	var tidying sync.WaitGroup
	defer tidying.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tidying.Go(func() { w.tidyMirrors(ctx) })
	return cluster.Consume(ctx, &store.Consumer{Worker: self, Log: w.Log, Take: w.take, Can: w.can})
}

func (w *worker) can(needs flow.Needs) bool {
	agents, err := w.agents()
	return err == nil && needs.MetBy(record.Worker{FlowVersion: flow.Version, Agents: agents, Labels: w.Labels})
}

// agents lists those that this machine has.
func (w *worker) agents() ([]string, error) {
	agents, err := w.roster()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(agents.Names(), func(name string) bool {
		adapter, err := agents.Adapter(name)
		return err != nil || adapter.Locate(agents.Env) != nil
	}), nil
}

// tidyMirrors keeps a worker's mirrors from growing for ever, until ctx ends.
func (w *worker) tidyMirrors(ctx context.Context) {
	for ctx.Err() == nil {
		mirrors, err := workspace.Mirrors(ctx, w.mirrors(), w.options.Env)
		for _, mirror := range mirrors {
			err = errors.Join(err, mirror.Tidy(ctx, func(key string) bool { return w.over(ctx, key) }))
		}
		if err != nil && ctx.Err() == nil {
			w.Log.Warn("a mirror cannot be tidied", "error", w.masked(err))
		}
		if pause.For(ctx, time.Hour) != nil {
			return
		}
	}
}

// over reports whether a mirror has no more use for a run's refs. Those of a run
// that did not succeed stay for a day: they may hold edits that could not be sent.
func (w *worker) over(ctx context.Context, key string) bool {
	state := w.withKey(ctx, key)
	if state != nil && state.Parent != "" {
		state = w.withKey(ctx, flow.KeyOf(state.Parent, state.TraceID))
	}
	if state == nil {
		return false
	}
	return state.Status == Succeeded || state.Status.Ended() && time.Since(state.UpdatedAt) > 24*time.Hour
}
