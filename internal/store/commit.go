package store

import (
	"cmp"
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
	c.mu.Lock()
	c.pending.scope = scopeOf(t.State)
	c.mu.Unlock()
	events, err := c.take(t.Events)
	if err != nil {
		return err
	}
	err = c.write(t, events)
	if err == nil {
		c.epoch, c.settings = max(c.epoch, 1), t.State.Settings
	}
	c.stored(events, err)
	return err
}

func (c *Claim) write(t *Transition, events batch) error {
	w := &writes{}
	c.addState(w, t)
	c.addParts(w, t)
	if len(events.body) > 0 {
		w.add(`INSERT INTO events (run_id, last_seq, first_seq, body) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, c.id, events.last, events.first, events.body)
	}
	s, state := c.store, t.State
	switch {
	case w.err != nil:
		return s.explain(w.err)
	case s.cluster != nil && state.Status != record.Queued:
		return s.explain(s.persist(context.Background(), func(ctx context.Context) error { return s.cluster.Pipeline(ctx, w.statements, c.owned) }))
	}
	return s.execute(w.statements, func(ctx context.Context, tx *sql.Tx, place int, changed int64) error {
		switch {
		case place > 0:
			return nil
		case s.cluster == nil || changed == 0:
			return c.owned(changed)
		}
		return s.cluster.Enqueue(ctx, tx, Job{Run: c.id, Needs: state.Needs(), Begun: len(state.Steps) > 0})
	})
}

// writes are a transition's statements. The first changes the run's row only if
// the claim still holds, and from then on keeps a new owner out.
type writes struct {
	statements []Statement
	err        error
}

func (w *writes) add(query string, args ...any) {
	w.statements = append(w.statements, Statement{query, args})
}

// text takes the results of [json.Marshal].
func (w *writes) text(encoded []byte, err error) string {
	w.err = cmp.Or(w.err, err)
	return string(encoded)
}

func (c *Claim) addState(w *writes, t *Transition) {
	rest := *t.State
	rest.Settings, rest.Steps, rest.InvocationUsage = nil, nil, nil
	state, summary := w.text(json.Marshal(&rest)), w.text(json.Marshal(&rest.Summary))
	due, stopped := moment(t.State.Due()), moment(stoppedAt(&rest))
	if c.store.cluster != nil && !rest.Roams() {
		due.Valid = false // Its files are on one machine.
	}
	if c.epoch == 0 {
		w.add(`INSERT INTO runs (id, created, kind, status, parent, epoch, owner, turns, tokens, cost, summary, state, due, stopped)
			VALUES ($1, $2, $3, $4, nullif($5, ''), 1, $6, $7, $8, $9, $10, $11, $12, $13)
			ON CONFLICT (id) DO UPDATE SET epoch = 1 WHERE runs.epoch = 1 AND runs.created = excluded.created`,
			c.id, rest.CreatedAt.UnixMicro(), rest.Kind, rest.Status, rest.Parent, ownerName(),
			t.Held.Turns, t.Held.Tokens, t.Held.CostUSD, summary, state, due, stopped)
		return
	}
	w.add(`UPDATE runs SET status = $1, turns = $2, tokens = $3, cost = $4, summary = $5, state = $6, due = $7, stopped = $8 WHERE id = $9 AND epoch = $10`,
		rest.Status, t.Held.Turns, t.Held.Tokens, t.Held.CostUSD, summary, state, due, stopped, c.id, c.epoch)
}

func (c *Claim) addParts(w *writes, t *Transition) {
	if t.State.Settings != c.settings {
		w.add(`INSERT INTO settings (run_id, body) VALUES ($1, $2) ON CONFLICT (run_id) DO UPDATE SET body = excluded.body`,
			c.id, w.text(json.Marshal(t.State.Settings)))
	}
	for _, place := range t.Steps {
		w.add(`INSERT INTO steps (run_id, place, body) VALUES ($1, $2, $3) ON CONFLICT (run_id, place) DO UPDATE SET body = excluded.body`,
			c.id, place, w.text(json.Marshal(&t.State.Steps[place])))
	}
	for _, session := range t.Conversations {
		w.add(`INSERT INTO conversations (id, total) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET total = excluded.total`,
			session.ID, w.text(json.Marshal(session.Total)))
	}
	for _, child := range t.Absorbed {
		w.add(`UPDATE runs SET turns = 0, tokens = 0, cost = 0 WHERE id = $1`, child)
	}
	for _, signal := range t.Handled {
		w.add(`DELETE FROM signals WHERE run_id = $1 AND sent = $2`, c.id, signal.Sent)
	}
}

// owned turns a write that matched no row into the loss of the claim.
func (c *Claim) owned(changed int64) error {
	if changed > 0 {
		return nil
	}
	return agent.Errorf(record.Busy, "run %s has been taken over by another process", c.id)
}

func scopeOf(s *flow.State) record.Scope {
	if s.Kind == record.KindGoal {
		return record.Scope{Kind: string(record.KindGoal), ID: s.ID}
	}
	return record.Scope{Kind: string(record.KindRun), ID: s.ID}
}
