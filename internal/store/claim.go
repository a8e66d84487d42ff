package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/crashpoint"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// Claim is the sole right to change one run. [Claim.Append] may be called from
// any goroutine; the other methods from one at a time.
type Claim struct {
	// Since is a moment just before the claim was taken.
	Since time.Time

	store *Store
	id    string
	lock  *flock.Flock
	// epoch is 0 until a new run's first commit.
	epoch int64
	// settings is what the store holds, so that it is written only when replaced.
	settings *record.Settings
	wake     chan struct{}

	mu sync.Mutex
	// scope is the kind in each event's scope, if that is not "run".
	scope string
	// pending holds the events after sequence flushed, up to sequence.
	pending  []byte
	flushed  int64
	sequence int64
	// latest is the newest stored batch, and changed is closed when it is replaced.
	latest  batch
	changed chan struct{}
	// broken is the write error after which nothing more may be stored.
	broken error
}

// Transition is one atomic change to a run.
type Transition struct {
	State *flow.State
	// Steps are the indexes of the steps that changed.
	Steps  []int
	Events []Entry
	// Handled signals are deleted.
	Handled []Signal
	// Held is what the run has spent or reserved.
	Held Spend
	// Conversations are those whose running total has changed.
	Conversations []agent.Session
}

// Spend is an amount of what a budget limits.
type Spend struct {
	Turns   int
	Tokens  int64
	CostUSD float64
}

// Create claims an unused id. The run exists from its first commit.
func (s *Store) Create(ctx context.Context, id string) (*Claim, error) {
	taken := agent.Errorf(record.InvalidInput, "there is already a run %q", id).WithHint("choose another --id, or continue it: millrun resume %s", id)
	claim, err := s.lock(ctx, id)
	if errors.Is(err, record.Busy) {
		return nil, taken
	} else if err != nil {
		return nil, err
	}
	if _, err := s.status(ctx, id); !errors.Is(err, record.NotFound) {
		claim.Release()
		if err == nil {
			err = taken
		}
		return nil, err
	}
	return claim, nil
}

// Claim takes over a stored run and returns its state. If a live process holds
// it, the error has the code [record.Busy].
func (s *Store) Claim(ctx context.Context, id string) (*Claim, *flow.State, error) {
	if _, err := s.status(ctx, id); err != nil {
		return nil, nil, err
	}
	claim, err := s.lock(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	var state *flow.State
	var sequence int64
	err = s.transact(func(tx *sql.Tx) (err error) {
		if state, err = load(ctx, tx, id); err != nil {
			return err
		}
		err = tx.QueryRow(`UPDATE runs SET epoch = epoch + 1, owner = $1 WHERE id = $2 RETURNING epoch`, ownerName(), id).Scan(&claim.epoch)
		if err != nil {
			return err
		}
		return tx.QueryRow(`SELECT coalesce(max(last_seq), 0) FROM events WHERE run_id = $1`, id).Scan(&sequence)
	})
	if err != nil {
		claim.Release()
		return nil, nil, err
	}
	claim.settings, claim.sequence, claim.flushed = state.Settings, sequence, sequence
	return claim, state, nil
}

func ownerName() string {
	host, _ := os.Hostname() // A pid alone still helps.
	return fmt.Sprintf("pid %d on %s", os.Getpid(), host)
}

func (s *Store) lockFile(id string) *flock.Flock {
	return flock.New(filepath.Join(s.locksDir, id+".lock"))
}

func (s *Store) lock(ctx context.Context, id string) (*Claim, error) {
	// A reader that asks whether the run is owned holds the lock for an instant.
	briefly, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	lock, since := s.lockFile(id), time.Now()
	if _, err := lock.TryLockContext(briefly, 2*time.Millisecond); err != nil {
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return nil, s.explain(err)
		}
		owner := "another process"
		_ = s.db.QueryRowContext(ctx, `SELECT owner FROM runs WHERE id = $1`, id).Scan(&owner) // Only for the message.
		return nil, agent.Errorf(record.Busy, "run %s is being driven by %s", id, owner).
			WithHint("watch it with: millrun replay %s --follow; stop it with: millrun cancel %s", id, id)
	}

	claim := &Claim{Since: since, store: s, id: id, lock: lock, wake: make(chan struct{}, 1), changed: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims[id] = claim
	if s.poller == nil {
		s.poller = time.AfterFunc(pollEvery, s.pollSignals)
	}
	return claim, nil
}

// Release gives the run up. Events that no commit followed are dropped.
func (c *Claim) Release() {
	s := c.store
	s.mu.Lock()
	delete(s.claims, c.id)
	s.mu.Unlock()

	s.writing.Lock()
	defer s.writing.Unlock()
	c.lock.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending, c.broken = nil, errors.New("the claim has been released")
	close(c.changed)
}

// Stored reports whether the run has had its first commit.
func (c *Claim) Stored() bool { return c.epoch > 0 }

// Wake receives a value when the run has signals or its log has failed.
func (c *Claim) Wake() <-chan struct{} { return c.wake }

func (c *Claim) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Commit stores a transition and every event before it, synced. After an error
// the claim is useless and the store holds the previous transition.
func (c *Claim) Commit(t *Transition) error {
	defer crashpoint.Around("transition")()
	c.store.writing.Lock()
	defer c.store.writing.Unlock()
	if t.State.Kind == record.KindGoal {
		c.mu.Lock()
		c.scope = string(record.KindGoal)
		c.mu.Unlock()
	}
	events, err := c.take(t.Events)
	if err != nil {
		return err
	}
	err = c.store.transact(func(tx *sql.Tx) error {
		if err := c.writeState(tx, t); err != nil {
			return err
		}
		if err := c.writeParts(tx, t); err != nil {
			return err
		}
		return c.writeBatch(tx, events)
	})
	c.stored(events, err)
	return err
}

func (c *Claim) writeState(tx *sql.Tx, t *Transition) error {
	rest := *t.State
	rest.Settings, rest.Steps, rest.InvocationUsage = nil, nil, nil
	state, err := json.Marshal(&rest)
	if err != nil {
		return err
	}
	summary, err := json.Marshal(&rest.Summary)
	if err != nil {
		return err
	}
	due, stopped := moment(t.State.Due()), moment(stoppedAt(&rest))
	if c.epoch == 0 {
		c.epoch = 1
		_, err := tx.Exec(`INSERT INTO runs (id, created, kind, status, parent, epoch, owner, turns, tokens, cost, summary, state, due, stopped)
			VALUES ($1, $2, $3, $4, nullif($5, ''), 1, $6, $7, $8, $9, $10, $11, $12, $13)`,
			c.id, rest.CreatedAt.UnixMicro(), rest.Kind, rest.Status, rest.Parent, ownerName(),
			t.Held.Turns, t.Held.Tokens, t.Held.CostUSD, string(summary), string(state), due, stopped)
		return err
	}
	return c.owned(tx.Exec(`UPDATE runs SET status = $1, turns = $2, tokens = $3, cost = $4, summary = $5, state = $6, due = $7, stopped = $8
		WHERE id = $9 AND epoch = $10`,
		rest.Status, t.Held.Turns, t.Held.Tokens, t.Held.CostUSD, string(summary), string(state), due, stopped, c.id, c.epoch))
}

// owned turns a write that matched no row into the loss of the claim.
func (c *Claim) owned(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return agent.Errorf(record.Busy, "run %s has been taken over by another process", c.id)
}

func (c *Claim) writeParts(tx *sql.Tx, t *Transition) error {
	if t.State.Settings != c.settings {
		body, err := json.Marshal(t.State.Settings)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO settings (run_id, body) VALUES ($1, $2)
			ON CONFLICT (run_id) DO UPDATE SET body = excluded.body`, c.id, string(body)); err != nil {
			return err
		}
		c.settings = t.State.Settings
	}
	for _, place := range t.Steps {
		body, err := json.Marshal(&t.State.Steps[place])
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO steps (run_id, place, body) VALUES ($1, $2, $3)
			ON CONFLICT (run_id, place) DO UPDATE SET body = excluded.body`, c.id, place, string(body)); err != nil {
			return err
		}
	}
	for _, session := range t.Conversations {
		total, err := json.Marshal(session.Total)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO conversations (id, total) VALUES ($1, $2)
			ON CONFLICT (id) DO UPDATE SET total = excluded.total`, session.ID, string(total)); err != nil {
			return err
		}
	}
	for _, signal := range t.Handled {
		if _, err := tx.Exec(`DELETE FROM signals WHERE run_id = $1 AND sent = $2`, c.id, signal.Sent); err != nil {
			return err
		}
	}
	return nil
}
