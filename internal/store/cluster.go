package store

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// LeaseTime is how long a run on a cluster stays its holder's after a renewal. It
// is also the longest outage of the database that interrupts no agent.
const LeaseTime = 15 * time.Second

// Cluster is a database that many machines share, with its locks and its queue.
// The store's own tables and queries are the same there as in SQLite.
type Cluster interface {
	Locks

	// DB has the store's schema. Name says where it is, with no password.
	DB() *sql.DB
	Name() string
	// Persist calls work again for as long as it fails through an outage that
	// may be brief, such as a restart. work must be harmless to repeat.
	Persist(ctx context.Context, work func(context.Context) error) error
	// Pipeline makes one transaction of statements that it sends all at once. It
	// commits unless accept, told how many rows the first has changed, refuses.
	Pipeline(ctx context.Context, statements []Statement, accept func(changed int64) error) error
	// HeldAmong is [Locks.Held] for many runs: it returns those that are held.
	HeldAmong(ctx context.Context, ids []string) ([]string, error)

	// Enqueue has a worker called for a run, if tx commits.
	Enqueue(ctx context.Context, tx *sql.Tx, job Job) error
	// Consume calls a worker for the runs that it can take, until ctx has ended
	// and those calls have returned.
	Consume(ctx context.Context, consumer *Consumer) error
	// Setback returns the error with which a worker last failed to begin a queued run, if one has.
	Setback(ctx context.Context, id string) (string, error)
	// Workers lists the processes that consume, or lately did.
	Workers(ctx context.Context) ([]record.Worker, error)
}

// Statement is a write that both databases accept.
type Statement struct {
	SQL  string
	Args []any
}

// Job is a run that waits for a worker.
type Job struct {
	Run   string
	Needs flow.Needs
	// Begun says that the run has done work already, and so goes first.
	Begun bool
}

// Consumer is a worker as a cluster's queue sees it.
type Consumer struct {
	record.Worker

	Log *slog.Logger
	// Can reports whether the worker has what some runs need.
	Can func(flow.Needs) bool
	// Take drives a run. It may call idle to say that it only waits for others
	// from then on, and so no longer counts towards the worker's concurrency.
	Take func(ctx context.Context, id string, idle func()) error
}

// OnCluster returns the store in a cluster's database. Closing it leaves that open.
func OnCluster(cluster Cluster) *Store {
	s := newStore(cluster.Name(), cluster)
	s.db, s.cluster = cluster.DB(), cluster
	return s
}

// Cluster returns nil for a store on one machine.
func (s *Store) Cluster() Cluster { return s.cluster }

// Workers lists a cluster's workers. A store on one machine has none.
func (s *Store) Workers(ctx context.Context) ([]record.Worker, error) {
	if s.cluster == nil {
		return []record.Worker{}, nil
	}
	workers, err := s.cluster.Workers(ctx)
	return workers, s.explain(err)
}
