package millrun

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/workspace"
)

// withRemoteRefs lists this store's runs that have refs on the remote of the checkout in dir.
func (r *Runtime) withRemoteRefs(ctx context.Context, dir string) (ids []string, _ error) {
	if r.store.Cluster() == nil {
		return nil, nil
	}
	repo, err := r.repository(ctx, dir)
	if err != nil {
		return nil, nil //nolint:nilerr // Outside a checkout there are only this machine's folders to clean.
	}
	remote, err := repo.Remote(ctx, "")
	if err != nil {
		return nil, nil //nolint:nilerr // The same holds with no remote.
	}
	refs, err := remote.Shipped(ctx)
	if err != nil {
		return nil, r.masked(err)
	}
	keys := map[string]bool{}
	for _, ref := range refs {
		key, _, _ := strings.Cut(strings.TrimPrefix(ref, step.RefRoot), "/")
		keys[key] = true
	}
	for key := range keys {
		if state := r.withKey(ctx, key); state != nil {
			ids = append(ids, state.ID)
		}
	}
	return ids, nil
}

// withKey returns the run that has a key, if this store does: another cluster may use the same remote.
func (r *Runtime) withKey(ctx context.Context, key string) *flow.State {
	if id, ok := flow.IDOfKey(key); ok {
		if state, err := r.store.Get(ctx, id); err == nil && state.Key() == key {
			return state
		}
	}
	return nil
}

// cleanRoaming prunes a roaming run's refs, on its remote and here, or says why it must not.
func (r *Runtime) cleanRoaming(ctx context.Context, state *flow.State, opts *CleanOptions) (reason string, err error) {
	repo, err := r.repositoryOf(ctx, state)
	if err != nil {
		return "", err
	}
	remote := repo.Reach(ctx, state.Base.Remote)
	if !opts.Force {
		if reason, err = r.notOnRemote(ctx, remote, state); reason != "" || err != nil {
			return reason, err
		}
	}
	if opts.DryRun {
		return "", nil
	}
	return "", errors.Join(remote.Prune(ctx, step.RefsOf(state)), repo.DeleteRefs(ctx, step.RefsOf(state)), r.removeAbandoned(ctx, state))
}

// removeAbandoned removes the worktrees that this machine's workers had for a run when they died.
func (r *Runtime) removeAbandoned(ctx context.Context, state *flow.State) error {
	parent := filepath.Dir(step.Folder(r.options.Home, state))
	tenures, err := os.ReadDir(parent)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	mirror, err := r.mirror(ctx, state)
	if err != nil {
		return err
	}
	for _, tenure := range tenures {
		earlier := state.View()
		earlier.Epoch, _ = strconv.ParseInt(tenure.Name(), 10, 64) // Anything else goes with the parent.
		earlier.Worktree = step.WorktreePath(r.options.Home, earlier)
		err = errors.Join(err, r.removeTenure(ctx, mirror, earlier))
	}
	return errors.Join(err, mirror.DeleteRefs(ctx, step.RefsOf(state)), os.RemoveAll(parent))
}

// notOnRemote says what pruning a roaming run's refs would lose, if anything.
func (r *Runtime) notOnRemote(ctx context.Context, remote *workspace.Remote, state *flow.State) (string, error) {
	delivering := state
	if state.Parent != "" {
		var err error
		if delivering, err = r.store.Get(ctx, state.Parent); err != nil {
			return "", err
		}
	}
	switch {
	case !delivering.Status.Ended():
		return "it has not finished", nil
	case delivering.Status != Succeeded && (state.Settings.Graph != nil || state.Tree != state.Base.Tree):
		return "its edits are on no branch", nil
	case state.Progress.Errand == nil && state.Tree != delivering.Tree && state.Tree != state.Base.Tree:
		return "it is a candidate that was not delivered", nil
	case delivering.Commit == "":
		return "", nil
	}
	if has, err := remote.Has(ctx, delivering.Commit); has || err != nil {
		return "", err
	}
	return "its commit is no longer on any branch of the remote", nil
}
