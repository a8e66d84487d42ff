package store

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"strings"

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
)

// Current reports whether the database called name needs no migration. One from
// a newer millrun is an error.
func Current(ctx context.Context, db *sql.DB, name string) (bool, error) {
	var version sql.NullInt64
	err := db.QueryRowContext(ctx, `SELECT max(version_id) FROM `+versionTable).Scan(&version)
	const missingInSQLite, missingInPostgres = "no such table", "SQLSTATE 42P01"
	if err != nil && !strings.Contains(err.Error(), missingInSQLite) && !strings.Contains(err.Error(), missingInPostgres) {
		return false, err
	}
	if version.Int64 > schemaVersion {
		return false, agent.Errorf(record.Incompatible, "the store %s has format %d; this millrun knows formats up to %d",
			name, version.Int64, schemaVersion).WithHint("upgrade millrun, or give this one a store of its own")
	}
	return version.Int64 == schemaVersion, nil
}

// Migrate brings a database up to date. The caller keeps other processes out.
func Migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
