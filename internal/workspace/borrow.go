package workspace

import (
	"context"
	"errors"
	"os"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Borrow returns a linked worktree that somebody else owns. Only its files are
// ever changed, never its HEAD or index, and [Worktree.Remove] leaves it be. Our
// index and notes for it go in the folder state.
func (r *Repo) Borrow(path, state string) *Worktree {
	w := r.WorktreeApart(path, state)
	w.borrowed = true
	return w
}

// CheckLendable fails unless the checkout is a linked worktree. The main one holds
// the repository itself, which the agents would then be able to write.
func (r *Repo) CheckLendable() error {
	if r.checkoutDir == r.GitDir {
		return agent.Errorf(record.InvalidInput, "%s is the repository's main checkout, not a linked worktree", r.Root).WithHint("make one with `git worktree add`")
	}
	return nil
}

// adopt starts keeping track of a borrowed worktree, with its files as they are.
func (w *Worktree) adopt(ctx context.Context, base string) error {
	if !isDir(w.Path) {
		return agent.Errorf(record.SetupFailed, "the worktree %s is gone", w.Path).WithHint("its owner must put it back")
	}
	if exists(w.private("notes")) {
		return nil
	}
	if err := os.MkdirAll(w.state, 0o700); err != nil {
		return err
	}
	if err := errors.Join(writeFile(w.private("litter"), litter), writeFile(w.private("link"), readLine(w.file(".git"))), w.seedIndex(ctx, base)); err != nil {
		return err
	}
	return w.save(newNotes(base))
}
