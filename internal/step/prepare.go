package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// prepare makes the agents' worktree, or mends it, and reads what it holds now.
func (w *work) prepare(ctx context.Context) error {
	s := w.State
	if err := w.requireCopies(); err != nil {
		return err
	}
	w.outcome.Toolchain = check.Toolchain(s.Checks(), w.Roster.Env)
	// A worktree that has to be made may as well start from where it is going.
	tree := cmp.Or(s.Progress.Rollback[flow.MainRepository], s.Tree)
	created, err := w.ensure(ctx, w.worktree(), tree)
	if errors.Is(err, record.GitFailed) && tree != s.Base.Tree {
		if _, lost := w.files(ctx, tree); lost != nil {
			return agent.Errorf(record.GitFailed, "the run's worktree and its snapshots are gone, as after clean --force").
				WithHint("start its work again with: millrun resume %s --invalidate developer", s.ID)
		}
	}
	if err != nil {
		return err
	}
	w.outcome.Rebuilt = created
	if stray := check.StrayModules(s.Worktree); stray != "" {
		w.notice("Node will find the packages in " + stray + " even if the project does not declare them: remove it, or move MILLRUN_HOME")
	}
	switch {
	case !created:
		if tree, err = w.snapshot(ctx); err != nil {
			return err
		}
	case s.Roams(): // Each of its owners builds one.
	case s.Progress.Checkpoint != nil:
		w.notice(fmt.Sprintf("the worktree was lost and has been rebuilt from tree %.12s; ignored files, and any edits since that snapshot, could not be kept", tree))
	case w.Attempt > 1 && s.Plan != nil && s.Progress.Delivery == nil:
		w.notice(fmt.Sprintf("the worktree was lost and has been rebuilt from tree %.12s; ignored files and edits by hand could not be kept", tree))
	}

	if target := s.Progress.Rollback[flow.MainRepository]; target != "" && target != tree {
		ref, err := w.rollBack(ctx, tree, target)
		if err != nil {
			return err
		}
		if tree != s.Base.Tree {
			w.notice("the edits that were rolled back are kept at " + ref)
		}
		if _, err := w.keep(ctx, "snapshot", target); err != nil {
			return err
		}
		tree = target
	}
	if s.Kind == record.KindGoal {
		if err := w.rescueSlots(ctx); err != nil {
			return err
		}
	}
	return w.propose(ctx, tree)
}

// ensure makes a worktree exist. One that it has to make holds tree.
func (w *work) ensure(ctx context.Context, worktree *workspace.Worktree, tree string) (created bool, err error) {
	if created, err = worktree.Ensure(ctx, w.State.Base.Commit, tree); err != nil || !created {
		return false, err
	}
	return true, w.fillSubmodules(ctx, worktree, tree)
}

func (w *work) fillSubmodules(ctx context.Context, worktree *workspace.Worktree, tree string) error {
	files, err := w.files(ctx, tree)
	if err != nil {
		return err
	}
	empty, err := worktree.FillSubmodules(ctx, files)
	if len(empty) > 0 {
		cause := "your checkout lacks them (git submodule update --init)"
		if w.Repo.Mirrored() {
			cause = "the worker could not fetch them (its log says why)"
		}
		w.notice("these submodules are empty in the run, since " + cause + ": " + strings.Join(empty, ", "))
	}
	return err
}

// rollBack puts target in the agents' worktree, having kept current under a ref.
func (w *work) rollBack(ctx context.Context, current, target string) (ref string, err error) {
	name := "discarded/" + current[:12]
	if _, err := w.keep(ctx, name, current); err != nil {
		return "", err
	}
	return refPrefix(w.State) + "/" + name, w.worktree().Restore(ctx, target)
}
