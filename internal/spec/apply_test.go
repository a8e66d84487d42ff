package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sample() (files, []Write) {
	before := files{loansSpec: "old", "openspec/changes/c/a/run.sh": "moved"}
	return before, []Write{
		{loansSpec, []byte("new")},
		{"openspec/changes/archive/c/a/run.sh", []byte("moved")},
		{"openspec/changes/archive/c/empty", []byte{}},
		{Path: "openspec/changes/c/a/run.sh"},
	}
}

// interrupt applies writes as far as a process would that died with some steps left.
func interrupt(t *testing.T, dir string, writes []Write, left int) (steps int) {
	t.Helper()
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	all, err := journalled(root, writes)
	check(t, err)
	for _, step := range all[:len(all)-left] {
		check(t, step())
	}
	return len(all)
}

func TestApplyIsAllOrNothingAcrossACrash(t *testing.T) {
	t.Parallel()
	before, writes := sample()
	for left, steps := 0, 0; left <= steps; left++ {
		dir := before.folder(t)
		steps = interrupt(t, dir, writes, left)
		check(t, Recover(dir))
		want, gone := before, archiveDir
		if left == 0 {
			want, gone = before.with(writes), changesDir+"/c"
		}
		if diff := cmp.Diff(want, snapshot(t, dir)); diff != "" || exists(os.DirFS(dir), gone) {
			t.Errorf("with %d of %d steps left, %s remains or (-want +got):\n%s", left, steps, gone, diff)
		}
	}
}

func TestRecoverKeepsALaterEdit(t *testing.T) {
	t.Parallel()
	before, writes := sample()
	dir := before.folder(t)
	interrupt(t, dir, writes, 1)
	check(t, os.WriteFile(filepath.Join(dir, loansSpec), []byte("edited"), 0o644))
	if err := Recover(dir); !errors.Is(err, Refused) || snapshot(t, dir)[loansSpec] != "edited" {
		t.Fatalf("Recover: %v, want a refusal that keeps the edit", err)
	}
	check(t, os.Remove(filepath.Join(dir, loansSpec)))
	check(t, Recover(dir))
	if diff := cmp.Diff(before, snapshot(t, dir)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFailedApplyChangesNothing(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{loansSpec + "/below-a-file", "openspec/../outside", "README.md", "openspec/changes"} {
		before, writes := sample()
		dir := before.folder(t)
		if err := Apply(dir, append(writes, Write{bad, []byte("x")})); err == nil {
			t.Errorf("Apply wrote %s", bad)
		}
		if diff := cmp.Diff(before, snapshot(t, dir)); diff != "" {
			t.Errorf("after failing on %s (-want +got):\n%s", bad, diff)
		}
	}
}

func TestApplyRefusesLinks(t *testing.T) {
	t.Parallel()
	dir := files{"elsewhere/spec.md": "kept", "openspec/specs/.gitkeep": ""}.folder(t)
	check(t, os.Symlink("../../elsewhere", filepath.Join(dir, specsDir, "loans")))
	if err := Apply(dir, []Write{{loansSpec, []byte("new")}}); !errors.Is(err, Refused) || snapshot(t, filepath.Join(dir, "elsewhere"))[specFile] != "kept" {
		t.Errorf("Apply through a link: %v, want a refusal", err)
	}
}

func TestMovedFileKeepsItsMode(t *testing.T) {
	t.Parallel()
	before, writes := sample()
	dir := before.folder(t)
	from, to := filepath.Join(dir, writes[3].Path), filepath.Join(dir, writes[1].Path)
	check(t, os.Chmod(from, 0o700))
	old, err := os.Stat(from)
	check(t, err)
	check(t, Apply(dir, writes))
	moved, err := os.Stat(to)
	check(t, err)
	if moved.Mode() != old.Mode() {
		t.Errorf("mode = %v, want %v", moved.Mode(), old.Mode())
	}
}

func TestUpdatesTakeTurns(t *testing.T) {
	t.Parallel()
	const writers = 8
	dir := files{loansSpec: ""}.folder(t)
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			if err := Update(t.Context(), dir, func(tree fs.FS) ([]Write, error) {
				content, err := readFile(tree, loansSpec)
				return []Write{{loansSpec, fmt.Appendln(content, i)}}, err
			}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := snapshot(t, dir); len(got) != 1 || strings.Count(got[loansSpec], "\n") != writers {
		t.Errorf("the folder holds %q, want one file with %d lines", got, writers)
	}
}
