package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

func TestOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"sub/a": "a"})
	linked := filepath.Join(filepath.Dir(f.Root), "linked")
	f.user("worktree", "add", "--quiet", linked)
	repo, err := Open(t.Context(), filepath.Join(linked, "sub"), append(gittest.Env(t), "GIT_DIR=/nowhere"))
	f.ok(err)
	want(t, "root and git dir", [2]string{repo.Root, repo.GitDir}, [2]string{linked, filepath.Join(f.Root, ".git")})

	_, err = Open(t.Context(), t.TempDir(), gittest.Env(t))
	wantError(t, err, record.InvalidInput, "not a git repository")
	_, err = Open(t.Context(), filepath.Join(f.Root, ".git"), gittest.Env(t))
	wantError(t, err, record.InvalidInput, "work tree")
	_, err = Open(t.Context(), f.Root, []string{"PATH=" + t.TempDir()})
	wantError(t, err, record.GitFailed, "not installed")
}

func TestRecentEnough(t *testing.T) {
	for version, ok := range map[string]bool{"git version 2.37.9": false, "git version 2.38.0.windows.1": true, "version 3.0.0": true, "": false} {
		want(t, version, recentEnough(version), ok)
	}
}

func TestResolveRefuses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	for _, ref := range []string{"nope", "--all", "HEAD\nHEAD", "HEAD:a", f.base.Tree, "@{upstream}"} {
		_, err := f.Resolve(t.Context(), ref)
		wantError(t, err, record.InvalidInput, "is not a commit")
	}
	f.user("update-ref", "-d", "HEAD")
	_, err := f.Resolve(t.Context(), "HEAD")
	wantError(t, err, record.InvalidInput, "no commit yet")
}

func TestUncommitted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a", ".gitignore": "*.log"})
	gittest.Write(t, f.Root, files{"a": "edited", "new é": "", "x.log": ""})
	paths, err := f.Uncommitted(t.Context())
	f.ok(err)
	want(t, "Uncommitted", strings.Join(paths, ","), "a,new é")
}

func TestFS(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a.txt": "1", "a/b": "22", "a/c/d": "", "a0": "4"})
	list, err := f.Files(t.Context(), f.base.Tree)
	f.ok(err)
	tree := f.FS(t.Context(), f.base.Tree, list)
	f.ok(fstest.TestFS(tree, "a.txt", "a/b", "a/c/d", "a0"))
	content, err := fs.ReadFile(tree, "a/b")
	f.ok(err)
	want(t, "a/b", string(content), "22")
}

func TestChangesAndPatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"old": "1\n2\n3\n", "edit": "x\n", ".gitattributes": "* -diff\n"})
	f.user("config", "diff.noprefix", "true")
	f.user("config", "diff.external", "false")
	w := f.worktree()
	f.ok(os.Rename(w.file("old"), w.file("new")))
	gittest.Write(t, w.Path, files{"edit": "y\nz\n", "bin": "\x00"})
	tree := f.snapshot(w)
	changes, err := f.Changes(t.Context(), f.base.Commit, tree)
	f.ok(err)
	want(t, "Changes", fmt.Sprint(changes), "[{bin  added 0 0 true} {edit  modified 2 1 false} {new old renamed 0 0 false}]")

	var patch strings.Builder
	f.ok(f.Patch(t.Context(), &patch, f.base.Tree, tree, "edit"))
	_, body, _ := strings.Cut(patch.String(), "--- ")
	want(t, "Patch", body, "a/edit\n+++ b/edit\n@@ -1 +1,2 @@\n-x\n+y\n+z\n")
}

func TestGuard(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	f.user("tag", "v1")
	before, err := f.Guard(t.Context())
	f.ok(err)
	f.worktree()
	f.user("branch", "millrun/ours")
	f.user("tag", "-d", "v1")
	f.user("switch", "--quiet", "-c", "other")
	f.user("config", "core.pager", "x")
	gittest.Write(t, f.GitDir, files{"hooks/pre-push": "#!/bin/sh"})
	after, err := f.Guard(t.Context())
	f.ok(err)
	want(t, "Diff", strings.Join(before.Diff(after), "; "),
		"HEAD was changed; branch other was added; git setting core.pager was added; hook pre-push was added; tag v1 was removed")
}
