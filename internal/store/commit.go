package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/crashpoint"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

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
	// Absorbed are children whose spending is from now on part of Held.
	Absorbed []string
	// Conversations are those whose running total has changed.
	Conversations []agent.Session
}

// Spend is an amount of what a budget limits.
type Spend struct {
	Turns   int
	Tokens  int64
	CostUSD float64
}

// Commit stores a transition and every event before it, synced. After an error
// the claim is useless and the store holds the previous transition.
func (c *Claim) Commit(t *Transition) error {
	defer crashpoint.Around("transition")()
	c.writing.Lock()
	defer c.writing.Unlock()
	if t.State.Kind == record.KindGoal {
		c.mu.Lock()
		c.scope = string(record.KindGoal)
		c.mu.Unlock()
	}
	events, err := c.take(t.Events)
	if err != nil {
		return err
	}
	err = c.store.transact(func(ctx context.Context, tx *sql.Tx) error {
		if err := c.writeState(ctx, tx, t); err != nil {
			return err
		}
		if err := c.writeParts(ctx, tx, t); err != nil {
			return err
		}
		if s := t.State; c.store.cluster != nil && s.Status == record.Queued {
			if err := c.store.cluster.Enqueue(ctx, tx, Job{Run: c.id, Needs: s.Needs(), Begun: len(s.Steps) > 0}); err != nil {
				return err
			}
		}
		return c.writeBatch(ctx, tx, events)
	})
	if err == nil {
		c.epoch, c.settings = max(c.epoch, 1), t.State.Settings
	}
	c.stored(events, err)
	return err
}

func (c *Claim) writeState(ctx context.Context, tx *sql.Tx, t *Transition) error {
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
	if c.store.cluster != nil && !rest.Roams() {
		due.Valid = false // Its files are on one machine.
	}
	if c.epoch == 0 {
		return c.owned(tx.ExecContext(ctx, `INSERT INTO runs (id, created, kind, status, parent, epoch, owner, turns, tokens, cost, summary, state, due, stopped)
			VALUES ($1, $2, $3, $4, nullif($5, ''), 1, $6, $7, $8, $9, $10, $11, $12, $13)
			ON CONFLICT (id) DO UPDATE SET epoch = 1 WHERE runs.epoch = 1 AND runs.created = excluded.created`,
			c.id, rest.CreatedAt.UnixMicro(), rest.Kind, rest.Status, rest.Parent, ownerName(),
			t.Held.Turns, t.Held.Tokens, t.Held.CostUSD, string(summary), string(state), due, stopped))
	}
	return c.owned(tx.ExecContext(ctx, `UPDATE runs SET status = $1, turns = $2, tokens = $3, cost = $4, summary = $5, state = $6, due = $7, stopped = $8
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

func (c *Claim) writeParts(ctx context.Context, tx *sql.Tx, t *Transition) error {
	if t.State.Settings != c.settings {
		body, err := json.Marshal(t.State.Settings)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO settings (run_id, body) VALUES ($1, $2)
			ON CONFLICT (run_id) DO UPDATE SET body = excluded.body`, c.id, string(body)); err != nil {
			return err
		}
	}
	for _, place := range t.Steps {
		body, err := json.Marshal(&t.State.Steps[place])
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO steps (run_id, place, body) VALUES ($1, $2, $3)
			ON CONFLICT (run_id, place) DO UPDATE SET body = excluded.body`, c.id, place, string(body)); err != nil {
			return err
		}
	}
	for _, session := range t.Conversations {
		total, err := json.Marshal(session.Total)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO conversations (id, total) VALUES ($1, $2)
			ON CONFLICT (id) DO UPDATE SET total = excluded.total`, session.ID, string(total)); err != nil {
			return err
		}
	}
	for _, child := range t.Absorbed {
		if _, err := tx.ExecContext(ctx, `UPDATE runs SET turns = 0, tokens = 0, cost = 0 WHERE id = $1`, child); err != nil {
			return err
		}
	}
	for _, signal := range t.Handled {
		if _, err := tx.ExecContext(ctx, `DELETE FROM signals WHERE run_id = $1 AND sent = $2`, c.id, signal.Sent); err != nil {
			return err
		}
	}
	return nil
}
