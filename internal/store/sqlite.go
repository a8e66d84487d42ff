package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/pressly/goose/v3"
)

// patience is how long to wait for another process that is writing.
const patience = time.Minute

// Open opens the store in dir, creating or migrating it as needed. A store
// from a newer millrun is refused untouched.
func Open(ctx context.Context, dir string) (*Store, error) {
	path := filepath.Join(dir, "millrun.db")
	// Naming any pragma drops the driver's own busy timeout, and that timeout
	// does not cover a transaction that reads before it asks to write.
	// Without temp_store, each insert of a flush journals its pages to a temporary file.
	options := fmt.Sprintf("_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(full)&_pragma=cache_size(-1024)&_pragma=temp_store(memory)", patience.Milliseconds())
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
	locks := filepath.Join(dir, "locks")
	s := newStore(path, fileLocks(locks))
	if err := os.MkdirAll(locks, 0o700); err != nil {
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

func (s *Store) migrate(ctx context.Context) error {
	if current, err := Current(ctx, s.db, s.path); err != nil || current {
		return err
	}
	release, err := s.locks.Turn(ctx, "migration")
	if err != nil {
		return err
	}
	defer release()
	if current, err := Current(ctx, s.db, s.path); err != nil || current {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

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
	return Migrate(ctx, s.db, goose.DialectSQLite3)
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
