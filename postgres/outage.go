package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrun/millrun/internal/pause"
)

// tryTime bounds one try, so that a connection that has gone silent is given up.
const tryTime = 30 * time.Second

// Persist implements [store.Cluster].
func (*cluster) Persist(ctx context.Context, work func(context.Context) error) error {
	return persist(ctx, work)
}

// persist keeps trying for as long as a lease lasts. After that the process has
// lost its runs anyway.
func persist(ctx context.Context, work func(context.Context) error) error {
	for began := time.Now(); ; {
		limited, cancel := context.WithTimeout(ctx, tryTime)
		err := work(limited)
		silent := limited.Err() != nil
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case silent:
			return fmt.Errorf("there was no answer for %v", tryTime)
		case !passing(err):
			return err
		case time.Since(began) > leaseTime:
			return errors.New(err.Error()) // A connection's timeout must not read as the caller's.
		}
		_ = pause.For(ctx, 100*time.Millisecond) // The next try reports ctx's end.
	}
}

// passing reports whether an error is the kind that a restart or a failover causes.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A lost connection, a deadlock, a shutdown or start-up, too many connections,
		// a transaction that idled too long, or a primary that has become a standby.
		for _, class := range []string{"08", "40", "57P", "53300", "25P03", "25006"} {
			if strings.HasPrefix(refusal.Code, class) {
				return true
			}
		}
		return false
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connecting || network || pgconn.SafeToRetry(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) || errors.Is(err, pgconn.ErrConnClosed)
}
