package openai

import (
	"path/filepath"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	snapshots "github.com/millrun/millrun/internal/workspace"
)

func TestSnapshotsLeaveOutAWriteCutShort(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	repo, err := snapshots.Open(ctx, gittest.New(t, map[string]string{"dir/f": "old"}), gittest.Env(t))
	if err != nil {
		t.Fatal(err)
	}
	base, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	worktree := repo.Worktree(filepath.Join(t.TempDir(), "work"))
	if _, err := worktree.Ensure(ctx, base.Commit, base.Tree); err != nil {
		t.Fatal(err)
	}
	left := temporaryBeside("dir/f")
	gittest.Write(t, worktree.Path, map[string]string{left: "ha"})
	if tree, err := worktree.Snapshot(ctx); err != nil || tree != base.Tree {
		t.Errorf("with %s left behind, Snapshot = %s, %v; want the base's tree, %s", left, tree, err, base.Tree)
	}
}
