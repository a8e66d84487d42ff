// Package storetest lets one test suite run on both stores: on SQLite by default,
// and with the build tag postgres on a real Postgres, a fresh database to each home.
package storetest

import (
	"testing"

	"github.com/millrun/millrun/internal/store"
)

// Database is a millrun.Database, which the packages below the root cannot name.
type Database interface{ Backend() store.Cluster }

// Open stands for one more process that uses the store of a home.
func Open(tb testing.TB, home string) (s *store.Store) {
	tb.Helper()
	var err error
	if OnPostgres {
		s = store.OnCluster(Connect(tb, home).Backend())
	} else if s, err = store.Open(tb.Context(), home); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { s.Close() })
	return s
}

// OnlySQLite leaves a test out on Postgres.
func OnlySQLite(tb testing.TB, reason string) {
	tb.Helper()
	if OnPostgres {
		tb.Skip("only on SQLite: " + reason)
	}
}
