//go:build integration && unix

package crashtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/forge/forgetest"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

// delivery readies a trial for a command, and returns what must hold after it.
type delivery func(tr *trial) (args []string, check func(*record.Run))

// TestDeliveryCrashMatrix kills a delivery on both sides of every transition, API
// call and git command that writes.
func TestDeliveryCrashMatrix(t *testing.T) {
	binary := build(t, "crashpoints")
	for _, tt := range []struct {
		name    string
		ready   delivery
		crucial []string
	}{
		{"merge", mergeIntoMovedTarget, []string{"after git commit-tree 2", "after git update-index 1"}},
		{"pr", openPullRequest, []string{"after git push 1", "after api open a pull request 1"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			points := effects(deliverKilledAt(t, binary, tt.ready, ""))
			for _, point := range tt.crucial {
				if !slices.Contains(points, point) {
					t.Fatalf("%q is not among the points %q", point, points)
				}
			}
			t.Logf("%d points", len(points))
			for _, point := range points {
				t.Run(point, func(t *testing.T) {
					t.Parallel()
					deliverKilledAt(t, binary, tt.ready, point)
				})
			}
		})
	}
}

// effects lists the crash points in stderr, short of those around a git command that only reads.
func effects(stderr string) (points []string) {
	readers := strings.Fields("rev-parse for-each-ref merge-base cat-file ls-tree ls-files ls-remote diff-tree diff-index status config remote worktree")
	for line := range strings.Lines(stderr) {
		if words := strings.Fields(line); len(words) > 3 && words[0] == "crashpoint:" && !slices.Contains(readers, words[3]) {
			points = append(points, strings.Join(words[1:], " "))
		}
	}
	return points
}

// deliverKilledAt returns the stderr of the command that was killed, or that ran through if point is "".
func deliverKilledAt(t *testing.T, binary string, ready delivery, point string) string {
	tr := newTrial(t, binary)
	tr.proceed(nil, 0)
	args, check := ready(tr)
	before := decode[record.Run](tr, "status", "r1")

	first := tr.command(args...)
	first.Env = append([]string{"MILLRUN_CRASH_AT=" + point}, first.Env...)
	output, err := first.CombinedOutput()
	if killed := first.ProcessState.ExitCode() == -1; killed != (point != "") || !killed && err != nil {
		t.Fatalf("killed: %v; %v\n%s", killed, err, output)
	}
	// Until the order is stored there is nothing to resume, so the command is given again.
	if len(decode[record.Run](tr, "status", "r1").Steps) > len(before.Steps) {
		args = []string{"resume", "r1"}
	}
	run := decode[record.Run](tr, args...)
	if run.Status != record.Succeeded || run.Commit != before.Commit || run.Turns != before.Turns {
		t.Fatalf("the run is %s at %s after %d turns; it was at %s after %d", run.Status, run.Commit, run.Turns, before.Commit, before.Turns)
	}
	check(&run)
	return string(output)
}

func mergeIntoMovedTarget(tr *trial) ([]string, func(*record.Run)) {
	t := tr.t
	gittest.Write(t, tr.repo, map[string]string{"meanwhile": "x\n", "staged": "x\n"})
	gittest.Git(t, tr.repo, "add", "meanwhile", "staged")
	gittest.Git(t, tr.repo, "commit", "-qm", "Meanwhile", "meanwhile")
	moved := gittest.Git(t, tr.repo, "rev-parse", "main")
	return []string{"deliver", "r1", "--merge"}, func(run *record.Run) {
		if len(run.Merges) != 1 || !run.Merges[0].Verified {
			t.Fatalf("merges = %+v, want one that is verified", run.Merges)
		}
		for command, want := range map[string]string{
			"rev-list --parents -1 main":  run.Merges[0].Commit + " " + moved + " " + run.Commit,
			"status --porcelain --branch": "## main\n M notes\nA  staged",
		} {
			if got := gittest.Git(t, tr.repo, strings.Fields(command)...); got != want {
				t.Errorf("git %s = %q, want %q", command, got, want)
			}
		}
		if output, err := tr.command("verify", "main").CombinedOutput(); err != nil {
			t.Errorf("verify: %v\n%s", err, output)
		}
	}
}

func openPullRequest(tr *trial) ([]string, func(*record.Run)) {
	t, server := tr.t, forgetest.New(tr.t, tr.repo)
	tr.env = append(tr.env, server.Env()...)
	return []string{"deliver", "r1", "--pr"}, func(run *record.Run) {
		// The server would refuse a second one, so it is the requests that count.
		opens := slices.DeleteFunc(server.Requests(), func(request string) bool { return request != "POST /api/v3/repos/acme/app/pulls" })
		if len(opens) != 1 || len(server.Pulls()) != 1 || len(run.PullRequests) != 1 || run.PullRequests[0].URL != server.URL+"/acme/app/pull/1" {
			t.Errorf("after %d requests to open one, the server has %+v and the run %+v", len(opens), server.Pulls(), run.PullRequests)
		}
		if got := gittest.Git(t, server.Bare, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/millrun"); got != "refs/heads/millrun/greet "+run.Commit {
			t.Errorf("the remote has %q", got)
		}
	}
}
