package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

// newLanding returns main, checked out, and a commit after it that edits, adds and removes files.
func newLanding(t *testing.T) Landing {
	t.Helper()
	dir := gittest.New(t, map[string]string{"edited": "1", "removed": "1", "kept": "1", ".gitignore": "*.log\n"})
	gittest.Write(t, dir, map[string]string{"edited": "2", "added": "2", "out.log": "2", "folder/added": "2"})
	for _, command := range []string{"switch -qc next", "rm -q removed", "add -f .", "commit -qm Next", "switch -q main"} {
		gittest.Git(t, dir, strings.Fields(command)...)
	}
	repo, err := Open(t.Context(), dir, gittest.Env(t))
	if err != nil {
		t.Fatal(err)
	}
	return Landing{Repo: repo, Branch: "main", From: gittest.Git(t, dir, "rev-parse", "main"), To: gittest.Git(t, dir, "rev-parse", "next")}
}

func TestLandingSparesUncommittedWork(t *testing.T) {
	for _, tt := range []struct {
		name, file, git string
		refused         bool
	}{
		{"an edit elsewhere", "kept", "", false},
		{"a staged edit elsewhere", "kept", "add kept", false},
		{"an ignored file elsewhere", "folder/my.log", "", false},
		{"an edit", "edited", "", true},
		{"a staged edit", "edited", "add edited", true},
		{"an edit that status overlooks", "edited", "update-index --assume-unchanged edited", true},
		{"an edit to what is removed", "removed", "", true},
		{"an untracked file", "added", "", true},
		{"an ignored file", "out.log", "", true},
		{"an ignored file in a folder's place", "added/my.log", "", true},
		{"a file where a folder goes", "folder", "", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			l := newLanding(t)
			dir := l.Repo.Root
			if gittest.Write(t, dir, map[string]string{tt.file: "mine"}); tt.git != "" {
				gittest.Git(t, dir, strings.Fields(tt.git)...)
			}
			status := func() string { return gittest.Git(t, dir, "status", "--porcelain", "--ignored", "-uall") }
			before, want := status(), l.To
			err := LandAll(t.Context(), []Landing{l})
			if tt.refused {
				if want = l.From; !errors.Is(err, record.CheckoutInTheWay) || !strings.Contains(strings.ReplaceAll(err.Error(), dir, ""), tt.file) {
					t.Errorf("error = %v, want a refusal that names %s", err, tt.file)
				}
			} else if err != nil {
				t.Fatal(err)
			}
			content, _ := os.ReadFile(filepath.Join(dir, tt.file))
			if tip := gittest.Git(t, dir, "rev-parse", "main"); tip != want || string(content) != "mine" || status() != before {
				t.Errorf("main is %s, want %s; the file holds %q; status went from %q to %q", tip, want, content, before, status())
			}
		})
	}
}

func TestLandingIsAllOrNothing(t *testing.T) {
	t.Parallel()
	first, second := newLanding(t), newLanding(t)
	gittest.Git(t, second.Repo.Root, "commit", "--allow-empty", "-qm", "Meanwhile")
	for _, landings := range [][]Landing{{first, second}, {second, first}} {
		if err := LandAll(t.Context(), landings); !errors.Is(err, record.TargetMoved) {
			t.Errorf("error = %v, want %s", err, record.TargetMoved)
		}
		for _, l := range landings {
			if got := gittest.Git(t, l.Repo.Root, "status", "--porcelain") + gittest.Git(t, l.Repo.Root, "show", "main:edited"); got != "1" {
				t.Errorf("something was changed: %q", got)
			}
		}
	}
}
