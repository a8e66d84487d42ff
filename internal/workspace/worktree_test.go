package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

func TestEnsureRecovers(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name    string
		damage  func(*Worktree) error
		rebuilt bool
	}{
		{"intact", func(*Worktree) error { return nil }, false},
		{"pruned", func(w *Worktree) error { return os.RemoveAll(w.admin("")) }, false},
		{"stale lock", func(w *Worktree) error { return os.WriteFile(w.index+".lock", nil, 0o600) }, false},
		{"index lost", func(w *Worktree) error { return os.Remove(w.index) }, false},
		{"folder lost", func(w *Worktree) error { return os.RemoveAll(w.Path) }, true},
		{"half-made", func(w *Worktree) error { return os.Remove(w.private("notes")) }, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, files{"a": "a"})
			kept, w := f.treeWith(files{"a": "kept"}), f.worktree()
			gittest.Write(t, w.Path, files{"unsaved": ""})
			f.ok(w.SetMark("setup", "1"), tt.damage(w))
			created, err := w.Ensure(t.Context(), f.base.Commit, kept)
			f.ok(err)
			changes, status, mark := "added unsaved", "?? unsaved", "1"
			if tt.rebuilt {
				changes, status, mark = "modified a", " M a", ""
			}
			want(t, "created", created, tt.rebuilt)
			want(t, "mark", w.Mark("setup"), mark)
			want(t, "the agent's status", gittest.Git(t, w.Path, "status", "--porcelain"), status)
			f.wantChanges(f.snapshot(w), changes)
			f.user("fsck", "--no-dangling")
		})
	}
}

func TestEnsureIgnoresSparseCheckout(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"in/a": "a", "out/b": "b"})
	f.user("sparse-checkout", "set", "--sparse-index", "in")
	w := f.worktree()
	f.wantFiles(w, "in/a out/b")
	gittest.Write(t, w.Path, files{"out/c": "c"})
	f.wantChanges(f.snapshot(w), "added out/c")
}

func TestEnsureNamesMissingLFS(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"art/.gitattributes": "*.png filter=lfs\n", "art/a.png": "version https://git-lfs.github.com/spec/v1\n"})
	for range 2 {
		parent := t.TempDir()
		_, err := f.Worktree(filepath.Join(parent, "work")).Ensure(t.Context(), f.base.Commit, f.base.Tree)
		wantError(t, err, record.SetupFailed, "Git LFS")
		left, _ := os.ReadDir(parent)
		want(t, "entries left", len(left), 0)
		f.user("config", "filter.lfs.process", "git-lfs filter-process")
		f.user("config", "filter.lfs.required", "true")
	}
}

func TestSetupProductsAndReset(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a", ".gitignore": "deps/\n*.log\n", "Cargo.toml": ""})
	gittest.Write(t, f.Root, files{"conf/.env": "secret"})
	w := f.worktree()
	f.ok(w.CopyIn(t.Context(), []string{"**/.env"}))
	gittest.Write(t, w.Path, files{"a": "rewritten", "deps/x": "", "gen/made": "", "__pycache__/a.pyc": ""})
	f.ok(w.AdoptSetup(t.Context(), f.base.Tree))
	want(t, "after set-up", f.snapshot(w), f.base.Tree)

	gittest.Write(t, w.Path, files{"gen/mine": "", "conf/mine": ""})
	f.wantChanges(f.snapshot(w), "added conf/mine, added gen/mine")

	gittest.Write(t, w.Path, files{"a": "doctored", "cheat.log": "", "conf/cheat.log": "", "gen/cheat.log": "", "node_modules/x": "", "target/x": ""})
	commit, err := f.Keep(t.Context(), "refs/millrun/r/s", f.treeWith(files{"b": "b"}), f.base.Commit)
	f.ok(err, w.Reset(t.Context(), commit))
	f.wantFiles(w, ".gitignore Cargo.toml a b conf/.env deps/x gen/made target/x")
	want(t, "HEAD", gittest.Git(t, w.Path, "rev-parse", "HEAD"), commit)
	want(t, "status", gittest.Git(t, w.Path, "status", "--porcelain", "--untracked-files=no"), "")
}

func TestRestoreUncoversHiddenFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitignore": "*.log\n"})
	w := f.worktree()
	gittest.Write(t, w.Path, files{"d/.gitignore": "hidden\n", "d/hidden": "", "stays.log": ""})
	f.ok(w.Restore(t.Context(), f.base.Tree))
	f.wantFiles(w, ".gitignore stays.log")
}

func TestCopyIn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"conf/tracked": "base"})
	gittest.Write(t, f.Root, files{"conf/tracked": "edited", "conf/local": "x", "out/key": "x"})
	w := f.worktree()
	f.ok(w.CopyIn(t.Context(), []string{"./conf/"}), w.CopyIn(t.Context(), []string{"conf"}))
	f.wantFiles(w, "conf/local conf/tracked")
	want(t, "tree", f.snapshot(w), f.base.Tree)

	outside := t.TempDir()
	f.ok(os.Symlink(outside, w.file("out")))
	for _, pattern := range []string{"nothing*", "../x", "/etc", ".git/config", "[", "out/key"} {
		wantError(t, w.CopyIn(t.Context(), []string{pattern}), record.SetupFailed, pattern)
	}
	want(t, "written through the link", exists(filepath.Join(outside, "key")), false)
}

func TestRemove(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"locked/a": "a"})
	w := f.worktree()
	want(t, "worktrees", strings.Count(f.user("worktree", "list"), "\n")+1, 2)
	f.ok(os.Symlink(f.Root, w.file("link")), os.Chmod(w.file("locked"), 0o500))
	f.ok(w.Remove(t.Context()), w.Remove(t.Context()))
	left, _ := os.ReadDir(filepath.Dir(w.Path))
	want(t, "entries left", len(left), 0)
	want(t, "worktrees", strings.Count(f.user("worktree", "list"), "\n")+1, 1)
	want(t, "the user's status", f.user("status", "--porcelain"), "")
}
