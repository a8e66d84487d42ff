package step

import (
	"context"
	"io/fs"

	"github.com/millrun/millrun/internal/spec"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// briefBytes is how much of a project's specs the architect is shown.
const briefBytes = 24_000

// specTree returns the base, or nil if it keeps no specs.
func (w *work) specTree(ctx context.Context) (fs.FS, error) {
	if w.State.Kind != record.KindImplement || len(w.Repos) > 1 {
		return nil, nil
	}
	files, err := w.files(ctx, w.State.Base.Tree)
	if tree := w.Repo.FS(ctx, w.State.Base.Tree, files); err == nil && (spec.Present(tree) || w.State.Settings.Change != nil) {
		return tree, nil
	}
	return nil, err
}

// SpecWrites returns what archiving a run's change does to the specs in base.
// The change is the one that a person wrote, or else the plan's.
func SpecWrites(base fs.FS, run *record.Run, plan *record.Plan) (writes []spec.Write, err error) {
	date := run.CreatedAt.Local()
	var change *spec.Change
	if written := run.Settings.Change; written != nil {
		change = (*spec.Change)(written).Ticked()
	} else {
		draft := spec.Draft{Name: spec.FreeName(base, plan.Name, date), Proposal: plan.Proposal, Design: plan.Design, Tasks: plan.Tasks}
		for _, delta := range plan.Specs {
			draft.Deltas = append(draft.Deltas, spec.Delta{Capability: delta.Capability, Text: delta.Delta})
		}
		if change, err = spec.Compose(draft, date); err != nil {
			return nil, err
		}
	}
	writes, _, err = spec.Archive(base, change, date)
	return writes, err
}

// stageSpecs puts the merged specs and the archived change into the developer's
// tree and worktree, so that they are checked and reviewed with the rest. They
// are made from the base and the plan alone, whatever the developer did to them.
func (w *work) stageSpecs(ctx context.Context, tree string) (string, error) {
	base, err := w.specTree(ctx)
	if base == nil {
		return tree, err
	}
	writes, err := SpecWrites(base, &w.State.Run, w.State.Plan)
	if err != nil {
		return "", err
	}
	files := make([]workspace.File, len(writes))
	for i, write := range writes {
		if files[i].Path = write.Path; write.Content != nil {
			if files[i], err = w.Repo.Store(ctx, write.Path, write.Content); err != nil {
				return "", err
			}
		}
	}
	staged, err := w.Repo.Compose(ctx, tree, files)
	if err != nil {
		return "", err
	}
	// Specs alone are no change.
	if bare, err := w.Repo.Compose(ctx, w.State.Base.Tree, files); err != nil {
		return "", err
	} else if staged == bare {
		staged = w.State.Base.Tree
	}
	if staged == tree {
		return tree, nil
	}
	if _, err := w.keep(ctx, "snapshot", staged); err != nil {
		return "", err
	}
	return staged, w.worktree().Restore(ctx, staged)
}
