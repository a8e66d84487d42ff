package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// heartbeatEvery is how often a worker says that it is there, and looks for new routes.
const heartbeatEvery = 500 * time.Millisecond

// worker is one call of Consume.
type worker struct {
	river.WorkerDefaults[runJob]
	*cluster
	*store.Consumer

	// working ends when the worker is to drain.
	working context.Context
	client  *river.Client[pgx.Tx]
	// joined has when each queue was added to the client, and heard has those that have given a job.
	joined map[string]time.Time
	heard  sync.Map
	// places holds a value for each run that counts towards the concurrency.
	// River's own limit is for each queue.
	places chan struct{}
	// busy is read-locked for each run that is being driven, and locked to drain.
	busy sync.RWMutex
}

// Consume implements [store.Cluster].
func (c *cluster) Consume(ctx context.Context, consumer *store.Consumer) error {
	w := &worker{cluster: c, Consumer: consumer, working: ctx, joined: map[string]time.Time{}, places: make(chan struct{}, consumer.Concurrency)}
	w.ID, w.StartedAt, w.State = c.process+"-"+rand.Text()[:4], time.Now(), "working"
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	if err := w.start(lasting); err != nil {
		return agent.Errorf(record.StoreFailed, "the queue in %s cannot be worked: %v", c.name, err)
	}
	w.Log.Info("worker started", "store", c.name, "agents", w.Agents, "labels", w.Labels, "concurrency", w.Concurrency)

	go w.standIn(ctx)

	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	drained := make(chan struct{})
	for draining, failing := ctx.Done(), false; ; {
		err := w.heartbeat(lasting)
		if err != nil && !failing {
			w.Log.Error("the database cannot be reached", "error", err)
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-draining:
			draining, w.State = nil, "draining"
			w.Log.Info("draining")
			go w.drain(lasting, drained)
		case <-drained:
			briefly, cancel := context.WithTimeout(lasting, margin)
			defer cancel()
			_, _ = c.pool.Exec(briefly, `DELETE FROM workers WHERE id = $1`, w.ID) // Otherwise it is listed as lost.
			return nil
		}
	}
}

// drain closes done once the runs have been let go. River then has a moment to
// record its jobs: with no database it would try for minutes, and the sweep needs no such record.
func (w *worker) drain(ctx context.Context, done chan<- struct{}) {
	defer close(done)
	go w.client.Stop(ctx) //nolint:errcheck // It fails only if its context ends.
	w.busy.Lock()
	defer w.busy.Unlock()
	select {
	case <-w.client.Stopped():
	case <-time.After(leaseTime / 3):
	}
}

func (w *worker) start(ctx context.Context) (err error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, w)
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepJob]) error { return w.sweep(ctx, w.Log) }))
	sweeps := river.NewPeriodicJob(river.PeriodicInterval(sweepEvery), func() (river.JobArgs, *river.InsertOpts) {
		return sweepJob{}, &river.InsertOpts{Queue: sweepQueue, MaxAttempts: 1}
	}, &river.PeriodicJobOpts{RunOnStart: true})
	w.client, err = river.NewClient(riverpgxv5.New(w.pool), &river.Config{
		Workers: workers, PeriodicJobs: []*river.PeriodicJob{sweeps}, Queues: map[string]river.QueueConfig{sweepQueue: {MaxWorkers: 1}},
		FetchCooldown: 10 * time.Millisecond, CompletedJobRetentionPeriod: 10 * time.Minute, Logger: slog.New(troubleOnly{w.Log.Handler()}),
	})
	if err != nil {
		return err
	}
	return w.client.Start(ctx)
}

// troubleOnly keeps River's routine messages out of a log.
type troubleOnly struct{ slog.Handler }

func (h troubleOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError && h.Handler.Enabled(ctx, level)
}

// heartbeat records that the worker is there, and joins the queues whose needs it meets.
func (w *worker) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTime/3)
	defer cancel()
	_, err := w.pool.Exec(ctx, `INSERT INTO workers VALUES ($1, now(), $2) ON CONFLICT (id) DO UPDATE SET seen = now(), about = $2`, w.ID, w.Worker)
	if err != nil || w.working.Err() != nil {
		return err
	}
	return errors.Join(w.leaveDeafQueues(ctx), w.joinQueues(ctx))
}

// Timeout is none, where River's default is a minute: a run has limits of its own.
func (*worker) Timeout(*river.Job[runJob]) time.Duration { return -1 }

// NextRetry stays soon, where River's default grows to weeks.
func (*worker) NextRetry(job *river.Job[runJob]) time.Time {
	return time.Now().Add(time.Duration(min(job.Attempt, 30)) * time.Second)
}

// Work drives a run in one job, from step to step, until it stops.
func (w *worker) Work(_ context.Context, job *river.Job[runJob]) error {
	w.heard.Store(job.Queue, true)
	if !w.busy.TryRLock() {
		return river.JobSnooze(0)
	}
	defer w.busy.RUnlock()
	select {
	case w.places <- struct{}{}:
	case <-time.After(time.Second):
		// It is full with the runs of its other queues, and another worker may not be.
		return river.JobSnooze(0)
	case <-w.working.Done():
		return river.JobSnooze(0)
	}
	vacate := sync.OnceFunc(func() { <-w.places })
	defer vacate()
	switch err := w.Take(w.working, job.Args.Run, vacate); {
	case errors.Is(err, record.Busy), errors.Is(err, record.NotFound):
		return nil // Should it still be due once it is let go, the sweep finds it.
	case err != nil && w.working.Err() != nil:
		return river.JobSnooze(0)
	default:
		return err
	}
}

// Workers implements [store.Cluster].
func (c *cluster) Workers(ctx context.Context) (workers []record.Worker, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		rows, _ := c.pool.Query(ctx, `SELECT about, seen, seen < now() - $1::interval,
			ARRAY(SELECT run_id FROM leases WHERE process = split_part(id, '-', 1) AND expires >= now() ORDER BY run_id)
			FROM workers ORDER BY about->>'host', about->>'startedAt'`, leaseTime)
		workers, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (worker record.Worker, err error) {
			var lost bool
			if err = row.Scan(&worker, &worker.SeenAt, &lost, &worker.Runs); lost {
				worker.State = "lost"
			}
			return worker, err
		})
		return err
	})
	return workers, err
}
