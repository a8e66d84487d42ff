package step

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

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
func SpecWrites(base fs.FS, run *record.Run, plan *record.Plan) (writes []spec.Write, warnings []spec.Problem, err error) {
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
			return nil, nil, err
		}
	}
	return spec.Archive(base, change, date)
}

// rehearsal returns the judge of the architect's deltas. The first plan is held to
// the warnings too, since OpenSpec's strict validation would fail on them; the
// repaired one only to what stops the merge.
func (w *work) rehearsal(base fs.FS) func(*record.Plan) error {
	strict := true
	return func(plan *record.Plan) error {
		_, warnings, err := SpecWrites(base, &w.State.Run, plan)
		for _, warning := range warnings {
			switch {
			case !slices.ContainsFunc(plan.Specs, func(delta record.SpecDelta) bool {
				return strings.Contains(warning.Path, "/specs/"+delta.Capability+"/")
			}):
			case strict:
				err = errors.Join(err, errors.New(warning.String()))
			default:
				w.notice("OpenSpec warns: " + warning.String())
			}
		}
		strict = false
		return err
	}
}

// stageSpecs puts the merged specs and the archived change into the developer's
// tree and worktree, so that they are checked and reviewed with the rest. They
// are made from the base and the plan alone, whatever the developer did to them.
func (w *work) stageSpecs(ctx context.Context, tree string) (string, error) {
	base, err := w.specTree(ctx)
	if base == nil {
		return tree, err
	}
	writes, _, err := SpecWrites(base, &w.State.Run, w.State.Plan)
	if err != nil {
		return "", err
	}
	stray, err := w.straySpecEdits(ctx, tree, writes)
	if err != nil {
		return "", err
	}
	if w.State.Progress.Revising {
		w.notice("the specs describe the first plan; they were not changed for the revision")
	}
	files := make([]workspace.File, len(writes))
	for i, write := range writes {
		if files[i].Path = write.Path; write.Content != nil {
			if files[i], err = w.Repo.Store(ctx, write.Path, write.Content); err != nil {
				return "", err
			}
		}
	}
	staged, err := w.Repo.Compose(ctx, tree, append(stray, files...))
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

// straySpecEdits returns the base's versions of the specs that tree edits and the
// change does not. A spec changes through a delta, or not at all.
func (w *work) straySpecEdits(ctx context.Context, tree string, writes []spec.Write) (originals []workspace.File, err error) {
	before, err := w.files(ctx, w.State.Base.Tree)
	if err != nil {
		return nil, err
	}
	after, err := w.files(ctx, tree)
	for _, edit := range workspace.Edits(before, after) {
		written := slices.ContainsFunc(writes, func(write spec.Write) bool { return write.Path == edit.Path() })
		if !written && (strings.HasPrefix(edit.Path(), spec.Dir+"/specs/") || strings.HasPrefix(edit.Path(), spec.Dir+"/changes/")) {
			originals = append(originals, edit.Before)
		}
	}
	if len(originals) > 0 {
		w.notice("edits to specs that the plan has no delta for were undone, and are kept under " + refPrefix(w.State) + "/snapshot: " + strings.Join(pathsOf(originals), ", "))
	}
	return originals, err
}
