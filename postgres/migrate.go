package postgres

import (
	"context"
	"embed"
	"io/fs"
	"log/slog"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/millrun/millrun/internal/store"
)

//go:embed migrations/*.sql
var migrations embed.FS

// clusterVersion is the number of the last migration here.
const clusterVersion = 1

// migrate brings three sets of tables up to date: the store's, River's and this package's.
func (c *cluster) migrate(ctx context.Context) error {
	rivers, err := rivermigrate.New(riverpgxv5.New(c.pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if current, err := c.current(ctx, rivers.AllVersions()); current || err != nil {
		return err
	}

	// The lock ends with the connection, which does not go back to the pool.
	pooled, err := c.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	lock := pooled.Hijack()
	defer lock.Close(context.WithoutCancel(ctx))
	if _, err := lock.Exec(ctx, `SELECT pg_advisory_lock(hashtextextended('millrun migration', 0))`); err != nil {
		return err
	}

	if err := store.Migrate(ctx, c.db, goose.DialectPostgres); err != nil {
		return err
	}
	if _, err := rivers.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, c.db, files, goose.WithTableName("cluster_versions"), goose.WithDisableGlobalRegistry(true))
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

func (c *cluster) current(ctx context.Context, rivers []rivermigrate.Migration) (bool, error) {
	current, err := store.Current(ctx, c.db, c.name)
	if current {
		// A missing table fails this, and then the migration says what is really wrong, if anything.
		current = c.pool.QueryRow(ctx, `SELECT WHERE (SELECT max(version_id) FROM cluster_versions) >= $1 AND (SELECT max(version) FROM river_migration) >= $2`,
			clusterVersion, rivers[len(rivers)-1].Version).Scan() == nil
	}
	return current, err
}
