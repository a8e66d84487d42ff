package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// Get returns a run as it was last committed. A run whose process has died
// reads as waiting for recovery, or as queued if it is a worker's.
func (s *Store) Get(ctx context.Context, id string) (*flow.State, error) {
	var state *flow.State
	if err := s.view(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		state, err = load(ctx, tx, id)
		return err
	}); err != nil {
		return nil, err
	}
	if s.markIfOrphaned(ctx, &state.Summary) {
		for i, step := range state.Steps {
			if step.Status == record.StepRunning {
				state.Steps[i].Status, step.Attempts[len(step.Attempts)-1].Status = record.StepInterrupted, record.StepInterrupted
				if state.Waiting != nil {
					state.Waiting.Step = step.ID
				}
			}
		}
	}
	return state, nil
}

// load returns a state beside an error only if nothing but its steps is damaged.
func load(ctx context.Context, tx *sql.Tx, id string) (*flow.State, error) {
	var body, settings []byte
	err := tx.QueryRowContext(ctx, `SELECT state, (SELECT body FROM settings WHERE run_id = id) FROM runs WHERE id = $1`, id).Scan(&body, &settings)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, notFound(id)
	} else if err != nil {
		return nil, err
	}
	state := &flow.State{}
	if err := errors.Join(json.Unmarshal(body, state), json.Unmarshal(settings, &state.Settings)); err != nil {
		if state.Version > flow.Version {
			_, err = flow.For(state)
			return nil, err
		}
		return nil, corrupt(id, err)
	}
	if state.ID != id || state.Settings == nil || len(state.TraceID) != 32 {
		return nil, corrupt(id, errors.New("essential fields are missing"))
	}

	state.Steps, err = loadSteps(ctx, tx, id)
	return state, err
}

func loadSteps(ctx context.Context, tx *sql.Tx, id string) ([]record.Step, error) {
	type stored struct {
		place int
		body  []byte
	}
	rows, err := collect(ctx, tx, func(row *stored) []any { return []any{&row.place, &row.body} },
		`SELECT place, body FROM steps WHERE run_id = $1 ORDER BY place`, id)
	if err != nil {
		return nil, err
	}
	steps := make([]record.Step, len(rows))
	for i, row := range rows {
		if row.place != i {
			return nil, corrupt(id, fmt.Errorf("step %d is missing", i+1))
		}
		if err := decodeStep(row.body, &steps[i]); err != nil {
			return nil, corrupt(id, err)
		}
	}
	return steps, nil
}

func decodeStep(body []byte, step *record.Step) error {
	err := json.Unmarshal(body, step)
	if err == nil && (step.ID == "" || step.Status == record.StepRunning && len(step.Attempts) == 0) {
		err = errors.New("a step is incomplete")
	}
	return err
}

func (s *Store) status(ctx context.Context, id string) (record.Status, error) {
	var status record.Status
	err := s.queryRow(ctx, []any{&status}, `SELECT status FROM runs WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return "", notFound(id)
	}
	return status, s.explain(err)
}

// Driven reports whether a live process holds a stored run.
func (s *Store) Driven(ctx context.Context, id string) (bool, error) {
	if _, err := s.status(ctx, id); err != nil {
		return false, err
	}
	held, err := s.locks.Held(ctx, id)
	return held, s.explain(err)
}

// driven is true when in doubt: a store that fails says so at the next read.
func (s *Store) driven(ctx context.Context, id string) bool {
	held, err := s.locks.Held(ctx, id)
	return held || err != nil
}

// drivenAmong returns runs that are certainly held, where asking about many at once is cheaper.
func (s *Store) drivenAmong(ctx context.Context, ids []string) map[string]bool {
	if s.cluster == nil || len(ids) == 0 {
		return nil
	}
	held, _ := s.cluster.HeldAmong(ctx, ids) // The caller asks about each of the others.
	return setOf(held)
}

func setOf(ids []string) map[string]bool {
	set := map[string]bool{}
	for _, id := range ids {
		set[id] = true
	}
	return set
}

func (s *Store) markIfOrphaned(ctx context.Context, run *record.Summary) bool {
	if run.Status != record.Running || s.driven(ctx, run.ID) {
		return false
	}
	// The owner may have finished, rather than died, since the record was read, and another begun.
	if status, _ := s.status(ctx, run.ID); status != record.Running || s.driven(ctx, run.ID) {
		return false
	}
	if run.Queue {
		run.Status = record.Queued
		return true
	}
	run.Status = record.Waiting
	run.Waiting = &record.Wait{For: record.NeedRecovery, Message: "the process that drove this run has died"}
	run.Error = &agent.Error{Code: record.Interrupted, Message: run.Waiting.Message, Retryable: true}
	return true
}

// Filter selects runs. Zero fields select everything.
type Filter struct {
	Status record.Status
	Kind   record.Kind
	// Before is the id of the last run of the previous page.
	Before string
	Limit  int
}

// List returns up to filter.Limit runs, newest first. A damaged record is
// listed with an error of its own and hides no other. The runs that attempt a
// goal's tasks are left out, as those are steps of the goal.
func (s *Store) List(ctx context.Context, filter Filter) ([]record.Summary, error) {
	filter.Limit = cmp.Or(filter.Limit, math.MaxInt)
	last := listed{created: math.MaxInt64, id: filter.Before}
	if filter.Before != "" {
		err := s.queryRow(ctx, []any{&last.created}, `SELECT created FROM runs WHERE id = $1`, filter.Before)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, notFound(filter.Before)
		} else if err != nil {
			return nil, s.explain(err)
		}
	}
	runs := []record.Summary{}
	for {
		page, err := s.page(ctx, filter, last)
		if err != nil {
			return nil, s.explain(err)
		}
		var running []string
		for _, row := range page {
			if row.status == record.Running {
				running = append(running, row.id)
			}
		}
		driven := s.drivenAmong(ctx, running)
		for _, last = range page {
			run := last.decode()
			if !driven[run.ID] {
				s.markIfOrphaned(ctx, &run)
			}
			if filter.Status != "" && run.Status != filter.Status {
				continue
			}
			if runs = append(runs, run); len(runs) == filter.Limit {
				return runs, nil
			}
		}
		if len(page) < filter.Limit {
			return runs, nil
		}
	}
}

// listed is a row of a list, before its summary is decoded.
type listed struct {
	id      string
	created int64
	kind    record.Kind
	status  record.Status
	summary []byte
}

func (row *listed) columns() []any {
	return []any{&row.id, &row.created, &row.kind, &row.status, &row.summary}
}

func (s *Store) page(ctx context.Context, filter Filter, after listed) ([]listed, error) {
	return queryAll(ctx, s, (*listed).columns,
		filter.query(), after.created, after.id, filter.Kind, filter.Status, filter.Limit)
}

// query names only what the filter selects by, so that an index serves it.
func (f Filter) query() string {
	const columns = `SELECT id, created, kind, status, summary FROM runs WHERE (created, id) < ($1, $2) AND (parent IS NULL OR kind <> 'goal') AND `
	query := columns + `$3 = '' AND $4 = ''`
	switch {
	case f.Status != "":
		query = columns + `($3 = '' OR kind = $3) AND status = $4`
		// Runs that are stored as running may turn out to have lost their process.
		if f.Status == record.Waiting || f.Status == record.Queued {
			query += ` UNION ALL ` + columns + `($3 = '' OR kind = $3) AND status = 'running'`
		}
	case f.Kind != "":
		query = columns + `kind = $3 AND $4 = ''`
	}
	return query + ` ORDER BY created DESC, id DESC LIMIT $5`
}

func (row listed) decode() record.Summary {
	var run record.Summary
	err := json.Unmarshal(row.summary, &run)
	if err == nil && run.ID != row.id {
		err = errors.New("essential fields are missing")
	}
	if err != nil {
		return record.Summary{
			SchemaVersion: record.RunSchema, ID: row.id, Kind: row.kind, Status: row.status,
			CreatedAt: time.UnixMicro(row.created), Usage: agent.UnknownUsage(), Error: corrupt(row.id, err),
		}
	}
	return run
}

// HeldByKin sums what a run's parent, siblings or children have spent or
// reserved. They share one budget.
func (s *Store) HeldByKin(ctx context.Context, id, head string) (Spend, error) {
	var held Spend
	err := s.queryRow(ctx, []any{&held.Turns, &held.Tokens, &held.CostUSD}, `SELECT coalesce(sum(turns), 0), coalesce(sum(tokens), 0), coalesce(sum(cost), 0)
		FROM runs WHERE (id = $1 OR parent = $1) AND id <> $2`, head, id)
	return held, s.explain(err)
}

// Conversation returns what is known of a conversation from earlier runs.
func (s *Store) Conversation(ctx context.Context, id string) (agent.Session, error) {
	session := agent.Session{ID: id}
	var total []byte
	err := s.queryRow(ctx, []any{&total}, `SELECT total FROM conversations WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return session, nil
	} else if err != nil {
		return session, s.explain(err)
	}
	return session, s.explain(json.Unmarshal(total, &session.Total))
}
