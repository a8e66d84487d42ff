package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// fileProblem says what is wrong with the database file's own structure, if anything.
func (s *Store) fileProblem(ctx context.Context) string {
	var verdict string
	if err := s.db.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil {
		return err.Error()
	}
	if verdict == "ok" {
		return ""
	}
	return strings.ReplaceAll(verdict, "\n", " ")
}

// liveRuns lists the runs that a process holds. It asks the locks, since the
// database may be in no state to answer.
func (s *Store) liveRuns(ctx context.Context) []string {
	entries, _ := os.ReadDir(string(s.locks.(fileLocks))) // Without locks nothing is live.
	var live []string
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".lock"); ok && s.driven(ctx, id) {
			live = append(live, id)
		}
	}
	return live
}

func (s *Store) raw(ctx context.Context, use func(*sqlite3.Conn) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driverConn any) error { return use(driverConn.(driver.Conn).Raw()) })
}

// backUp copies the database page by page, damage and all, beside itself.
func (s *Store) backUp(ctx context.Context) (string, error) {
	file, err := os.CreateTemp(filepath.Dir(s.path), "millrun-"+time.Now().Format("20060102-150405")+"-*.backup")
	if err != nil {
		return "", err
	}
	file.Close()
	if err := s.raw(ctx, func(conn *sqlite3.Conn) error { return conn.Backup("main", fileURI(file.Name(), "")) }); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// rebuild copies every readable row to a new database, and that over this one.
// Going through SQLite, not renaming, keeps other processes' connections right.
func (s *Store) rebuild(ctx context.Context) error {
	dir, err := os.MkdirTemp(filepath.Dir(s.path), "rebuild-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fresh, err := Open(ctx, dir)
	if err != nil {
		return err
	}
	var before, after int64
	err = errors.Join(
		s.db.QueryRowContext(ctx, `PRAGMA data_version`).Scan(&before),
		fresh.transact(func(_ context.Context, tx *sql.Tx) error { return s.copyReadable(ctx, tx) }),
		fresh.Close(),
		s.db.QueryRowContext(ctx, `PRAGMA data_version`).Scan(&after),
	)
	if err != nil {
		return err
	}
	if before != after {
		return agent.Errorf(record.Busy, "another process wrote to the store during the repair, so nothing was changed").WithHint("repair again when it has finished")
	}
	return s.raw(ctx, func(conn *sqlite3.Conn) error { return conn.Restore("main", fileURI(fresh.path, "")) })
}

// copyReadable goes row by row, so that a bad page costs only the rows on it.
func (s *Store) copyReadable(ctx context.Context, into *sql.Tx) error {
	// Where the last row cannot be found, this many bad ones in a row mean the end.
	const longestDamage = 100_000
	for _, table := range []string{"runs", "settings", "steps", "events", "conversations"} {
		var rowid int64
		for failures := 0; failures < longestDamage; {
			row, err := s.rowFrom(ctx, table, rowid)
			switch {
			case errors.Is(err, sqlite3.CORRUPT):
				rowid, failures = rowid+1, failures+1
				continue
			case errors.Is(err, sql.ErrNoRows):
				failures = longestDamage
				continue
			case err != nil:
				return err
			}
			found, _ := row[0].(int64)
			rowid, failures = max(found, rowid)+1, 0
			// A row that the damage has left without a required value is ignored.
			insert := fmt.Sprintf(`INSERT OR IGNORE INTO %s VALUES (?%s)`, table, strings.Repeat(", ?", len(row)-2))
			if _, err := into.ExecContext(ctx, insert, row[1:]...); err != nil {
				return err
			}
		}
	}
	return nil
}

// rowFrom returns the rowid and the columns of a table's first row from rowid on.
func (s *Store) rowFrom(ctx context.Context, table string, rowid int64) ([]any, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT rowid, * FROM `+table+` WHERE rowid >= $1 ORDER BY rowid LIMIT 1`, rowid)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if !rows.Next() {
		return nil, errors.Join(rows.Err(), sql.ErrNoRows)
	}
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	row, places := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		places[i] = &row[i]
	}
	return row, rows.Scan(places...)
}
