package postgres

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

const (
	leaseTime  = store.LeaseTime
	renewEvery = time.Second
	// margin is how much sooner the holder itself gives up, so that its agents
	// have stopped before another's start.
	margin = 2 * time.Second
)

// leases implements [store.Locks]. One statement renews all that a process holds.
type leases struct {
	pool    *pgxpool.Pool
	process string

	mu sync.Mutex
	// held is by token.
	held     map[string]*lease
	renewing bool
}

type lease struct {
	run  string
	lost func(error)
	// expiry fires, by this process's clock, unless a renewal puts it off.
	expiry *time.Timer
}

func (l *leases) Take(ctx context.Context, id string, lost func(error)) (release func(), err error) {
	token := rand.Text()
	var asked time.Time
	for began, taken := time.Now(), false; ; time.Sleep(25 * time.Millisecond) {
		if err := persist(ctx, func(ctx context.Context) error {
			asked = time.Now()
			result, err := l.pool.Exec(ctx, `INSERT INTO leases VALUES ($1, $2, $3, now() + $4::interval)
				ON CONFLICT (run_id) DO UPDATE SET process = $2, token = $3, expires = excluded.expires WHERE leases.expires < now() OR leases.token = $3`,
				id, l.process, token, leaseTime)
			taken = result.RowsAffected() > 0
			return err
		}); err != nil {
			return nil, err
		}
		if taken {
			break
		}
		if time.Since(began) > store.TakePatience {
			return nil, record.Busy
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[token] = &lease{run: id, lost: lost, expiry: time.AfterFunc(trusted(asked), func() { l.lose(token) })}
	if !l.renewing {
		l.renewing = true
		time.AfterFunc(renewEvery, l.renew)
	}
	return func() { l.release(id, token) }, nil
}

// trusted returns how much longer a lease can be relied on that was asked for at a moment.
func trusted(asked time.Time) time.Duration { return time.Until(asked.Add(leaseTime - margin)) }

func (l *leases) forget(token string) *lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.held[token]
	if delete(l.held, token); held != nil {
		held.expiry.Stop()
	}
	return held
}

func (l *leases) lose(token string) {
	if held := l.forget(token); held != nil {
		held.lost(agent.Errorf(record.StoreFailed, "this process could not renew its lease on run %s, and has stopped its agents", held.run).
			WithHint("a queued run goes on by itself; resume any other once the database can be reached"))
	}
}

func (l *leases) release(id, token string) {
	l.forget(token)
	ctx, cancel := context.WithTimeout(context.Background(), margin)
	defer cancel()
	// If this fails the lease runs out.
	_ = persist(ctx, func(ctx context.Context) error {
		_, err := l.pool.Exec(ctx, `DELETE FROM leases WHERE run_id = $1 AND token = $2`, id, token)
		return err
	})
}

func (l *leases) renew() {
	l.mu.Lock()
	var runs, tokens []string
	for token, held := range l.held {
		runs, tokens = append(runs, held.run), append(tokens, token)
	}
	l.renewing = len(tokens) > 0
	l.mu.Unlock()
	if len(tokens) == 0 {
		return
	}
	defer time.AfterFunc(renewEvery, l.renew)

	asked := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), leaseTime/3)
	defer cancel()
	rows, _ := l.pool.Query(ctx, `UPDATE leases SET expires = now() + $1::interval
		WHERE (run_id, token) IN (SELECT * FROM unnest($2::text[], $3::text[])) RETURNING token`, leaseTime, runs, tokens)
	renewed, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return // The next try may be in time.
	}
	slices.Sort(renewed)
	for _, token := range tokens {
		if _, kept := slices.BinarySearch(renewed, token); !kept {
			l.lose(token)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, token := range renewed {
		if held := l.held[token]; held != nil {
			held.expiry.Reset(trusted(asked))
		}
	}
}

func (l *leases) Held(ctx context.Context, id string) (held bool, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		return l.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM leases WHERE run_id = $1 AND expires >= now())`, id).Scan(&held)
	})
	return held, err
}

// Turn holds its lock in a transaction, which the server ends if this process freezes.
func (l *leases) Turn(ctx context.Context, name string) (release func(), err error) {
	err = persist(ctx, func(ctx context.Context) error {
		tx, err := l.pool.Begin(ctx)
		if err != nil {
			return err
		}
		release = func() {
			briefly, cancel := context.WithTimeout(context.WithoutCancel(ctx), margin)
			defer cancel()
			_ = tx.Rollback(briefly) // A failure closes the connection, which ends the lock too.
		}
		if _, err = tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, "millrun "+name); err != nil {
			release()
		}
		return err
	})
	return release, err
}

func (l *leases) Now(ctx context.Context) (now time.Time, err error) {
	err = persist(ctx, func(ctx context.Context) error { return l.pool.QueryRow(ctx, `SELECT now()`).Scan(&now) })
	return now, err
}
