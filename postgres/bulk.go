package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrun/millrun/internal/store"
)

// Pipeline implements [store.Cluster] in two round trips. The commit has its own,
// so that a try which was given up can never take effect after a later one.
func (c *cluster) Pipeline(ctx context.Context, statements []store.Statement, accept func(changed int64) error) error {
	connection, err := c.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer connection.Release() // One that is still in a transaction is closed, which rolls that back.

	var batch pgx.Batch
	batch.Queue("begin")
	for _, statement := range statements {
		batch.Queue(statement.SQL, statement.Args...)
	}
	batch.QueuedQueries[1].Exec(func(result pgconn.CommandTag) error { return accept(result.RowsAffected()) })
	if err = connection.SendBatch(ctx, &batch).Close(); err == nil {
		_, err = connection.Exec(ctx, "commit")
	}
	return err
}

// HeldAmong implements [store.Cluster].
func (c *cluster) HeldAmong(ctx context.Context, ids []string) (held []string, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		rows, _ := c.pool.Query(ctx, `SELECT run_id FROM leases WHERE run_id = ANY($1) AND expires >= now()`, ids)
		held, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return held, err
}
