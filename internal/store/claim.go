package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// Claim is the sole right to change one run. [Claim.Append] may be called from
// any goroutine; the other methods from one at a time.
type Claim struct {
	// Since is a moment just before the claim was taken.
	Since time.Time

	store  *Store
	id     string
	unlock func()
	// held ends when the lock is lost or released.
	held context.Context
	drop context.CancelFunc
	// epoch is 0 until a new run's first commit.
	epoch int64
	// settings is what the store holds, so that it is written only when replaced.
	settings *record.Settings
	wake     chan struct{}

	// writing keeps the run's event batches in order.
	writing sync.Mutex

	mu sync.Mutex
	// pending holds the events after sequence flushed, up to sequence.
	pending  encoder
	flushed  int64
	sequence int64
	// latest is the newest stored batch, and changed is closed when it is replaced.
	latest  batch
	changed chan struct{}
	// broken is the write error after which nothing more may be stored.
	broken error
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
	err = s.transact(func(ctx context.Context, tx *sql.Tx) error {
		// This comes first: once it is done, no earlier owner can add to what is read.
		err := tx.QueryRowContext(ctx, `UPDATE runs SET epoch = epoch + 1, owner = $1 WHERE id = $2 RETURNING epoch`, ownerName(), id).Scan(&claim.epoch)
		if err != nil {
			return err
		}
		if state, err = load(ctx, tx, id); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, `SELECT coalesce(max(last_seq), 0) FROM events WHERE run_id = $1`, id).Scan(&sequence)
	})
	if err != nil {
		claim.Release()
		return nil, nil, err
	}
	claim.pending.scope = scopeOf(state)
	claim.settings, claim.sequence, claim.flushed = state.Settings, sequence, sequence
	return claim, state, nil
}

func ownerName() string {
	host, _ := os.Hostname() // A pid alone still helps.
	return fmt.Sprintf("pid %d on %s", os.Getpid(), host)
}

func (s *Store) lock(ctx context.Context, id string) (_ *Claim, err error) {
	claim := &Claim{store: s, id: id, wake: make(chan struct{}, 1), changed: make(chan struct{})}
	if claim.Since, err = s.Now(ctx); err != nil {
		return nil, err
	}
	claim.held, claim.drop = context.WithCancel(context.Background())
	claim.unlock, err = s.locks.Take(ctx, id, func(cause error) {
		claim.stored(batch{}, cause)
		claim.drop()
	})
	if errors.Is(err, record.Busy) {
		owner := "another process"
		_ = s.queryRow(ctx, []any{&owner}, `SELECT owner FROM runs WHERE id = $1`, id) // Only for the message.
		hint := fmt.Sprintf("watch it with: millrun replay %s --follow; stop it with: millrun cancel %s", id, id)
		if s.cluster != nil {
			hint = fmt.Sprintf("if that process has died, its lease runs out within %v: try again then. Otherwise %s", LeaseTime, hint)
		}
		return nil, agent.Errorf(record.Busy, "run %s is being driven by %s", id, owner).WithHint("%s", hint)
	} else if err != nil {
		return nil, s.explain(err)
	}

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
	if s.claims[c.id] == c { // One that was lost may have been taken again.
		delete(s.claims, c.id)
	}
	s.mu.Unlock()

	c.writing.Lock()
	defer c.writing.Unlock()
	c.unlock()
	c.drop()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.body, c.broken = nil, errors.New("the claim has been released")
	close(c.changed)
}

// Epoch numbers the run's owners. It is 0 until a new run's first commit.
func (c *Claim) Epoch() int64 { return c.epoch }

// Owner names this process, where the store is one that several machines share.
func (c *Claim) Owner() string {
	if c.store.cluster == nil {
		return ""
	}
	return ownerName()
}

// Held returns a context that ends once the claim is lost or released.
func (c *Claim) Held() context.Context { return c.held }

// Wake receives a value when the run has signals or its log has failed.
func (c *Claim) Wake() <-chan struct{} { return c.wake }

func (c *Claim) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
