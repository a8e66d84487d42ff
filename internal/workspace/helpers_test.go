package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/gittest"
)

type files = map[string]string

// A fixture is a repository whose test fails at the first error.
type fixture struct {
	testing.TB
	*Repo
	base Revision
}

func newFixture(t testing.TB, content files) *fixture {
	t.Helper()
	return openFixture(t, gittest.New(t, content))
}

func openFixture(t testing.TB, dir string) *fixture {
	t.Helper()
	repo, err := Open(t.Context(), dir, gittest.Env(t))
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{TB: t, Repo: repo}
	f.base, err = repo.Resolve(t.Context(), "HEAD")
	f.ok(err)
	return f
}

func (f *fixture) ok(errs ...error) {
	f.Helper()
	if err := errors.Join(errs...); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) user(args ...string) string {
	f.Helper()
	return gittest.Git(f, f.Root, args...)
}

func (f *fixture) worktree() *Worktree {
	f.Helper()
	w := f.Worktree(filepath.Join(f.TempDir(), "work"))
	_, err := w.Ensure(f.Context(), f.base.Commit, f.base.Tree)
	f.ok(err)
	return w
}

func (f *fixture) snapshot(w *Worktree) string {
	f.Helper()
	tree, err := w.Snapshot(f.Context())
	f.ok(err)
	return tree
}

// treeWith returns the base's tree with content written over it.
func (f *fixture) treeWith(content files) string {
	f.Helper()
	w := f.worktree()
	gittest.Write(f, w.Path, content)
	return f.snapshot(w)
}

// wantChanges compares tree with the base, as "added a, deleted b".
func (f *fixture) wantChanges(tree, want string) {
	f.Helper()
	changes, err := f.Changes(f.Context(), f.base.Tree, tree)
	f.ok(err)
	var got []string
	for _, change := range changes {
		got = append(got, change.Status+" "+change.Path)
	}
	if got := strings.Join(got, ", "); got != want {
		f.Errorf("changes = %q, want %q", got, want)
	}
}

// wantFiles compares the files on disk, sorted and separated by spaces.
func (f *fixture) wantFiles(w *Worktree, want string) {
	f.Helper()
	var got []string
	f.ok(filepath.WalkDir(w.Path, func(name string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != ".git" {
			got = append(got, filepath.ToSlash(name[len(w.Path)+1:]))
		}
		return err
	}))
	slices.Sort(got)
	if got := strings.Join(got, " "); got != want {
		f.Errorf("files = %q, want %q", got, want)
	}
}

func wantError(t testing.TB, err error, code agent.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want %s mentioning %q", err, code, text)
	}
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}
