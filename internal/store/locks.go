package store

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrun/millrun/record"
)

// Locks says which process holds each run. A lock ends with its process.
type Locks interface {
	// Take locks a run, or fails with [record.Busy]. Should the lock end before
	// it is released, lost is called once.
	Take(ctx context.Context, id string, lost func(error)) (release func(), err error)
	// Held reports whether a live process holds a run.
	Held(ctx context.Context, id string) (bool, error)
	// Turn waits until no other process has the turn of that name.
	Turn(ctx context.Context, name string) (release func(), err error)
	// Now reads the clock that all the store's processes share.
	Now(ctx context.Context) (time.Time, error)
}

// TakePatience is how long [Locks.Take] waits for a holder that is about to let go.
const TakePatience = 250 * time.Millisecond

// fileLocks is a folder of lock files. The system drops one when its process
// dies, so death is seen at once, and a laptop's sleep is harmless.
type fileLocks string

func (dir fileLocks) file(name string) *flock.Flock {
	return flock.New(filepath.Join(string(dir), name))
}

func (dir fileLocks) Take(ctx context.Context, id string, _ func(error)) (func(), error) {
	briefly, cancel := context.WithTimeout(ctx, TakePatience)
	defer cancel()
	lock := dir.file(id + ".lock")
	_, err := lock.TryLockContext(briefly, 2*time.Millisecond)
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		err = record.Busy
	}
	return func() { lock.Close() }, err
}

func (dir fileLocks) Held(_ context.Context, id string) (bool, error) {
	lock := dir.file(id + ".lock")
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free, err
}

func (dir fileLocks) Turn(ctx context.Context, name string) (func(), error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := dir.file("." + name)
	_, err := lock.TryLockContext(ctx, 2*time.Millisecond)
	return func() { lock.Close() }, err
}

func (fileLocks) Now(context.Context) (time.Time, error) { return time.Now(), nil }

// Now reads the clock by which signals and claims are ordered.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	now, err := s.locks.Now(ctx)
	return now, s.explain(err)
}

// BudgetTurn makes reading and taking from the budget that a run shares with its
// children one act, among all processes.
func (s *Store) BudgetTurn(ctx context.Context, head string) (release func(), err error) {
	release, err = s.locks.Turn(ctx, "budget-"+head)
	return release, s.explain(err)
}

// Outwait gives a lease on a child run, stored or not, the time to run out. That
// of a dead worker may outlast the one on its parent.
func (s *Store) Outwait(ctx context.Context, id string) {
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < LeaseTime && s.driven(ctx, id); {
		time.Sleep(pollEvery)
	}
}
