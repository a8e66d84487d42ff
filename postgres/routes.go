package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/millrun/millrun/internal/flow"
)

// deafAfter is several of River's polls.
const deafAfter = 5 * time.Second

// joinQueues has the client work each queue whose needs the worker meets.
func (w *worker) joinQueues(ctx context.Context) error {
	var queue string
	var needs flow.Needs
	rows, _ := w.pool.Query(ctx, `SELECT queue, needs FROM routes`)
	var open []string
	if _, err := pgx.ForEachRow(rows, []any{&queue, &needs}, func() error {
		if _, joined := w.joined[queue]; !joined && w.Can(needs) {
			open = append(open, queue)
		}
		needs = flow.Needs{}
		return nil
	}); err != nil {
		return err
	}
	for _, queue := range open {
		if err := w.client.Queues().Add(queue, river.QueueConfig{MaxWorkers: min(w.Concurrency, river.QueueNumWorkersMax)}); err != nil {
			// River keeps a queue that it could not start, and would refuse it from then on.
			return errors.Join(err, w.leave(ctx, queue))
		}
		w.joined[queue] = time.Now()
	}
	return nil
}

// leaveDeafQueues leaves those that have never given this worker a job, though
// one has been waiting, so that they are joined afresh. River takes a connection
// that closes while it starts a queue for a shutdown, and reports nothing.
func (w *worker) leaveDeafQueues(ctx context.Context) error {
	var doubted []string
	for queue, since := range w.joined {
		if _, heard := w.heard.Load(queue); !heard && time.Since(since) > deafAfter {
			doubted = append(doubted, queue)
		}
	}
	if len(doubted) == 0 {
		return nil
	}
	rows, _ := w.pool.Query(ctx, `SELECT name FROM unnest($1::text[]) name WHERE EXISTS
		(SELECT FROM river_job WHERE state = 'available' AND queue = name AND scheduled_at < now() - $2::interval)`, doubted, deafAfter)
	deaf, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, queue := range deaf {
		err = errors.Join(err, w.leave(ctx, queue))
	}
	return err
}

// leave waits briefly: should a job have come just now, River would wait for its whole run.
func (w *worker) leave(ctx context.Context, queue string) error {
	delete(w.joined, queue)
	briefly, cancel := context.WithTimeout(context.WithoutCancel(ctx), margin)
	defer cancel()
	return w.client.Queues().Remove(briefly, queue)
}
