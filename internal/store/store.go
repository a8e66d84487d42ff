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

	// prepared holds a statement for each query that SQLite has been asked: see [Store.prepare].
	prepared sync.Map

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
