// Package postgres keeps millrun's runs in Postgres, so that workers on any
// number of machines can drive them. River is the queue, and elects the leader.
//
//	db, err := postgres.Open(ctx, os.Getenv("MILLRUN_DATABASE_URL"))
//	...
//	defer db.Close()
//	rt, err := millrun.Open(ctx, &millrun.Options{Database: db})
//
// [millrun.Runtime.Work] then makes the process a worker.
package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// DB is a connection pool on a database that holds millrun's tables. It
// implements [millrun.Database], and is safe for concurrent use.
type DB struct{ cluster *cluster }

// cluster implements [store.Cluster].
type cluster struct {
	*leases

	pool *pgxpool.Pool
	db   *sql.DB
	name string
	// inserter adds jobs in the store's own transactions.
	inserter *river.Client[*sql.Tx]
}

// defaultConnections is the size of the pool, unless the address has pool_max_conns.
const defaultConnections = 10

// Open connects to the database at a postgres:// URL, and creates or migrates
// millrun's tables and River's. A database from a newer millrun is refused.
func Open(ctx context.Context, address string) (*DB, error) {
	config, err := configure(address)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, agent.AsError(err, record.InvalidConfig)
	}
	at := config.ConnConfig
	c := &cluster{pool: pool, db: stdlib.OpenDBFromPool(pool), name: fmt.Sprintf("postgres://%s:%d/%s", at.Host, at.Port, at.Database)}
	c.leases = &leases{pool: pool, process: rand.Text(), held: map[string]*lease{}}
	if c.inserter, err = river.NewClient(riverdatabasesql.New(c.db), &river.Config{Logger: slog.New(slog.DiscardHandler)}); err == nil {
		err = c.migrate(ctx)
	}
	db := &DB{c}
	if err == nil {
		return db, nil
	}
	db.Close()
	if _, coded := errors.AsType[*agent.Error](err); coded || ctx.Err() != nil {
		return nil, err
	}
	return nil, agent.Errorf(record.StoreFailed, "the store %s cannot be opened: %v", c.name, err).
		WithHint("check MILLRUN_DATABASE_URL, that the database exists, and that its user may create tables there")
}

func configure(address string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		// The parser's own words may quote the password.
		return nil, agent.Errorf(record.InvalidConfig, "the database's address cannot be read").
			WithHint("write MILLRUN_DATABASE_URL as postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded")
	}
	if !strings.Contains(address, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	// One is held for a budget's turn while another commits, and a third renews the leases.
	config.MaxConns = max(config.MaxConns, 4)
	connection := config.ConnConfig
	if connection.ConnectTimeout == 0 {
		connection.ConnectTimeout = 5 * time.Second
	}
	if connection.RuntimeParams["application_name"] == "" {
		connection.RuntimeParams["application_name"] = "millrun"
	}
	// A process that freezes inside a transaction must not keep its locks past its lease.
	connection.RuntimeParams["idle_in_transaction_session_timeout"] = strconv.FormatInt(leaseTime.Milliseconds(), 10)
	return config, nil
}

// Close closes the pool. Close the runtimes that use it first.
func (db *DB) Close() {
	db.cluster.db.Close()
	db.cluster.pool.Close()
}

// Backend is for [millrun.Open] alone.
func (db *DB) Backend() store.Cluster { return db.cluster }

func (c *cluster) DB() *sql.DB  { return c.db }
func (c *cluster) Name() string { return c.name }
