package millrun_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/storetest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// newQueueBench is a bench whose repository has the remote that a cluster's workers need.
func newQueueBench(t *testing.T, agents scripts) *bench {
	t.Helper()
	b := newBench(t, agents)
	if storetest.OnPostgres {
		remote := t.TempDir()
		gittest.Git(t, b.repo, "clone", "--quiet", "--bare", ".", remote)
		gittest.Git(t, b.repo, "remote", "add", "origin", remote)
	}
	return b
}

// work works the queue until the function that it returns is called.
func (b *bench) work() (stop func()) { return b.workWith(nil) }

func (b *bench) workWith(opts *millrun.WorkOptions) (stop func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	var working sync.WaitGroup
	working.Go(func() {
		if err := b.Work(ctx, opts); err != nil {
			b.t.Error(err)
		}
	})
	stop = func() { cancel(); working.Wait() }
	b.t.Cleanup(stop)
	return stop
}

// await returns a run once it satisfies a condition.
func (b *bench) await(id string, holds func(*millrun.Run) bool) *millrun.Run {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		run, err := b.Get(b.t.Context(), id)
		if err != nil || time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %+v: %v", run, err)
		}
		if holds(run) {
			return run
		}
	}
}

// follow reads a run's log to where it stops, and wants a status there.
func (b *bench) follow(want record.Status, id string) *millrun.Run {
	b.t.Helper()
	for _, err := range b.Events(b.t.Context(), id, &millrun.EventsOptions{Follow: true}) {
		if err != nil {
			b.t.Fatal(err)
		}
	}
	run, err := b.Get(b.t.Context(), id)
	return b.expect(want, run, err)
}

func TestAQueuedRunAndItsApprovalAreWorked(t *testing.T) {
	b := newQueueBench(t, scripts{"main": slices.Concat(planning(), writing("hello"), reviewing())})
	began := time.Now()
	id := b.implement(millrun.Queued, millrun.ImplementOptions{Queue: true, ApproveBefore: []string{"archive"}}).ID
	if _, err := b.Resume(t.Context(), id, &millrun.ResumeOptions{Queue: true}); !errors.Is(err, millrun.ErrBusy) {
		t.Errorf("queueing it again = %v, want it refused as busy", err)
	}
	stop := b.work()
	b.follow(millrun.Waiting, id)
	stop()
	if stopped, err := b.Stopped(t.Context(), began); err != nil || len(stopped) != 1 || stopped[0].Waiting.For != record.NeedApproval {
		t.Errorf("Stopped = %+v, %v; want the run at its gate", stopped, err)
	}

	// The approval is stored at once, though no worker is there.
	b.resume(millrun.Queued, id, millrun.ResumeOptions{Queue: true, Approve: []string{"archive"}})
	b.work()
	if run := b.follow(millrun.Succeeded, id); !run.Verified || stepOf(run, "developer").Calls != 1 {
		t.Errorf("run = %+v, want it verified after one call of the developer", run)
	}
}

func TestAQueuedRunCanBePausedAndCancelled(t *testing.T) {
	b := newQueueBench(t, scripts{"main": nil})
	paused, cancelled := b.implement(millrun.Queued, millrun.ImplementOptions{Queue: true}), b.implement(millrun.Queued, millrun.ImplementOptions{Queue: true})
	run, err := b.Pause(t.Context(), paused.ID)
	b.expect(millrun.Waiting, run, err)
	run, err = b.Cancel(t.Context(), cancelled.ID)
	b.expect(millrun.Cancelled, run, err)
}

func TestAWorkerThatStopsHandsItsRunBack(t *testing.T) {
	b := newQueueBench(t, scripts{"main": slices.Concat(planning(), []mt.Reply{mt.WriteFile("hello.txt", "hello"), mt.Hang(), mt.Say(greetDone)}, reviewing())})
	id := b.implement(millrun.Queued, millrun.ImplementOptions{Queue: true}).ID
	stop := b.work()
	b.await(id, func(*millrun.Run) bool { return len(b.models["main"].Requests()) == 3 })
	stop()
	run, err := b.Get(t.Context(), id)
	b.expect(millrun.Queued, run, err)

	b.work()
	if run := b.follow(millrun.Succeeded, id); !run.Verified || stepOf(run, "architect").Calls != 1 {
		t.Errorf("run = %+v, want it verified with the first worker's edit and plan", run)
	}
}

func TestAWorkerWakesARunWhenItsQuotaResets(t *testing.T) {
	// In a subtest the bench starts at once, while the reset is still ahead.
	t.Run("quota", func(t *testing.T) {
		b := newQueueBench(t, scripts{"main": slices.Concat(planning(), []mt.Reply{mt.Quota(time.Now().Add(4 * time.Second))}, writing("hello"), reviewing())})
		var waiting *millrun.Run
		if storetest.OnPostgres { // There a worker wakes only what was queued.
			id := b.implement(millrun.Queued, millrun.ImplementOptions{Queue: true}).ID
			b.work()
			waiting = b.follow(millrun.Waiting, id)
		} else {
			waiting = b.implement(millrun.Waiting, millrun.ImplementOptions{})
			b.work()
		}
		run := b.await(waiting.ID, func(run *millrun.Run) bool { return run.Status == millrun.Succeeded })
		if woken := stepOf(run, "developer").Attempts[1].StartedAt; woken.Before(waiting.Waiting.Until) {
			t.Errorf("woken at %v, before the reset at %v", woken, waiting.Waiting.Until)
		}
	})
}

func TestAWorkerForOneRepositoryLeavesOthersAlone(t *testing.T) {
	storetest.OnlySQLite(t, "a worker for one repository works the queue of one machine")
	b := newQueueBench(t, scripts{"main": slices.Concat(planning(), writing("hello"), reviewing())})
	foreign := b.implement(millrun.Queued, millrun.ImplementOptions{Queue: true})
	b.repo = gittest.New(t, map[string]string{"README": "Another.\n"})
	own := b.implement(millrun.Queued, millrun.ImplementOptions{Queue: true})
	b.workWith(&millrun.WorkOptions{Dir: b.repo})
	b.follow(millrun.Succeeded, own.ID)
	run, err := b.Get(t.Context(), foreign.ID)
	b.expect(millrun.Queued, run, err)
}

func TestTheFirstValueIsRemembered(t *testing.T) {
	b := newBench(t, nil)
	for _, value := range []string{"first", "second"} {
		if stored, err := b.Remember(t.Context(), "key", value); stored != "first" || err != nil {
			t.Errorf("Remember(%q) = %q, %v; want the first", value, stored, err)
		}
	}
}
