package step

import (
	"context"
	"maps"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/workspace"
)

// keep makes a tree survive git's garbage collection, under one of the run's refs.
func (w *work) keep(ctx context.Context, name, tree string) (commit string, err error) {
	if commit, err = w.Repo.Keep(ctx, refPrefix(w.State)+"/"+name, tree, w.State.Base.Commit); err == nil {
		w.commits.Store(w.State.PartID+w.State.Base.Commit+tree, commit)
	}
	return commit, err
}

// commitOf returns a commit on the base that holds a tree, and that is kept.
func (w *work) commitOf(ctx context.Context, tree string) (string, error) {
	if commit, kept := w.commits.Load(w.State.PartID + w.State.Base.Commit + tree); kept {
		return commit.(string), nil
	}
	return w.keep(ctx, "checked", tree)
}

// hold is keep for a tree that needs no history. Only a commit is cheap to push.
func (w *work) hold(ctx context.Context, name, tree string) error {
	if w.State.Roams() {
		_, err := w.keep(ctx, name, tree)
		return err
	}
	return w.Repo.Point(ctx, refPrefix(w.State)+"/"+name, tree)
}

// snapshot reads the agents' worktree, short of any credentials file, and keeps its tree.
func (w *work) snapshot(ctx context.Context) (string, error) {
	tree, err := w.worktree().Snapshot(ctx)
	if err != nil || tree == w.State.Tree {
		return tree, err
	}
	if tree, w.outcome.HeldBack, err = w.screen(ctx, w.worktree(), tree); err != nil {
		return "", err
	}
	_, err = w.keep(ctx, "snapshot", tree)
	return tree, err
}

// propose makes tree the candidate.
func (w *work) propose(ctx context.Context, tree string) error {
	w.outcome.Candidate = flow.Candidate{flow.MainRepository: tree}
	recipe, err := w.recipe(ctx, tree)
	w.outcome.NeedsSetup = err == nil && !w.State.Settings.Hosted && !recipe.doneIn(w.worktree())
	return err
}

// files lists a tree.
func (w *work) files(ctx context.Context, tree string) ([]workspace.File, error) {
	w.listingsMu.Lock()
	defer w.listingsMu.Unlock()
	if files, ok := w.listings[tree]; ok {
		return files, nil
	}
	files, err := w.Repo.Files(ctx, tree)
	if err != nil {
		return nil, err
	}
	if w.listings == nil {
		w.listings = map[string][]workspace.File{}
	}
	if len(w.listings) > 4*len(w.Repos) {
		maps.DeleteFunc(w.listings, func(tree string, _ []workspace.File) bool { return tree != w.State.Base.Tree })
	}
	w.listings[tree] = files
	return files, nil
}
