package millrun

import (
	"cmp"
	"context"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// Get returns a run without disturbing it. One whose process has died reads as
// waiting for recovery. One that no worker of its cluster can take has a notice of that.
func (r *Runtime) Get(ctx context.Context, id string) (*Run, error) {
	state, err := r.store.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	_, err = flow.For(state)
	state.Unresumable = agent.AsError(err, record.Incompatible)
	return r.explained(ctx, state), nil
}

// ListOptions selects runs. Zero fields select everything.
type ListOptions struct {
	Status record.Status
	Kind   record.Kind
	// Limit is the size of a page; 50 by default.
	Limit int
	// Before is the [Page.Next] of the page before.
	Before string
}

// Page is part of a list of runs, newest first.
type Page struct {
	Runs []Summary `json:"runs"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// List returns a page of runs. A nil opts means the newest of all.
func (r *Runtime) List(ctx context.Context, opts *ListOptions) (*Page, error) {
	opts = cmp.Or(opts, &ListOptions{})
	switch opts.Status {
	case "", Queued, Running, Waiting, Succeeded, Failed, Cancelled:
	default:
		return nil, agent.Errorf(record.InvalidInput, "%q is not a status", opts.Status).WithHint("choose queued, running, waiting, succeeded, failed or cancelled")
	}
	switch opts.Kind {
	case "", record.KindRun, record.KindImplement, record.KindGoal:
	default:
		return nil, agent.Errorf(record.InvalidInput, "%q is not a kind of run", opts.Kind).WithHint("choose run, implement or goal")
	}
	const largestPage = 1_000_000
	if opts.Limit < 0 || opts.Limit > largestPage {
		return nil, agent.Errorf(record.InvalidInput, "the limit must be from 1 to %d", largestPage)
	}
	limit := cmp.Or(opts.Limit, 50)
	runs, err := r.store.List(ctx, store.Filter{Status: opts.Status, Kind: opts.Kind, Before: opts.Before, Limit: limit + 1})
	if err != nil {
		return nil, err
	}
	if len(runs) > limit {
		return &Page{Runs: runs[:limit], Next: runs[limit-1].ID}, nil
	}
	return &Page{Runs: runs}, nil
}

// Stopped returns the runs that have ended or begun to wait after a moment, and
// still stand so, the earliest first. That moment is each one's UpdatedAt.
func (r *Runtime) Stopped(ctx context.Context, after time.Time) ([]Summary, error) {
	return r.store.Stopped(ctx, after)
}

// Counts returns how many runs are stored with each status.
func (r *Runtime) Counts(ctx context.Context) (map[record.Status]int, error) {
	return r.store.Counts(ctx)
}
