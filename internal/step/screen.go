package step

import (
	"context"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// screen takes credentials files out of tree, which is what a worktree holds, and
// names them. A roaming run's trees are pushed before anyone has judged them, so
// this worker's secrets are taken out of its other files too.
func (w *work) screen(ctx context.Context, worktree *workspace.Worktree, tree string) (_ string, heldBack []string, _ error) {
	change, err := w.readChange(ctx, tree)
	if err != nil {
		return "", nil, err
	}
	if heldBack = change.Credentials(w.Roster.Env); len(heldBack) > 0 {
		if err := worktree.HoldBack(ctx, heldBack); err != nil {
			return "", nil, err
		}
		if tree, err = worktree.Snapshot(ctx); err != nil {
			return "", heldBack, err
		}
		if change, err = w.readChange(ctx, tree); err != nil {
			return "", heldBack, err
		}
	}
	if !w.State.Roams() {
		return tree, heldBack, nil
	}
	files, err := change.WithoutLeaks(ctx, w.Roster.Env)
	if err != nil || len(files) == 0 {
		return tree, heldBack, err
	}
	if tree, err = w.Repo.Compose(ctx, tree, files); err != nil {
		return "", heldBack, err
	}
	w.notice("a secret of the worker's was taken out of these files before they were pushed: " + text.Cut(strings.Join(pathsOf(files), ", "), 500))
	return tree, heldBack, worktree.Restore(ctx, tree)
}

// taskSnapshot reads the worktree of a task, or of a conflict between tasks. On
// one machine, credentials files travel with the results as far as the merge.
func (w *work) taskSnapshot(ctx context.Context, worktree *workspace.Worktree) (string, error) {
	tree, err := worktree.Snapshot(ctx)
	if err != nil || !w.State.Roams() || tree == w.State.Base.Tree {
		return tree, err
	}
	tree, heldBack, err := w.screen(ctx, worktree, tree)
	for _, path := range heldBack {
		w.notice(path + " looks like a credentials file, so it was held back: it is not in the change, and no other task sees it")
	}
	return tree, err
}

// refuseLeaks keeps a roaming run's checks from putting a secret on the remote.
// To take it out would not help: they would write it again.
func (w *work) refuseLeaks(ctx context.Context, rewritten string) error {
	if !w.State.Roams() {
		return nil
	}
	change, err := w.readChange(ctx, rewritten)
	if err != nil {
		return err
	}
	files, err := change.WithoutLeaks(ctx, w.Roster.Env)
	if err != nil || len(files) == 0 {
		return err
	}
	return agent.Errorf(record.SetupFailed, "a check writes a secret of the worker's into %s, which would be pushed", text.Cut(strings.Join(pathsOf(files), ", "), 500)).
		WithHint("keep that variable from the check, or have it write to an ignored file, then resume")
}
