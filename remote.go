package millrun

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

func (r *Runtime) mirrors() string { return filepath.Join(r.options.Home, "mirrors") }

func (r *Runtime) mirror(ctx context.Context, state *flow.State) (*workspace.Repo, error) {
	return workspace.Mirror(ctx, r.mirrors(), state.Base.Remote, r.options.Env)
}

// cloneFor returns the repository in which a person's command works on a roaming
// run: the clone in which a merge is asked for, else the checkout in which the run
// was queued, if that is on this machine, and else a mirror.
func (r *Runtime) cloneFor(ctx context.Context, state *flow.State) (*workspace.Repo, error) {
	if state.Landing() && state.Progress.Order.Dir != "" {
		if repo, err := r.repository(ctx, state.Progress.Order.Dir); err == nil && repo.Shares(ctx, state.Base) {
			return repo, nil
		}
	}
	// Another machine may have another project at the same path.
	if repo, err := r.checkoutOf(ctx, state); err == nil && repo.Shares(ctx, state.Base) {
		return repo, nil
	}
	if !state.Landing() {
		return r.mirror(ctx, state)
	}
	return nil, agent.Errorf(record.InvalidInput, "there is no checkout here to merge run %s into", state.ID).WithHint("run this in a clone of %s", state.Base.Remote)
}

// fetchRun brings all that a roaming run has made from its remote.
func fetchRun(ctx context.Context, remote *workspace.Remote, state *flow.State) error {
	commits, prefixes := []string{state.Base.Commit}, []string(nil)
	if delivery := state.Progress.Delivery; delivery != nil {
		commits = append(commits, delivery.Commit) // Its refs may have been pruned.
	}
	if state.Plan != nil {
		// It may build on its parent's work, or its children's, whose ids begin with its own and a dot.
		head := cmp.Or(state.Parent, state.ID)
		prefixes = []string{step.RefRoot + flow.KeyOf(head, state.TraceID) + "/", step.RefRoot + head + "."}
	}
	return remote.Fetch(ctx, commits, prefixes)
}

// vacate removes what a roaming run has left on this worker. The remote has it all.
func (r *Runtime) vacate(ctx context.Context, repo *workspace.Repo, state *flow.State) error {
	err := r.removeTenure(ctx, repo, state)
	if state.Status == Succeeded && state.Parent == "" {
		err = errors.Join(err, repo.DeleteRefs(ctx, step.RefsOf(state)))
		if state.Kind == record.KindGoal || len(state.Rivals) > 0 {
			err = errors.Join(err, repo.DeleteRefs(ctx, step.RefRoot+flow.KeyOf(state.ID+".*", state.TraceID)+"/**"))
		}
	}
	return err
}

// removeTenure removes the folder of one of a roaming run's owners.
func (r *Runtime) removeTenure(ctx context.Context, repo *workspace.Repo, state *flow.State) error {
	folder := step.Folder(r.options.Home, state)
	err := errors.Join(step.RemoveWorktrees(ctx, repo, r.options.Home, state), os.RemoveAll(folder))
	_ = os.Remove(filepath.Dir(folder)) // It stays if another owner has a folder there.
	return err
}
