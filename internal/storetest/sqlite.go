//go:build !postgres

package storetest

import "testing"

// OnPostgres says which store the tests run on.
const OnPostgres = false

// Run runs a package's tests, and returns their exit status.
func Run(m *testing.M) int { return m.Run() }

// Address is the MILLRUN_DATABASE_URL of a home, which on SQLite is empty.
func Address(string) (string, error) { return "", nil }

// Connect returns the database of a home, which on SQLite is nil.
func Connect(testing.TB, string) Database { return nil }

// ExpireLeases does nothing on SQLite, where a lock ends with its process.
func ExpireLeases(string) error { return nil }
