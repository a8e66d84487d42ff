package store

import (
	"cmp"
	"context"
	"database/sql"
)

// persist sees work through a brief outage of a cluster's database.
func (s *Store) persist(ctx context.Context, work func(context.Context) error) error {
	switch {
	case s.closed.Load():
		return sql.ErrConnDone
	case s.cluster == nil:
		return work(ctx)
	}
	return s.cluster.Persist(ctx, work)
}

// transact runs work in one transaction, synced before it returns. It takes no
// context: a transition that has been decided is never abandoned half way. If the
// reply to a commit is lost work runs again, so it must be harmless to repeat.
func (s *Store) transact(work func(context.Context, *sql.Tx) error) error {
	return s.inTransaction(context.Background(), nil, work)
}

// view runs work on one consistent state of the store.
func (s *Store) view(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if s.cluster != nil {
		options.Isolation = sql.LevelRepeatableRead
	}
	return s.inTransaction(ctx, options, work)
}

func (s *Store) inTransaction(ctx context.Context, options *sql.TxOptions, work func(context.Context, *sql.Tx) error) error {
	return s.explain(s.persist(ctx, func(ctx context.Context) error {
		life := ctx
		if s.cluster == nil {
			// A cancelled transaction may cost the connection, which is all of a store in memory.
			life = context.WithoutCancel(ctx)
		}
		tx, err := s.db.BeginTx(life, options)
		if err != nil {
			return err
		}
		if err := work(ctx, tx); err != nil {
			_ = tx.Rollback() // The first error says more.
			return err
		}
		return tx.Commit()
	}))
}

// prepare returns a query's statement. Parsing is much of what a small one costs
// SQLite. It needs the connection, so it comes before a transaction, not within.
func (s *Store) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	known, ok := s.prepared.Load(query)
	if !ok {
		statement, err := s.db.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if known, ok = s.prepared.LoadOrStore(query, statement); ok {
			defer statement.Close()
		}
	}
	return known.(*sql.Stmt), nil
}

// reader is the database as [collect] reads it outside a transaction.
type reader struct{ *Store }

func (r reader) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if r.cluster != nil {
		return r.db.QueryContext(ctx, query, args...) // Its driver keeps statements itself.
	}
	statement, err := r.prepare(ctx, query) //nolint:sqlclosecheck // It is kept.
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

// queryRow reads one row into columns.
func (s *Store) queryRow(ctx context.Context, columns []any, query string, args ...any) error {
	return s.persist(ctx, func(ctx context.Context) error {
		rows, err := collect(ctx, reader{s}, func(*struct{}) []any { return columns }, query, args...)
		if err == nil && len(rows) == 0 {
			return sql.ErrNoRows
		}
		return err
	})
}

// queryAll is [collect] outside a transaction.
func queryAll[Row any](ctx context.Context, s *Store, columns func(*Row) []any, query string, args ...any) (rows []Row, err error) {
	err = s.persist(ctx, func(ctx context.Context) error {
		rows, err = collect(ctx, reader{s}, columns, query, args...)
		return err
	})
	return rows, s.explain(err)
}

// execute runs statements in one transaction, and tells after how many rows each changed.
func (s *Store) execute(statements []Statement, after func(ctx context.Context, tx *sql.Tx, place int, changed int64) error) (err error) {
	prepared := make([]*sql.Stmt, len(statements))
	for i := 0; i < len(statements) && s.cluster == nil; i++ {
		if prepared[i], err = s.prepare(context.Background(), statements[i].SQL); err != nil { //nolint:sqlclosecheck // It lasts as long as the database.
			return s.explain(err)
		}
	}
	return s.transact(func(ctx context.Context, tx *sql.Tx) error {
		for i, statement := range statements {
			var result sql.Result
			if prepared[i] != nil {
				result, err = tx.StmtContext(ctx, prepared[i]).ExecContext(ctx, statement.Args...) //nolint:sqlclosecheck // The transaction closes it.
			} else {
				result, err = tx.ExecContext(ctx, statement.SQL, statement.Args...)
			}
			if err != nil {
				return err
			}
			changed, err := result.RowsAffected()
			if err := cmp.Or(err, after(ctx, tx, i, changed)); err != nil {
				return err
			}
		}
		return nil
	})
}

func idColumn(id *string) []any { return []any{id} }

// querier is the database, or a transaction on it.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// collect returns the rows of a query. columns says where in a row each goes.
func collect[Row any](ctx context.Context, from querier, columns func(*Row) []any, query string, args ...any) ([]Row, error) {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []Row
	for rows.Next() {
		var row Row
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
