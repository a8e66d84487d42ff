package millrun

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Database is a store that many machines share. Package postgres provides one.
type Database interface {
	// Backend is for [Open] alone.
	Backend() store.Cluster
}

// placement says who is to drive a new run.
type placement struct {
	queue  bool
	remote string
	labels []string
}

// roams reports whether a run that is placed so moves between machines.
func (r *Runtime) roams(place placement) bool { return place.queue && r.store.Cluster() != nil }

// place records where a new run is to be driven, and refuses one that no other machine could drive.
func (r *Runtime) place(ctx context.Context, state *flow.State, performer *step.Performer, place placement) error {
	settings := state.Settings
	state.Queue, settings.Labels = place.queue, place.labels
	switch {
	case place.queue && settings.Hosted:
		return agent.Errorf(record.InvalidInput, "a hosted run is driven by the program that owns its worktree, so it cannot be queued")
	case !r.roams(place) && (len(place.labels) > 0 || place.remote != ""):
		return agent.Errorf(record.InvalidInput, "labels and a remote are for runs that are queued for a cluster's workers").
			WithHint("set MILLRUN_DATABASE_URL, and pass --queue")
	case !r.roams(place):
		return nil
	case len(performer.Repos) != 1:
		return agent.Errorf(record.InvalidInput, "a cluster's workers take implementations and goals in one repository").WithHint("run this one here, without --queue")
	}
	if err := checkLabels(place.labels); err != nil {
		return err
	}
	name := place.remote
	if asked := settings.Publication; asked != nil {
		// A worker's mirror knows that remote alone.
		name, settings.Publication = cmp.Or(name, asked.Remote), &Publication{Into: asked.Into, Draft: asked.Draft}
	}
	remote, err := performer.Repos[0].Remote(ctx, name)
	if err != nil {
		return err
	}
	if has, err := remote.Has(ctx, state.Base.Commit); err != nil {
		return r.masked(err)
	} else if !has {
		return agent.Errorf(record.InvalidInput, "%s does not have the base, %s (%.12s), so no worker could fetch it", remote.Name, state.Base.Ref, state.Base.Commit).
			WithHint("push it, or name another with --base")
	}
	state.Base.Remote = remote.Address()
	if len(settings.Copy) > 0 {
		state.Notice("`copy` files do not travel: a worker that lacks %s in its mirror has the run wait, before it calls an agent", strings.Join(settings.Copy, ", "))
	}
	return nil
}

func (r *Runtime) masked(err error) *agent.Error {
	failure := agent.AsError(err, record.GitFailed)
	failure.Message = r.mask.String(failure.Message)
	return failure
}

func checkLabels(labels []string) error {
	for _, label := range labels {
		if label == "" || checkID(label) != nil {
			return agent.Errorf(record.InvalidInput, "%.80q cannot be a label", label).WithHint("use up to 64 letters, digits, dots, - and _")
		}
	}
	return nil
}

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
