package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// moment is a time as a column holds it, where NULL is the zero time.
func moment(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixMicro(), Valid: !t.IsZero()}
}

// stoppedAt is when a run ended or began to wait, and zero while it is on its way.
func stoppedAt(s *flow.State) time.Time {
	if s.Status.UnderWay() {
		return time.Time{}
	}
	return s.UpdatedAt
}

// Due returns up to limit runs that a worker may take now and wants, the oldest first.
func (s *Store) Due(ctx context.Context, limit int, wants func(record.Summary) bool) (due []string, err error) {
	const pageSize = 64
	for now, last := time.Now().UnixMicro(), (listed{}); ; {
		page, err := queryAll(ctx, s, (*listed).columns, `SELECT id, due, kind, status, summary FROM runs
			WHERE due <= $1 AND (due, id) > ($2, $3) ORDER BY due, id LIMIT $4`, now, last.created, last.id, pageSize)
		for _, last = range page {
			if len(due) < limit && wants(last.decode()) && !s.driven(ctx, last.id) {
				due = append(due, last.id)
			}
		}
		if len(due) == limit || len(page) < pageSize {
			return due, err
		}
	}
}

// Stopped returns the runs that have ended or begun to wait after a moment, and
// still stand so, the earliest first.
func (s *Store) Stopped(ctx context.Context, after time.Time) ([]record.Summary, error) {
	rows, err := queryAll(ctx, s, (*listed).columns,
		`SELECT id, created, kind, status, summary FROM runs WHERE stopped > $1 ORDER BY stopped`, after.UnixMicro())
	runs := make([]record.Summary, len(rows))
	for i, row := range rows {
		runs[i] = row.decode()
	}
	return runs, err
}

// Counts returns how many runs are stored with each status.
func (s *Store) Counts(ctx context.Context) (map[record.Status]int, error) {
	type count struct {
		status record.Status
		runs   int
	}
	rows, err := queryAll(ctx, s, func(row *count) []any { return []any{&row.status, &row.runs} }, `SELECT status, count(*) FROM runs GROUP BY status`)
	counts := map[record.Status]int{}
	for _, row := range rows {
		counts[row.status] = row.runs
	}
	return counts, err
}

const awaitingWorker = `due IS NOT NULL AND stopped IS NULL`

// awaitsWorker reports whether a worker is to take a run now.
func (s *Store) awaitsWorker(ctx context.Context, id string) (awaits bool) {
	// The next read reports a store that fails.
	_ = s.queryRow(ctx, []any{&awaits}, `SELECT `+awaitingWorker+` FROM runs WHERE id = $1`, id)
	return awaits
}

// QueuedChildren returns a run's children that are with a worker, or wait for one.
func (s *Store) QueuedChildren(ctx context.Context, id string) ([]string, error) {
	return queryAll(ctx, s, idColumn, `SELECT id FROM runs WHERE parent = $1 AND due IS NOT NULL`, id)
}
