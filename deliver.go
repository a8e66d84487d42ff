package millrun

import (
	"cmp"
	"context"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Publication asks for a push and a pull request.
type Publication = record.Publication

// DeliverOptions says where [Runtime.Deliver] takes a run: set Merge or PullRequest.
type DeliverOptions struct {
	Watch

	Merge       *MergeOptions
	PullRequest *Publication
	// Dir matters for a run that a cluster's workers have made. If it lies in a clone
	// of the run's repository, a merge goes there, not to where the run was queued.
	Dir string
	// Queue is as in [ResumeOptions]. A refusal is then the error of the step's attempt.
	Queue bool
}

// MergeOptions asks for a merge into a local branch.
type MergeOptions struct {
	// Into is by default the branch that the run was based on.
	Into string
	// Accept lets findings about the merged tree stand, by their ids.
	Accept []string
}

// Deliver takes the commit of a run that has succeeded into a local branch, or
// to a pull request; see [Run.Merges] and [Run.PullRequests]. Repeating it is
// harmless, and after a crash it, or [Runtime.Resume], finishes the job.
//
// If the target has moved, the merged tree is verified and guarded first. A
// conflict, a tree that fails, uncommitted work in the way or a refusal by GitHub
// is an error, and the run stays succeeded. An outage or a rate limit is not an
// error: the run waits, and can be resumed.
func (r *Runtime) Deliver(ctx context.Context, id string, opts *DeliverOptions) (*Run, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &DeliverOptions{})
	if (opts.Merge == nil) == (opts.PullRequest == nil) {
		return nil, agent.Errorf(record.InvalidInput, "say how to deliver: either --merge or --pr")
	}
	stored, err := r.store.Get(ctx, id)
	if err == nil {
		err = stored.CheckDeliverable()
	}
	if err != nil {
		return nil, err
	}
	order, place := opts.order(&stored.Run), placement{queue: opts.Queue}
	if opts.Merge != nil && opts.Dir != "" && stored.Roams() {
		if order.Dir, err = directory(opts.Dir); err != nil {
			return nil, err
		}
	}
	if order.Publication != nil && r.roams(place) && stored.Roams() {
		order.Publication.Remote = "" // A worker's mirror knows one remote.
	} else if order.Publication != nil {
		repos, err := r.repositoriesOf(ctx, stored)
		if err != nil {
			return nil, err
		}
		if _, err := r.outlets(ctx, stored, repos, order.Publication); err != nil {
			return nil, err
		}
	}
	driver, err := r.engine.Resume(ctx, id, &flow.Request{Now: time.Now(), Order: order})
	if err != nil {
		return nil, err
	}
	return r.carryOn(ctx, driver, place, &opts.Watch)
}

// order fills in what a repeated request leaves out from the earlier one, so that
// it does not open a second pull request somewhere else.
func (o *DeliverOptions) order(run *Run) *flow.Order {
	if o.Merge != nil {
		return &flow.Order{Into: o.Merge.Into, Accept: o.Merge.Accept}
	}
	asked, earlier := o.PullRequest, *cmp.Or(run.Settings.Publication, &Publication{})
	if len(run.PullRequests) == 1 {
		earlier.Remote = run.PullRequests[0].Remote
	}
	return &flow.Order{Publication: &Publication{
		Remote: cmp.Or(asked.Remote, earlier.Remote), Into: cmp.Or(asked.Into, earlier.Into), Draft: asked.Draft || earlier.Draft,
	}}
}

// outlets finds where each of a run's repositories would be published, if that is asked for.
func (r *Runtime) outlets(ctx context.Context, state *flow.State, repos []*workspace.Repo, asked *Publication) (outlets []*step.Outlet, err error) {
	if asked == nil {
		return nil, nil
	}
	for i, part := range state.Parts() {
		outlet, err := step.FindOutlet(ctx, repos[i], part, asked, r.options.Env)
		if err != nil {
			return nil, err
		}
		outlets = append(outlets, outlet)
	}
	return outlets, nil
}

// admitPublication refuses a new run whose pull request could not be opened,
// before a model is paid. An outage may be over by then, so it is only noticed.
func (r *Runtime) admitPublication(ctx context.Context, state *flow.State, performer *step.Performer) error {
	asked := state.Settings.Publication
	if asked != nil && (state.Settings.Hosted || state.Settings.Permission == ReadOnly) {
		return agent.Errorf(record.InvalidInput, "a hosted or read-only run makes no branch, so it cannot open a pull request")
	}
	outlets, err := r.outlets(ctx, state, performer.Repos, asked)
	for _, outlet := range outlets {
		failure := agent.AsError(outlet.Probe(ctx), record.GitFailed)
		if failure == nil {
			continue
		}
		if failure.Message = r.mask.String(failure.Message); !failure.Retryable {
			failure.Code = record.InvalidConfig
			return failure
		}
		state.Notice("the pull request may have to wait: %s", failure.Message)
	}
	return cmp.Or(ctx.Err(), err)
}
