package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Repair backs the store up and mends all its damage, which it returns. With no
// damage it does nothing. It refuses while any run is live.
func (s *Store) Repair(ctx context.Context) (mended []record.Damage, backup string, err error) {
	health, err := s.Health(ctx)
	if err != nil || len(health.Damage) == 0 {
		return []record.Damage{}, "", err
	}
	if s.cluster != nil {
		return nil, "", agent.Errorf(record.InvalidInput, "a repair begins with a backup, which millrun cannot take of %s", s.path).
			WithHint("restore the damaged rows from the database's own backups; millrun store health lists them")
	}
	if live := s.liveRuns(ctx); len(live) > 0 {
		return nil, "", agent.Errorf(record.Busy, "the store is in use by run %s", live[0]).WithHint("let it finish, or pause or cancel it, then repair")
	}
	if backup, err = s.backUp(ctx); err != nil {
		return nil, "", s.explain(err)
	}
	if health.Damage[0].Part == record.PartFile {
		mended = health.Damage
		if err := s.rebuild(ctx); err != nil {
			return nil, backup, s.explain(err)
		}
		// The rows that were lost leave damage of the narrower kinds.
		if health, err = s.Health(ctx); err != nil {
			return nil, backup, err
		}
	}
	for _, damage := range health.Damage {
		if err := s.mend(ctx, damage); err != nil {
			return mended, backup, err
		}
		mended = append(mended, damage)
	}
	return mended, backup, nil
}

func (s *Store) mend(ctx context.Context, damage record.Damage) error {
	claim, err := s.lock(ctx, damage.Run)
	if err != nil {
		return err
	}
	defer claim.Release()
	mend, ok := map[record.Part]func(context.Context, *sql.Tx, string) error{
		record.PartRecord: removeRun, record.PartSteps: dropBadSteps, record.PartSummary: rewriteSummary, record.PartLog: fillLog,
	}[damage.Part]
	if !ok {
		return s.explain(errors.New(damage.Problem))
	}
	return s.transact(func(_ context.Context, tx *sql.Tx) error { return mend(ctx, tx, damage.Run) })
}

func removeRun(ctx context.Context, tx *sql.Tx, id string) error {
	for _, table := range []string{"settings", "steps", "events", "signals"} {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE run_id = $1`, id); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM runs WHERE id = $1`, id)
	return err
}

func dropBadSteps(ctx context.Context, tx *sql.Tx, id string) error {
	bodies, err := collect(ctx, tx, func(body *string) []any { return []any{body} }, `SELECT body FROM steps WHERE run_id = $1 ORDER BY place`, id)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM steps WHERE run_id = $1`, id); err != nil {
		return err
	}
	for place, body := range slices.DeleteFunc(bodies, func(body string) bool { return decodeStep([]byte(body), &record.Step{}) != nil }) {
		if _, err := tx.ExecContext(ctx, `INSERT INTO steps (run_id, place, body) VALUES ($1, $2, $3)`, id, place, body); err != nil {
			return err
		}
	}
	return nil
}

func rewriteSummary(ctx context.Context, tx *sql.Tx, id string) error {
	state, err := load(ctx, tx, id)
	if err != nil {
		return err
	}
	summary, err := json.Marshal(&state.Summary)
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE runs SET summary = $1 WHERE id = $2`, string(summary), id)
	}
	return err
}

// fillLog replaces each lost event with a marker, so that sequences keep no gap.
func fillLog(ctx context.Context, tx *sql.Tx, id string) error {
	holes, err := logHoles(ctx, tx, id)
	if err != nil {
		return err
	}
	state, err := load(ctx, tx, id)
	if err != nil {
		return err
	}
	marker := &record.Payload{Type: agent.Status, Level: agent.Diagnostic, Code: record.EventLogCorrupt, Message: "this event was lost"}
	for _, hole := range holes {
		markers := encoder{scope: scopeOf(state)}
		for range hole.last - hole.first + 1 {
			markers.add(marker, nil)
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO events (run_id, last_seq, first_seq, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (run_id, last_seq) DO UPDATE SET first_seq = excluded.first_seq, body = excluded.body`,
			id, hole.last, hole.first, markers.seal()); err != nil {
			return err
		}
	}
	return nil
}
