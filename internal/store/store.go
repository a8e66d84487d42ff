// Package store keeps runs and their events in a database that many processes
// share.
//
// Anyone may read. To write, a process takes a [Claim] on a run: a lock that
// ends with the process, and an epoch that every transaction checks.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Store is safe for concurrent use.
type Store struct {
	db    *sql.DB
	locks Locks
	// cluster is nil for SQLite.
	cluster Cluster
	// path names the database; it is empty for a store in memory.
	path   string
	closed atomic.Bool

	// flushing lets one flush run at a time.
	flushing sync.Mutex

	mu      sync.Mutex
	claims  map[string]*Claim
	unsaved map[*Claim]bool
	flusher *time.Timer
	poller  *time.Timer
	// round is the next one that followers can join.
	round *round
}

func newStore(path string, locks Locks) *Store {
	return &Store{path: path, locks: locks, claims: map[string]*Claim{}, unsaved: map[*Claim]bool{}}
}

// Close closes the store. Every claim must have been released.
func (s *Store) Close() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	if s.closed.Store(true); s.cluster != nil {
		return nil
	}
	return s.db.Close()
}

// persist sees work through a brief outage of a cluster's database.
func (s *Store) persist(ctx context.Context, work func(context.Context) error) error {
	switch {
	case s.closed.Load():
		return sql.ErrConnDone
	case s.cluster == nil:
		return work(ctx)
	}
	return s.cluster.Persist(ctx, work)
}

// transact runs work in one transaction, synced before it returns. It takes no
// context: a transition that has been decided is never abandoned half way. If the
// reply to a commit is lost work runs again, so it must be harmless to repeat.
func (s *Store) transact(work func(context.Context, *sql.Tx) error) error {
	return s.inTransaction(context.Background(), nil, work)
}

// view runs work on one consistent state of the store.
func (s *Store) view(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if s.cluster != nil {
		options.Isolation = sql.LevelRepeatableRead
	}
	return s.inTransaction(ctx, options, work)
}

func (s *Store) inTransaction(ctx context.Context, options *sql.TxOptions, work func(context.Context, *sql.Tx) error) error {
	return s.explain(s.persist(ctx, func(ctx context.Context) error {
		life := ctx
		if s.cluster == nil {
			// A cancelled transaction may cost the connection, which is all of a store in memory.
			life = context.WithoutCancel(ctx)
		}
		tx, err := s.db.BeginTx(life, options)
		if err != nil {
			return err
		}
		if err := work(ctx, tx); err != nil {
			_ = tx.Rollback() // The first error says more.
			return err
		}
		return tx.Commit()
	}))
}

// queryRow reads one row into columns.
func (s *Store) queryRow(ctx context.Context, columns []any, query string, args ...any) error {
	return s.persist(ctx, func(ctx context.Context) error { return s.db.QueryRowContext(ctx, query, args...).Scan(columns...) })
}

// queryAll is [collect] outside a transaction.
func queryAll[Row any](ctx context.Context, s *Store, columns func(*Row) []any, query string, args ...any) (rows []Row, err error) {
	err = s.persist(ctx, func(ctx context.Context) error {
		rows, err = collect(ctx, s.db, columns, query, args...)
		return err
	})
	return rows, s.explain(err)
}

func idColumn(id *string) []any { return []any{id} }

// querier is the database, or a transaction on it.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// collect returns the rows of a query. columns says where in a row each goes.
func collect[Row any](ctx context.Context, from querier, columns func(*Row) []any, query string, args ...any) ([]Row, error) {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []Row
	for rows.Next() {
		var row Row
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// explain gives a database error a code and a next step.
func (s *Store) explain(err error) error {
	if _, coded := errors.AsType[*agent.Error](err); coded || err == nil {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if errors.Is(err, sqlite3.INTERRUPT) { // Only the end of a context interrupts a query.
		return context.Canceled
	}
	if s.closed.Load() {
		return agent.Errorf(record.StoreFailed, "the store has been closed, with its runtime")
	}
	failure := agent.Errorf(record.StoreFailed, "the store %s failed: %v", s.path, err)
	if s.cluster != nil {
		return failure.WithHint("check that the database is up and can be reached, then try again; nothing that was recorded is lost")
	}
	return failure.WithHint("%s", remedy(err))
}

func notFound(id string) error {
	return agent.Errorf(record.NotFound, "there is no run %q", id).WithHint("see the runs: millrun list")
}

func corrupt(id string, cause error) *agent.Error {
	return &agent.Error{
		Code:    record.RecordCorrupt,
		Message: fmt.Sprintf("the record of run %s is damaged: %v", id, cause),
		Hint:    "other runs are not affected; see what can be done: millrun store repair",
	}
}
