// Package store keeps runs and their events in a database that many processes
// share.
//
// Anyone may read. To write, a process takes a [Claim] on a run: a file lock,
// which the system drops when the process dies, and an epoch that every
// transaction checks.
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
	db *sql.DB
	// path is the database file; it is empty for a store in memory.
	path     string
	locksDir string
	closed   atomic.Bool

	// writing keeps each run's event batches in order.
	writing sync.Mutex

	mu      sync.Mutex
	claims  map[string]*Claim
	unsaved map[*Claim]bool
	flusher *time.Timer
	poller  *time.Timer
}

// Close closes the database. Every claim must have been released.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.closed.Store(true)
	return s.db.Close()
}

// transact runs work in one transaction, synced before it returns. It takes no
// context: a transition that has been decided is never abandoned half way.
func (s *Store) transact(work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(context.Background(), nil)
	if err != nil {
		return s.explain(err)
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // The first error says more.
		return s.explain(err)
	}
	return s.explain(tx.Commit())
}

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
	return agent.Errorf(record.StoreFailed, "the store %s failed: %v", s.path, err).WithHint("%s", remedy(err))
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
