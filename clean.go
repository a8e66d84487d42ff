package millrun

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// CleanOptions says what [Runtime.Clean] may remove.
type CleanOptions struct {
	// IDs names the runs to look at. By default that is all of them.
	IDs []string
	// Dir is a checkout. With a [Database] and no IDs, the runs that have refs on its remote are looked at too.
	Dir string
	// Force removes work that is on no branch, too. It needs IDs.
	Force bool
	// DryRun reports what would be removed, and removes nothing.
	DryRun bool
}

// Cleaned says what became of one run's worktrees and snapshots.
type Cleaned struct {
	ID      string `json:"id"`
	Removed bool   `json:"removed"`
	// Reason says why they were kept.
	Reason string `json:"reason,omitempty"`
}

// Clean removes the worktrees and snapshots of runs whose work is safely on a
// branch. Records, logs and branches stay, and a live run is never touched. A
// nil opts means every run, and nothing that is undelivered.
func (r *Runtime) Clean(ctx context.Context, opts *CleanOptions) ([]Cleaned, error) {
	opts = cmp.Or(opts, &CleanOptions{})
	ids := opts.IDs
	if len(ids) == 0 {
		if opts.Force {
			return nil, agent.Errorf(record.InvalidInput, "--force destroys undelivered work, so it needs the runs to be named").WithHint("millrun clean --force RUN")
		}
		var err error
		if ids, err = r.withWorktrees(); err != nil {
			return nil, err
		}
		shipped, err := r.withRemoteRefs(ctx, opts.Dir)
		if err != nil {
			return nil, err
		}
		ids = slices.Compact(slices.Sorted(slices.Values(append(ids, shipped...))))
	}
	if len(opts.IDs) == 0 && !opts.DryRun {
		// These are only remembered check results: the next run finds them out again.
		if err := os.RemoveAll(step.Results(r.options.Home)); err != nil {
			return nil, agent.AsError(err, record.StoreFailed)
		}
	}
	report := []Cleaned{}
	for _, id := range ids {
		reason, err := r.cleanRun(ctx, id, opts)
		if errors.Is(err, record.NotFound) && len(opts.IDs) > 0 || ctx.Err() != nil {
			return report, cmp.Or(err, ctx.Err())
		} else if err != nil {
			reason = agent.AsError(err, record.GitFailed).Message
		}
		report = append(report, Cleaned{ID: id, Removed: reason == "", Reason: reason})
	}
	return report, nil
}

// folders returns the folders of worktrees, by the id of their run.
func (r *Runtime) folders() (map[string][]string, error) {
	parent := step.Folders(r.options.Home)
	entries, err := os.ReadDir(parent)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, agent.AsError(err, record.StoreFailed)
	}
	folders := map[string][]string{}
	for _, entry := range entries {
		if id, ok := flow.IDOfKey(entry.Name()); ok {
			folders[id] = append(folders[id], filepath.Join(parent, entry.Name()))
		}
	}
	return folders, nil
}

func (r *Runtime) withWorktrees() ([]string, error) {
	folders, err := r.folders()
	return slices.Sorted(maps.Keys(folders)), err
}

// removeOrphans deals with the folders of a run that a repair has removed.
func removeOrphans(folders []string, opts *CleanOptions) (reason string, err error) {
	if !opts.Force {
		return "it has no record, so what " + folders[0] + " holds is not known", nil
	}
	for _, folder := range folders {
		if !opts.DryRun {
			err = errors.Join(err, os.RemoveAll(folder))
		}
	}
	return "", err
}

// cleanRun removes one run's files, or says why it must not.
func (r *Runtime) cleanRun(ctx context.Context, id string, opts *CleanOptions) (reason string, err error) {
	driver, err := r.engine.TakeOver(ctx, id)
	if errors.Is(err, record.NotFound) {
		if folders, _ := r.folders(); len(folders[id]) > 0 {
			return removeOrphans(folders[id], opts)
		}
	}
	if err != nil {
		return "", err
	}
	defer driver.Release()
	state := driver.State()
	if state.Kind == record.KindRun {
		return "it worked in place, and has no files of its own", nil
	}
	if state.Roams() {
		return r.cleanRoaming(ctx, state, opts)
	}
	repos, err := r.repositoriesOf(ctx, state)
	if err != nil {
		if opts.Force && !opts.DryRun {
			return "", os.RemoveAll(step.Folder(r.options.Home, state))
		}
		return "", err
	}
	for i, part := range state.Parts() {
		if !opts.Force && reason == "" && err == nil {
			reason, err = r.undelivered(ctx, repos[i], part)
		}
	}
	if reason != "" || err != nil || opts.DryRun {
		return reason, err
	}
	for i, part := range state.Parts() {
		err := errors.Join(step.RemoveWorktrees(ctx, repos[i], r.options.Home, part), repos[i].DeleteRefs(ctx, step.RefsOf(part)))
		if err != nil {
			return "", err
		}
	}
	return "", os.RemoveAll(step.Folder(r.options.Home, state))
}

// undelivered says what removing a run's files would lose, if anything.
func (r *Runtime) undelivered(ctx context.Context, repo *workspace.Repo, state *flow.State) (string, error) {
	tree := state.Tree
	if state.Settings.Hosted && state.Status == Succeeded {
		return "", nil // Its work is in the host's worktree, which is not ours to remove.
	}
	if _, err := os.Stat(state.Worktree); err == nil && !state.Settings.Hosted {
		if tree, err = step.Worktree(repo, r.options.Home, state).Peek(ctx); err != nil {
			return "", err
		}
	}
	if state.Parent != "" && tree != state.Base.Tree {
		if parent, err := r.store.Get(ctx, state.Parent); err != nil || parent.Commit == "" || parent.Tree != tree {
			return "it is a candidate that was not delivered", nil //nolint:nilerr // In doubt it is kept.
		}
	}
	if discarded, err := repo.Refs(ctx, step.RefsOf(state)+"/discarded"); err != nil {
		return "", err
	} else if len(discarded) > 0 && state.Status != Succeeded {
		return "edits that were rolled back are on no branch", nil
	}
	switch {
	case state.Status == Waiting, state.Status == Running:
		return "it is waiting to be resumed", nil
	case state.Status != Succeeded && (state.Settings.Graph != nil || tree != state.Base.Tree || state.Tree != state.Base.Tree):
		return "its edits are on no branch", nil
	case tree != state.Tree:
		return "its worktree has been edited since the delivery", nil
	case state.Commit == "":
		return "", nil
	}
	if reachable, err := repo.OnBranch(ctx, state.Commit); reachable || err != nil {
		return "", err
	}
	return "its commit is no longer on any branch", nil
}

// forgetAll removes the files of every run of a runtime that keeps no records.
func (r *Runtime) forgetAll() error {
	ids, err := r.withWorktrees()
	for _, id := range ids {
		_, failure := r.cleanRun(context.Background(), id, &CleanOptions{Force: true})
		err = errors.Join(err, failure)
	}
	return err
}
