package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// merge joins the results of a goal's tasks, and makes that the candidate.
func (w *work) merge(ctx context.Context) error {
	// A task's result holds those of its dependencies, so only the last are merged.
	var all, last []string
	needed := map[string]bool{}
	for _, task := range w.State.Settings.Graph.Tasks {
		for _, id := range task.Dependencies {
			needed[id] = true
		}
		all = append(all, task.ID)
	}
	last = slices.DeleteFunc(slices.Clone(all), func(id string) bool { return needed[id] })
	results, answers := w.results(last)
	w.outcome.Answer = text.Cut(strings.Join(answers, "\n\n"), 1<<20)
	w.outcome.Summary = fmt.Sprintf("the results of %d tasks", len(all))

	if w.State.Tree != w.State.Base.Tree {
		ref, err := w.rollBack(ctx, w.State.Tree, w.State.Base.Tree)
		if err != nil {
			return err
		}
		w.notice("the merge replaced edits that were made by hand; they are kept at " + ref)
	}
	worktree := w.worktree()
	whole, err := w.join(ctx, results, func(tree string) (*workspace.Worktree, error) { return worktree, worktree.Restore(ctx, tree) })
	if err != nil {
		return err
	}
	if err := errors.Join(worktree.Restore(ctx, whole.Tree), w.removeSlots(ctx)); err != nil {
		return err
	}
	tree, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	return w.propose(ctx, tree)
}

// bench puts a tree into a worktree in which an agent can settle conflicts.
type bench func(tree string) (*workspace.Worktree, error)

// join merges revisions into one. It goes by halves, so that thousands of them
// never make a history that each merge would have to walk.
func (w *work) join(ctx context.Context, revisions []workspace.Revision, place bench) (workspace.Revision, error) {
	switch len(revisions) {
	case 0:
		return w.base(), nil
	case 1:
		return revisions[0], nil
	}
	ours, err := w.join(ctx, revisions[:len(revisions)/2], place)
	if err != nil {
		return ours, err
	}
	theirs, err := w.join(ctx, revisions[len(revisions)/2:], place)
	switch {
	case err != nil || ours == theirs || ours == w.base():
		return theirs, err
	case theirs == w.base():
		return ours, nil
	}
	merged, err := w.Repo.Merge(ctx, ours.Commit, theirs.Commit)
	if err != nil {
		return ours, err
	}
	if len(merged.Conflicts) == 0 {
		return w.Repo.Commit(ctx, merged.Tree, "Merge", ours.Commit, theirs.Commit)
	}

	// An agent is paid for each conflict once, whatever crashes and whoever meets it again.
	pair := []string{ours.Commit, theirs.Commit}
	slices.Sort(pair)
	ref := RefPrefix(w.State) + "/merges/" + hash(strings.Join(pair, ""))
	lock, _ := w.conflicts.LoadOrStore(ref, make(chan struct{}, 1))
	select {
	case lock.(chan struct{}) <- struct{}{}:
		defer func() { <-lock.(chan struct{}) }()
	case <-ctx.Done():
		return ours, ctx.Err()
	}
	if settled, err := w.Repo.Resolve(ctx, ref); err == nil {
		return settled, nil
	}
	tree, err := w.settleConflicts(ctx, merged, place)
	if err != nil {
		return ours, err
	}
	ctx = context.WithoutCancel(ctx)
	settled, err := w.Repo.Commit(ctx, tree, "Merge, with conflicts settled", pair...)
	if err != nil {
		return ours, err
	}
	return settled, w.Repo.Point(ctx, ref, settled.Commit)
}

// settleConflicts has an agent work on a merge until no conflict marker is left.
func (w *work) settleConflicts(ctx context.Context, merged workspace.Merged, place bench) (string, error) {
	worktree, err := place(merged.Tree)
	if err != nil {
		return "", err
	}
	open := merged.Conflicts
	for range w.State.Settings.Limits.Attempts {
		w.Emit(agent.Event{Type: agent.Status, Level: agent.Warning, Message: "an agent is settling a conflict in " + text.Cut(strings.Join(open, ", "), 300)})
		if _, err := w.converse(ctx, flow.Seat{Fallback: w.Seat().Fallback}, role.Conflict(w.Prompt, open, merged.Messages)); err != nil {
			return "", err
		}
		tree, err := worktree.Snapshot(ctx)
		if err != nil {
			return "", err
		}
		if open, err = w.stillMarked(ctx, tree, merged.Conflicts); err != nil || len(open) == 0 {
			return tree, err
		}
	}
	return "", agent.Errorf(record.MergeConflict, "conflicts are left in %s", text.Cut(strings.Join(open, ", "), 300)).
		WithHint("resume to try again, or redo one of the tasks with --invalidate TASK")
}

// stillMarked returns those of paths that hold git's markers, which name a commit.
func (w *work) stillMarked(ctx context.Context, tree string, paths []string) ([]string, error) {
	files, err := w.Repo.Files(ctx, tree)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file workspace.File) bool { return !slices.Contains(paths, file.Path) })
	contents, err := w.Repo.Contents(ctx, files)
	isMarker := func(line []byte) bool {
		marker, label, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		return len(marker) >= 7 && len(bytes.Trim(marker, "<|>")) == 0 && len(label) >= 7
	}
	return pathsOf(slices.DeleteFunc(files, func(file workspace.File) bool {
		return !slices.ContainsFunc(slices.Collect(bytes.Lines(contents[file.Blob])), isMarker)
	})), err
}
