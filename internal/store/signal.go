package store

import (
	"context"
	"database/sql"
	"time"
)

// pollEvery is how often a process looks for signals to the runs that it drives.
const pollEvery = 100 * time.Millisecond

// SignalKind is what a signal asks of a run's owner.
type SignalKind string

// The requests that reach a run from any process.
const (
	Cancel SignalKind = "cancel"
	Pause  SignalKind = "pause"
	Steer  SignalKind = "steer"
)

// Signal is a request that waits in the store until a transition handles it.
type Signal struct {
	Kind SignalKind
	Text string
	// Sent orders a run's signals and identifies each.
	Sent int64
}

// Send leaves a signal for whoever drives the run.
func (s *Store) Send(id string, signal Signal) error {
	err := s.transact(func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO signals (run_id, sent, kind, body) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			id, signal.Sent, signal.Kind, append([]byte{}, signal.Text...))
		return err
	})
	s.wake(id)
	return err
}

// Signals returns the signals that a run has not handled, oldest first.
func (s *Store) Signals(ctx context.Context, id string) ([]Signal, error) {
	return queryAll(ctx, s, func(row *Signal) []any { return []any{&row.Sent, &row.Kind, &row.Text} },
		`SELECT sent, kind, body FROM signals WHERE run_id = $1 ORDER BY sent`, id)
}

func (s *Store) wake(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if claim := s.claims[id]; claim != nil {
		claim.nudge()
	}
}

// pollSignals asks once for all the runs that this process drives.
func (s *Store) pollSignals() {
	// A store that fails here fails the next commit too, which reports it.
	ids, _ := queryAll(context.Background(), s, idColumn, `SELECT DISTINCT run_id FROM signals`)
	for _, id := range ids {
		s.wake(id)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.claims) == 0 {
		s.poller = nil
		return
	}
	s.poller.Reset(pollEvery)
}
