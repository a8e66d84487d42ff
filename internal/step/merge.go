package step

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// merge joins the results of a goal's tasks, and makes that the candidate.
func (w *work) merge(ctx context.Context) error {
	var all []string
	for _, task := range w.State.Settings.Graph.Tasks {
		all = append(all, task.ID)
	}
	last := w.headsOf(all)
	w.outcome.Answer = text.Cut(strings.Join(w.answers(last), "\n\n"), 1<<20)
	w.outcome.Summary = fmt.Sprintf("the results of %d tasks", len(all))

	if w.State.Tree != w.State.Base.Tree {
		ref, err := w.rollBack(ctx, w.State.Tree, w.State.Base.Tree)
		if err != nil {
			return err
		}
		w.notice("the merge replaced edits that were made by hand; they are kept at " + ref)
	}
	worktree := w.worktree()
	whole, err := w.join(ctx, last, func(tree string) (*workspace.Worktree, error) { return worktree, worktree.Restore(ctx, tree) })
	if err != nil {
		return err
	}
	if err := errors.Join(worktree.Restore(ctx, whole), w.removeSlots(ctx)); err != nil {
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

// headsOf returns the fewest tasks whose results hold those of all that ids names.
func (w *work) headsOf(ids []string) []int {
	l := w.lineage()
	return l.heads(l.heldBy(l.indexes(ids)))
}

// result returns the attempt at a task that has succeeded.
func (w *work) result(task int) record.Attempt {
	return w.LastAttempt(flow.StepOf(w.State.Settings.Graph.Tasks[task].ID))
}

func (w *work) answers(tasks []int) (answers []string) {
	for _, task := range tasks {
		answers = append(answers, w.State.Settings.Graph.Tasks[task].ID+": "+w.result(task).Summary)
	}
	return answers
}

// join returns the tree that holds the results of tasks, merging by halves. With
// no bench it leaves conflicts in, as the base of another merge must: two sides
// that settled one conflict differently then conflict, and neither wins unseen.
func (w *work) join(ctx context.Context, tasks []int, place bench) (string, error) {
	switch len(tasks) {
	case 0:
		return w.State.Base.Tree, nil
	case 1:
		return w.result(tasks[0]).Tree, nil
	}
	entry, _ := w.lineage().joins.LoadOrStore(fmt.Sprint(tasks, place == nil), &join{lock: make(chan struct{}, 1)})
	known := entry.(*join)
	select {
	case known.lock <- struct{}{}:
		defer func() { <-known.lock }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if known.tree != "" {
		return known.tree, nil
	}

	left, right := tasks[:len(tasks)/2], tasks[len(tasks)/2:]
	ours, err := w.join(ctx, left, place)
	if err != nil {
		return "", err
	}
	theirs, err := w.join(ctx, right, place)
	if err != nil {
		return "", err
	}
	base, err := w.join(ctx, w.lineage().common(left, right), nil)
	if err != nil {
		return "", err
	}
	tree, err := w.mergeTrees(ctx, base, ours, theirs, place)
	if err == nil {
		known.tree = tree
	}
	return tree, err
}

func (w *work) mergeTrees(ctx context.Context, base, ours, theirs string, place bench) (string, error) {
	switch {
	case ours == theirs || theirs == base:
		return ours, nil
	case ours == base:
		return theirs, nil
	}
	if tree, ok := w.lineage().clean.Load(base + ours + theirs); ok {
		return tree.(string), nil
	}
	merged, err := w.Repo.MergeTrees(ctx, filepath.Join(slotsFolder(w.Home, w.State), "objects"), base, ours, theirs)
	if err == nil && len(merged.Conflicts) == 0 {
		w.lineage().clean.Store(base+ours+theirs, merged.Tree)
	}
	if err != nil || len(merged.Conflicts) == 0 {
		return merged.Tree, err
	} else if place == nil {
		return w.undecided(ctx, merged)
	}
	// What an agent has settled is kept, so that no crash has it paid for twice.
	name := "merges/" + hash(fmt.Sprint(base, ours, theirs, w.State.Progress.Remerges))
	byAnyOwner := RefsOf(w.State) + "/**/" + name
	if kept, err := w.Repo.TreeAt(ctx, byAnyOwner); kept != "" || err != nil {
		return kept, err
	}
	tree, err := w.settleConflicts(ctx, merged, [2]string{ours, theirs}, place)
	if err != nil {
		return "", err
	}
	return tree, w.hold(context.WithoutCancel(ctx), name, tree)
}
