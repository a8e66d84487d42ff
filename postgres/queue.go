package postgres

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/store"
)

// runJob asks a worker to drive a run as far as it will go. It says nothing about
// the run's state, so one too many is harmless.
type runJob struct {
	Run string `json:"run"`
}

func (runJob) Kind() string { return "millrun_run" }

// River works the lowest number first.
const (
	priorityLost = iota + 1
	priorityBegun
	priorityNew
)

// Enqueue implements [store.Cluster].
func (c *cluster) Enqueue(ctx context.Context, tx *sql.Tx, job store.Job) error {
	needs, err := json.Marshal(job.Needs)
	if err != nil {
		return err
	}
	queue := fmt.Sprintf("millrun_%.8x", sha256.Sum256(needs))
	if _, err := tx.ExecContext(ctx, `INSERT INTO routes VALUES ($1, $2) ON CONFLICT DO NOTHING`, queue, string(needs)); err != nil {
		return err
	}
	priority := priorityNew
	if job.Begun {
		priority = priorityBegun
	}
	return c.dispatch(ctx, tx, job.Run, &river.InsertOpts{Queue: queue, Priority: priority})
}

func (c *cluster) dispatch(ctx context.Context, tx *sql.Tx, run string, opts *river.InsertOpts) error {
	inserted, err := c.inserter.InsertTx(ctx, tx, runJob{run}, opts)
	if err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO dispatches VALUES ($1, $2, $3) ON CONFLICT (run_id) DO UPDATE SET queue = $2, job_id = $3`, run, opts.Queue, inserted.Job.ID)
	}
	return err
}

// Setback implements [store.Cluster].
func (c *cluster) Setback(ctx context.Context, id string) (setback string, err error) {
	err = c.pool.QueryRow(ctx, `SELECT coalesce(max(j.errors[cardinality(j.errors)]->>'error'), '')
		FROM dispatches d JOIN river_job j ON j.id = d.job_id WHERE d.run_id = $1`, id).Scan(&setback)
	return setback, err
}

// sweepJob is inserted by River's leader every sweepEvery. River itself would
// notice a dead worker only after an hour.
type sweepJob struct{}

func (sweepJob) Kind() string { return "millrun_sweep" }

const (
	sweepEvery = 2 * time.Second
	sweepQueue = "millrun_sweep"
	// claimTime is how long a worker that has fetched a job has to take its run's lease.
	claimTime = 10 * time.Second
)

// standIn sweeps whenever River's leader has not had that done lately. After a long
// outage there may be none for minutes, since the election backs off exponentially.
func (w *worker) standIn(ctx context.Context) {
	for pause.For(ctx, sweepEvery) == nil {
		briefly, cancel := context.WithTimeout(ctx, leaseTime/3)
		var swept bool
		err := w.pool.QueryRow(briefly, `SELECT EXISTS (SELECT FROM river_job WHERE kind = $1 AND attempted_at > now() - $2::interval)`,
			sweepJob{}.Kind(), 2*sweepEvery).Scan(&swept)
		if err == nil && !swept {
			_ = w.sweep(briefly, w.Log) // The heartbeat reports a database that fails.
		}
		cancel()
	}
}

// stranded is a run that is due, with no holder and no job that would bring one.
// A job that is to be tried again would, but only while River has a leader.
type stranded struct {
	run, queue string
	job        int64
}

// sweep gives a new job to each run whose worker has died, or whose quota has reset.
func (c *cluster) sweep(ctx context.Context, log *slog.Logger) error {
	tx, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit it does nothing.
	found, err := findStranded(ctx, tx)
	if err != nil {
		return err
	}
	for _, one := range found {
		// River's own calls refuse to delete a job that it believes to be running.
		if _, err := tx.ExecContext(ctx, `DELETE FROM river_job WHERE id = $1`, one.job); err != nil {
			return err
		}
		if err := c.dispatch(ctx, tx, one.run, &river.InsertOpts{Queue: one.queue, Priority: priorityLost}); err != nil {
			return err
		}
		log.Info("run queued again", "run", one.run)
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM workers WHERE seen < now() - interval '1 hour'`); err != nil {
		return err
	}
	return tx.Commit()
}

func findStranded(ctx context.Context, tx *sql.Tx) (found []stranded, err error) {
	rows, err := tx.QueryContext(ctx, `SELECT d.run_id, d.queue, d.job_id
		FROM runs r JOIN dispatches d ON d.run_id = r.id LEFT JOIN river_job j ON j.id = d.job_id
		WHERE r.due IS NOT NULL AND (r.stopped IS NULL OR r.due <= extract(epoch FROM now()) * 1e6)
			AND NOT EXISTS (SELECT FROM leases l WHERE l.run_id = r.id AND l.expires >= now())
			AND (j.id IS NULL OR j.finalized_at IS NOT NULL OR j.state = 'running' AND j.attempted_at < now() - $1::interval
				OR j.state IN ('retryable', 'scheduled') AND j.scheduled_at < now() - $1::interval)
		ORDER BY r.due LIMIT 1000 FOR UPDATE OF d SKIP LOCKED`, claimTime)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var one stranded
		if err := rows.Scan(&one.run, &one.queue, &one.job); err != nil {
			return nil, err
		}
		found = append(found, one)
	}
	return found, rows.Err()
}
