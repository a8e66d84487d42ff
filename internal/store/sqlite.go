package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/pressly/goose/v3"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	// schemaVersion is the number of the last migration.
	schemaVersion = 1
	versionTable  = "schema_versions"
	// patience is how long to wait for another process that is writing.
	patience = time.Minute
)

// Open opens the store in dir, creating or migrating it as needed. A store
// from a newer millrun is refused untouched.
func Open(ctx context.Context, dir string) (*Store, error) {
	path := filepath.Join(dir, "millrun.db")
	// Naming any pragma drops the driver's own busy timeout, and that timeout
	// does not cover a transaction that reads before it asks to write.
	options := fmt.Sprintf("_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(full)&_pragma=cache_size(-1024)", patience.Milliseconds())
	return open(ctx, dir, path, fileURI(path, options))
}

func fileURI(path, options string) string {
	return (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options}).String()
}

// OpenMemory returns a store that ends with the process. Only locks go in dir.
func OpenMemory(ctx context.Context, dir string) (*Store, error) {
	return open(ctx, dir, "", ":memory:")
}

func open(ctx context.Context, dir, path, source string) (*Store, error) {
	s := &Store{path: path, locksDir: filepath.Join(dir, "locks"), claims: map[string]*Claim{}, unsaved: map[*Claim]bool{}}
	if err := os.MkdirAll(s.locksDir, 0o700); err != nil {
		return nil, s.explain(err)
	}
	if path != "" {
		// SQLite gives its side files the mode of this one.
		file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
		if err != nil {
			return nil, s.explain(err)
		}
		file.Close()
	}
	db, err := driver.Open(source)
	if err != nil {
		return nil, s.explain(err)
	}
	// One connection: goroutines queue here rather than sleep in SQLite's busy handler.
	db.SetMaxOpenConns(1)
	s.db = db
	if err := s.migrate(ctx); err != nil {
		db.Close()
		return nil, s.explain(err)
	}
	return s, nil
}

// version returns the store's schema version, or 0 for an empty store.
func (s *Store) version(ctx context.Context) (int, error) {
	var version sql.NullInt64
	err := s.db.QueryRowContext(ctx, `SELECT max(version_id) FROM `+versionTable).Scan(&version)
	if err != nil && !strings.Contains(err.Error(), "no such table") {
		return 0, err
	}
	if version.Int64 > schemaVersion {
		return 0, agent.Errorf(record.Incompatible, "the store %s has format %d; this millrun knows formats up to %d",
			s.path, version.Int64, schemaVersion).WithHint("upgrade millrun, or set MILLRUN_HOME to another folder")
	}
	return int(version.Int64), nil
}

func (s *Store) migrate(ctx context.Context) error {
	if version, err := s.version(ctx); err != nil || version == schemaVersion {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := flock.New(filepath.Join(s.locksDir, ".migration"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if version, err := s.version(ctx); err != nil || version == schemaVersion {
		return err
	}

	// Large pages spare the event log system calls, at little cost to a transition.
	// The busy timeout does not cover the switch to WAL.
	for {
		_, err := s.db.ExecContext(ctx, `PRAGMA page_size = 16384; PRAGMA journal_mode = wal`)
		if err == nil {
			break
		}
		if !errors.Is(err, sqlite3.BUSY) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.db, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func remedy(err error) string {
	switch {
	case errors.Is(err, sqlite3.FULL), errors.Is(err, syscall.ENOSPC):
		return "the disk is full: make room, then resume the run; nothing that was recorded is lost"
	case errors.Is(err, sqlite3.CORRUPT), errors.Is(err, sqlite3.NOTADB):
		return "the file is damaged: try millrun store repair; if that cannot open it, restore a backup or move it aside. Branches and worktrees are not affected"
	case errors.Is(err, sqlite3.BUSY):
		return "another process has held the store for a minute: end it, then try again"
	}
	return "check that the disk has room and that MILLRUN_HOME is a folder you can write to, then try again"
}
