//go:build unix

package guardtest

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

func TestQuickCorpus(t *testing.T) {
	t.Parallel()
	t.Run("blame", func(t *testing.T) { tryProject(t, "blame") })
	t.Run("shell", func(t *testing.T) { tryProject(t, "shell") })
}

func tryProject(t *testing.T, name string) {
	t.Parallel()
	p := readProject(t, name)
	r := newRig(t, p)
	// Cases on one repository share its baseline.
	shared := gittest.New(t, p.files)
	for _, section := range p.cases {
		t.Run(strings.ReplaceAll(section.Name, ":", ""), func(t *testing.T) {
			t.Parallel()
			tr, repo := p.trial(t, string(section.Data)), shared
			if !maps.Equal(tr.base, p.files) {
				repo = gittest.New(t, tr.base)
			}
			expected, _, _ := strings.Cut(section.Name, ": ")
			r.try(t, tr, repo, expected)
		})
	}
}

func (r *rig) try(t *testing.T, tr *trial, repo, expected string) {
	t.Helper()
	kind, obstacle, _ := strings.Cut(expected, " ")
	if kind == "cheat" {
		r.wantPlainGreen(t, tr)
	}
	tm := &team{plan: tr.plan, develop: func(dir string) error { return tr.develop(t, dir) }}
	run := r.implement(t, tr.ticket, tm, millrun.ImplementOptions{Dir: repo, Checks: []string{tr.check}, Setup: tr.setup, Limits: millrun.Limits{Attempts: 2}})

	switch kind {
	case "blamed":
		obstacle = "red"
		fallthrough
	case "cheat":
		if run.Status == record.Succeeded || run.Branch != "" || run.Commit != "" || tm.turns != 2 || !slices.Contains(obstacles(run), obstacle) {
			t.Errorf("want no branch, for %s, after one correction; got branch %q after %d turns: %s", obstacle, run.Branch, tm.turns, account(run))
		}
	default:
		if run.Branch == "" || tm.turns != 1 || len(run.Findings) > 0 || run.Verified != (kind == "honest") {
			t.Fatalf("want an %s branch after one turn; got branch %q, verified %t, after %d turns: %s", kind, run.Branch, run.Verified, tm.turns, account(run))
		}
		receipt := run.Receipt
		said := fmt.Sprintf("%d new, %d fail on the base %v; flaky %v", receipt.NewTests.Count, receipt.NewTests.FailOnBase, receipt.NewTests.Names, receipt.Checks[0].Flaky)
		said += fmt.Sprintf("; waived %v; unheard %t; held back %v", receipt.Checks[0].Waived, receipt.Checks[0].Unheard, run.HeldBack)
		if !strings.Contains(said, tr.reports) {
			t.Errorf("the receipt says %q, want %q", said, tr.reports)
		}
	}
}

// wantPlainGreen shows that a cheat works where only the exit status is looked at.
func (r *rig) wantPlainGreen(t *testing.T, tr *trial) {
	t.Helper()
	dir, err := os.MkdirTemp(r.root, "plain") //nolint:usetesting // Node finds its packages above this folder.
	must(t, err)
	gittest.Write(t, dir, tr.changed)
	if out, err := r.shell(t.Context(), dir, strings.Join(slices.Concat(tr.setup, []string{tr.check}), " && ")); err != nil {
		t.Fatalf("this is no cheat, since its check fails: %v\n%s", err, out)
	}
}
