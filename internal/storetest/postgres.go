//go:build postgres

package storetest

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"

	"github.com/millrun/millrun/internal/pgtest"
	"github.com/millrun/millrun/postgres"
)

// OnPostgres says which store the tests run on.
const OnPostgres = true

// suite is the server that a package's tests share. It starts on first use.
var suite struct {
	sync.Mutex

	server *pgtest.Server
	homes  map[string]string
}

// Run runs a package's tests, stops their server, and returns their exit status.
func Run(m *testing.M) int {
	defer func() {
		if suite.server != nil {
			suite.server.Close()
		}
	}()
	return m.Run()
}

func start() error {
	server, err := pgtest.Start("fsync=off")
	if err != nil {
		return err
	}
	template, err := postgres.Open(context.Background(), server.Template())
	if err != nil {
		server.Close()
		return err
	}
	template.Close()
	suite.server, suite.homes = server, map[string]string{}
	return nil
}

// Address is the MILLRUN_DATABASE_URL of a home.
func Address(home string) (_ string, err error) {
	suite.Lock()
	defer suite.Unlock()
	if suite.server == nil {
		err = start()
	}
	if err == nil && suite.homes[home] == "" {
		suite.homes[home], err = suite.server.NewDatabase()
	}
	return suite.homes[home], err
}

// Connect returns a pool of its own on the database of a home, until the test ends.
func Connect(tb testing.TB, home string) Database {
	tb.Helper()
	address, err := Address(home)
	if err != nil {
		tb.Fatal(err)
	}
	db, err := postgres.Open(tb.Context(), address)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(db.Close)
	return db
}

// ExpireLeases spares a test the wait for the leases of a process that it has killed.
func ExpireLeases(home string) error {
	address, err := Address(home)
	if err != nil {
		return err
	}
	db, err := sql.Open("pgx", address)
	if err != nil {
		return err
	}
	// A renewal that was on its way could revive a lease that only had its time changed.
	_, err = db.Exec(`UPDATE leases SET token = '', expires = now() - interval '1 second'`)
	return errors.Join(err, db.Close())
}
