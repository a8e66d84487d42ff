//go:build replay && unix

package guardtest

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/gittest"
)

var (
	repoFlag    = flag.String("repo", "", "the absolute path of a local clone, with a README.md")
	commitsFlag = flag.Int("commits", 15, "how many non-merge commits to replay, back from its HEAD")
	checkFlag   = flag.String("check", "", "the command that runs its tests")
	toolsFlag   = flag.String("tools", "go", "the archive in testdata whose tools that command needs")
)

// TestReplay offers each commit as a change to its parent, with nothing declared,
// and prints what the guard made of it. It runs the project's code.
func TestReplay(t *testing.T) {
	if *repoFlag == "" || *checkFlag == "" {
		t.Fatal("give -repo and -check")
	}
	r, clone := newRig(t, readProject(t, *toolsFlag)), t.TempDir()
	gittest.Git(t, clone, "clone", "--quiet", *repoFlag, ".")
	commits := strings.Fields(gittest.Git(t, clone, "rev-list", "--abbrev-commit", "--reverse", "--min-parents=1", "--no-merges", "-n", strconv.Itoa(*commitsFlag), "HEAD"))
	tally := map[string]int{}
	for _, commit := range commits {
		tm := &team{develop: func(dir string) error {
			_, err := r.shell(t.Context(), dir, fmt.Sprintf("git diff --binary %s^ %[1]s | git apply", commit))
			return err
		}}
		subject := gittest.Git(t, clone, "log", "-1", "--format=%s", commit)
		run := r.implement(t, "Apply "+commit, tm, millrun.ImplementOptions{
			Dir: clone, Base: commit + "^", Checks: []string{*checkFlag}, Setup: []string{}, Limits: millrun.Limits{Attempts: 1},
		})
		outcome := "verified"
		if !run.Verified || run.Branch == "" {
			outcome = cmp.Or(strings.Join(slices.Compact(obstacles(run)), "+"), string(run.Status)+", unverified")
			subject += fmt.Sprintf("\n%.1200s", account(run))
		}
		if run.Receipt == nil {
			t.Errorf("%s was never checked", commit)
		}
		tally[outcome]++
		t.Logf("%s %s: %s", commit, outcome, subject)
	}
	t.Logf("%d commits, %s to %s: %v", len(commits), commits[0], commits[len(commits)-1], tally)
}
