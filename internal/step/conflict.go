package step

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// settleConflicts has an agent work on the merge of two trees until no conflict is left.
func (w *work) settleConflicts(ctx context.Context, merged workspace.Merged, sides [2]string, place bench) (string, error) {
	worktree, err := place(merged.Tree)
	if err != nil {
		return "", err
	}
	open, kept := merged.Conflicts, []string{}
	for range w.State.Settings.Limits.Attempts {
		w.Emit(agent.Event{Type: agent.Status, Level: agent.Warning, Message: "an agent is settling a conflict in " + text.Cut(strings.Join(open, ", "), 300)})
		reply, err := w.converse(ctx, flow.Seat{Fallback: w.Seat().Fallback}, role.Conflict(w.Prompt, open, merged.Messages, sides))
		if err != nil {
			return "", err
		}
		kept = append(kept, role.KeptPaths(reply.Text)...)
		tree, err := w.taskSnapshot(ctx, worktree)
		if err != nil {
			return "", err
		}
		if open, err = w.unsettled(ctx, merged, tree, kept); err != nil {
			return "", err
		} else if len(open) == 0 {
			return tree, w.boundSettlement(ctx, merged, tree)
		}
	}
	return "", agent.Errorf(record.MergeConflict, "conflicts are left in %s", text.Cut(strings.Join(open, ", "), 300)).
		WithHint("resume to try again, or redo one of the tasks with --invalidate TASK")
}

// unsettled returns the conflicts that tree still has. One that shows no marker,
// as in a binary or a deleted file, lasts until the path is changed or kept on purpose.
func (w *work) unsettled(ctx context.Context, merged workspace.Merged, tree string, kept []string) ([]string, error) {
	changed, err := w.changedOutside(ctx, merged.Tree, tree, nil)
	if err != nil {
		return nil, err
	}
	marked, _, err := w.conflicted(ctx, merged, tree)
	return slices.DeleteFunc(slices.Clone(merged.Conflicts), func(path string) bool {
		decided := slices.Contains(kept, path) || slices.Contains(changed, path) || path == "." && len(changed) > 0
		return decided && !slices.Contains(marked, path)
	}), err
}

// conflicted sorts the merge's conflicting paths that tree has by whether they show their conflict.
func (w *work) conflicted(ctx context.Context, merged workspace.Merged, tree string) (marked, unmarked []string, err error) {
	files, err := w.Repo.Files(ctx, tree)
	if err != nil {
		return nil, nil, err
	}
	files = slices.DeleteFunc(files, func(file workspace.File) bool { return !slices.Contains(merged.Conflicts, file.Path) })
	contents, err := w.Repo.Contents(ctx, files)
	for _, file := range files {
		if merged.SetAside(file.Path) || slices.ContainsFunc(slices.Collect(bytes.Lines(contents[file.Blob])), merged.IsMarker) {
			marked = append(marked, file.Path)
		} else {
			unmarked = append(unmarked, file.Path)
		}
	}
	return marked, unmarked, err
}

// undecided returns a merge with conflicts as the base of another. Where git shows
// no marker it has kept one side's file, and a task that chose the same would seem
// to have chosen nothing. Such a file gets content that is neither side's.
func (w *work) undecided(ctx context.Context, merged workspace.Merged) (string, error) {
	_, unmarked, err := w.conflicted(ctx, merged, merged.Tree)
	if err != nil {
		return "", err
	}
	files := make([]workspace.File, len(unmarked))
	for i, path := range unmarked {
		if files[i], err = w.Repo.Store(ctx, path, []byte("Earlier tasks conflicted in "+path+".\n")); err != nil {
			return "", err
		}
	}
	return w.Repo.Compose(ctx, merged.Tree, files)
}

// boundSettlement refuses a change that none of the goal's tasks could have made.
func (w *work) boundSettlement(ctx context.Context, merged workspace.Merged, tree string) error {
	var allowed []string
	for _, task := range w.State.Settings.Graph.Tasks {
		if len(task.AllowedFiles) == 0 {
			allowed = append(allowed, ".")
		}
		allowed = append(allowed, task.AllowedFiles...)
	}
	outside, err := w.changedOutside(ctx, merged.Tree, tree, allowed)
	if outside = slices.DeleteFunc(outside, func(path string) bool { return slices.Contains(merged.Conflicts, path) }); len(outside) > 0 {
		return agent.Errorf(record.MergeConflict, "settling a conflict changed files outside every task's allowedFiles: %s", text.Cut(strings.Join(outside, ", "), 300)).
			WithHint("resume to try again")
	}
	return err
}
