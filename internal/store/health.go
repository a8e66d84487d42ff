package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// Owners lists the runs that are stored as running, and who holds each.
func (s *Store) Owners(ctx context.Context) ([]record.Owner, error) {
	owners, err := queryAll(ctx, s, func(o *record.Owner) []any { return []any{&o.Run, &o.Process, &o.Epoch} },
		`SELECT id, owner, epoch FROM runs WHERE status = 'running' ORDER BY created`)
	ids := make([]string, len(owners))
	for i, owner := range owners {
		ids[i] = owner.Run
	}
	driven := s.drivenAmong(ctx, ids)
	for i, id := range ids {
		owners[i].Alive = driven[id] || s.driven(ctx, id)
	}
	return append([]record.Owner{}, owners...), s.explain(err)
}

// Health reads the whole store, and changes nothing.
func (s *Store) Health(ctx context.Context) (*record.StoreHealth, error) {
	health := &record.StoreHealth{Path: s.path, Format: schemaVersion, Runs: map[record.Status]int{}, Damage: []record.Damage{}}
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(s.path + suffix); err == nil {
			health.Bytes += info.Size()
		}
	}
	if s.cluster != nil {
		if err := s.queryRow(ctx, []any{&health.Bytes}, `SELECT pg_database_size(current_database())`); err != nil {
			return nil, s.explain(err)
		}
	} else if problem := s.fileProblem(ctx); problem != "" {
		health.Damage = append(health.Damage, record.Damage{Part: record.PartFile, Problem: problem, Repair: "rebuild the file from every row that can still be read"})
		return health, ctx.Err()
	}

	runs, err := queryAll(ctx, s, func(row *listed) []any { return []any{&row.id, &row.status, &row.summary} },
		`SELECT id, status, summary FROM runs ORDER BY created`)
	if err != nil {
		return nil, s.explain(err)
	}
	for _, run := range runs {
		health.Runs[run.status]++
		var damage []record.Damage
		if err := s.view(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
			damage, err = examine(ctx, tx, run)
			return err
		}); err != nil {
			return nil, err
		}
		health.Damage = append(health.Damage, damage...)
	}
	return health, nil
}

func examine(ctx context.Context, tx *sql.Tx, run listed) ([]record.Damage, error) {
	var found []record.Damage
	add := func(part record.Part, problem, repair string) {
		found = append(found, record.Damage{Run: run.id, Part: part, Problem: problem, Repair: repair})
	}
	state, err := load(ctx, tx, run.id)
	switch {
	case errors.Is(err, record.Incompatible):
		return nil, nil // A newer millrun's record is not ours to judge.
	case errors.Is(err, record.RecordCorrupt) && state == nil:
		add(record.PartRecord, "its state cannot be read", "remove the run; the backup, and its worktree, refs and branch, stay")
		return found, nil
	case errors.Is(err, record.RecordCorrupt):
		add(record.PartSteps, "the history of a step cannot be read", "drop that history; the run can then be resumed")
	case err != nil:
		return nil, err
	}
	if summary := run.decode(); summary.Error != nil && summary.Error.Code == record.RecordCorrupt && state.Version == flow.Version {
		add(record.PartSummary, "its line in the list cannot be read", "write it again from the run's state")
	}
	holes, err := logHoles(ctx, tx, run.id)
	for _, hole := range holes {
		add(record.PartLog, fmt.Sprintf("events %d to %d cannot be read", hole.first, hole.last), "put markers in their place, so that the rest can be replayed")
	}
	return found, err
}

// logHoles returns the ranges of a run's events that are missing or unreadable.
func logHoles(ctx context.Context, tx *sql.Tx, id string) ([]batch, error) {
	rows, err := tx.QueryContext(ctx, `SELECT first_seq, last_seq, body FROM events WHERE run_id = $1 ORDER BY last_seq`, id)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var holes []batch
	var seen int64
	for rows.Next() {
		var events batch
		if err := rows.Scan(&events.first, &events.last, &events.body); err != nil {
			return nil, err
		}
		switch {
		case !events.whole():
			holes = append(holes, batch{first: seen + 1, last: events.last})
		case events.first > seen+1:
			holes = append(holes, batch{first: seen + 1, last: events.first - 1})
		}
		seen = events.last
	}
	return holes, rows.Err()
}
