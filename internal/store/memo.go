package store

import (
	"context"
	"database/sql"
	"time"
)

const memoLife = 7 * 24 * time.Hour

// Remember stores a value under a name that has none, and returns the name's value.
func (s *Store) Remember(name, value string) (stored string, err error) {
	now := time.Now()
	err = s.transact(func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM memos WHERE created < $1`, now.Add(-memoLife).UnixMicro()); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, `INSERT INTO memos (name, created, body) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET body = memos.body RETURNING body`, name, now.UnixMicro(), value).Scan(&stored)
	})
	return stored, err
}

// Forget frees a name, if it has this value.
func (s *Store) Forget(name, value string) error {
	return s.transact(func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM memos WHERE name = $1 AND body = $2`, name, value)
		return err
	})
}
