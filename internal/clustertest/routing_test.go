//go:build integration && linux

package clustertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/forge/forgetest"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

func TestRoutingByAgentsAndLabels(t *testing.T) {
	c := newCluster(t, nil)
	c.implement("mixed", "--reviewer=rare")
	c.implement("labelled", "--label=gpu,big")
	c.says("the submitter's report", c.user.ok("implement", "--queue", "--id=plain", "Add"), "no worker is at work: this run waits for one with agents [script]")
	half := c.worker("half", "--label=gpu")
	c.holds(c.delivers("plain"), "work", "plain by half")
	c.stillQueued("mixed", "labelled")
	c.says("the status", c.user.ok("status", "labelled"), "it needs agents [script] and labels [big gpu]; the workers have agents [script] and labels [gpu]")
	if notices := c.get("plain").Notices; len(notices) > 0 {
		t.Errorf("a run that was taken has the notices %q", notices)
	}

	c.machine("both", "script", "rare").work()
	c.holds(c.delivers("mixed"), "work", "mixed by both")
	c.stillQueued("labelled")
	c.worker("big", "--label=big,gpu,other")
	c.holds(c.delivers("labelled"), "work", "labelled by big")
	c.says("the list of workers", c.user.ok("worker", "list"), fmt.Sprint(half.worker.Process.Pid))
}

func TestUnreachableRemoteIsReported(t *testing.T) {
	c := newCluster(t, nil)
	away := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { forgetest.Outage(w, nil) }))
	t.Cleanup(away.Close)
	worker := c.machine("a", "script")
	gittest.Write(t, worker.home, files{"gitconfig": fmt.Sprintf("[url %q]\ninsteadOf = %s\n", away.URL+"/app.git", c.remote)})
	worker.with("GIT_CONFIG_GLOBAL=" + filepath.Join(worker.home, "gitconfig")).work()
	c.implement("r1")
	c.until("a word of it", func() bool {
		return strings.Contains(strings.Join(c.get("r1").Notices, ""), "could not begin this run")
	})
	gittest.Write(t, worker.home, files{"gitconfig": ""})
	c.delivers("r1")
}

// stillQueued checks that no worker has begun the runs.
func (c *cluster) stillQueued(ids ...string) {
	c.Helper()
	for _, id := range ids {
		if run := c.get(id); run.Status != record.Queued || len(run.Steps) > 0 {
			c.Fatalf("run %s is %s, with %d steps and the error %v; want it still queued", id, run.Status, len(run.Steps), run.Error)
		}
	}
}

// TestNeedsChangeInTheQueue leaves a job behind for workers that can no longer do the run.
func TestNeedsChangeInTheQueue(t *testing.T) {
	c := newCluster(t, nil)
	c.implement("r1")
	c.user.ok("cancel", "r1")
	c.user.ok("resume", "r1", "--agent=rare")
	c.implement("r2")
	c.worker("a", "--concurrency=1")
	c.delivers("r2")
	c.stillQueued("r1")
	c.machine("b", "rare").work()
	c.holds(c.delivers("r1"), "work", "r1 by b")
}

func TestTwoVersionsOverlap(t *testing.T) {
	c := newCluster(t, nil)
	source, err := filepath.Abs("../flow/flow.go")
	c.must(err)
	code, err := os.ReadFile(source)
	c.must(err)
	dir := t.TempDir()
	overlay, err := json.Marshal(map[string]files{"Replace": {source: filepath.Join(dir, "flow.go")}})
	c.must(err)
	gittest.Write(t, dir, files{
		"overlay.json": string(overlay),
		"flow.go":      strings.Replace(string(code), fmt.Sprint("const Version = ", flow.Version), fmt.Sprint("const Version = ", flow.Version+1), 1),
	})
	newer, err := build(dir, "-overlay", filepath.Join(dir, "overlay.json"))
	c.must(err)

	c.user.binary = newer
	c.implement("new1")
	c.user.binary = binary
	c.implement("old1")
	old := c.worker("old")
	c.holds(c.delivers("old1"), "work", "old1 by old")
	c.stillQueued("new1")

	upgraded := c.machine("new", "script")
	upgraded.binary = newer
	upgraded.work()
	c.holds(c.delivers("new1"), "work", "new1 by new")
	old.drain()
	c.implement("old2")
	c.user.binary = newer
	c.implement("new2")
	c.delivers("new2")
	c.stillQueued("old2")
}

func TestQueueRefuses(t *testing.T) {
	c := newCluster(t, nil)
	c.commit(files{"more": "unpushed"})
	c.git("remote", "add", "gone", filepath.Join(t.TempDir(), "gone.git"))
	for _, tt := range []struct{ args, says string }{
		{"implement --queue Add", "does not have the base"},
		{"goal --queue Add", "does not have the base"},
		{"implement --queue --base=HEAD^ --remote=other Add", `no remote called "other"`},
		{"implement --queue --base=HEAD^ --remote=gone Add", "does not appear to be a git repository"},
		{"implement --queue --base=HEAD^ --label=a/b Add", "cannot be a label"},
		{"implement --label=gpu Add", "labels and a remote are for runs that are queued"},
		{"run --queue --agent=script Look", "take implementations and goals"},
		{"worker --label=a/b", "cannot be a label"},
	} {
		got := c.user.run(strings.Fields(tt.args)...)
		if got.status == 0 || !strings.Contains(got.output, tt.says) {
			t.Errorf("millrun %s ended with %d, want a refusal that says %q:\n%s", tt.args, got.status, tt.says, got.output)
		}
	}
	if stored := c.query(`SELECT id FROM runs UNION ALL SELECT kind FROM river_job`); len(stored) > 0 {
		t.Errorf("refused runs have left %v", stored)
	}
}

func TestBadDatabaseAddress(t *testing.T) {
	c := newCluster(t, nil)
	const password = "made-up-password"
	good, err := url.Parse(c.database)
	c.must(err)
	c.query(`CREATE ROLE powerless LOGIN`)
	for _, tt := range []struct {
		name, address, says string
		status              int
	}{
		{"not an address", "what " + password, "cannot be read", 64},
		{"a bad escape", "postgres://millrun:" + password + "%zz@/x?" + good.RawQuery, "cannot be read", 64},
		{"no server", "postgres://millrun:" + password + "@/x?host=" + url.QueryEscape(t.TempDir()), "check MILLRUN_DATABASE_URL", 1},
		{"no database", "postgres://millrun:" + password + "@/missing?" + good.RawQuery, `"missing" does not exist`, 1},
		{"no rights", "postgres://powerless:" + password + "@/postgres?" + good.RawQuery, "permission denied", 1},
	} {
		c.user.with("MILLRUN_DATABASE_URL=" + tt.address)
		for _, command := range []string{"list", "worker"} {
			if got := c.user.run(command); got.status != tt.status || !strings.Contains(got.output, tt.says) || strings.Contains(got.output, password) {
				t.Errorf("%s: %s ended with %d, want %d and %q, with no password:\n%s", tt.name, command, got.status, tt.status, tt.says, got.output)
			}
		}
	}
}

func TestManyMigrateAtOnce(t *testing.T) {
	c := newCluster(t, nil)
	c.query(`DROP SCHEMA public CASCADE`)
	c.query(`CREATE SCHEMA public`)
	results := make([]result, 8)
	var all sync.WaitGroup
	for i := range results {
		all.Go(func() { results[i] = c.user.run("implement", "--queue", fmt.Sprint("--id=r", i), "Add") })
	}
	all.Wait()
	listed := c.user.ok("list")
	for i, got := range results {
		if got.status != 0 || !strings.Contains(listed, fmt.Sprint("r", i)) {
			t.Errorf("process %d ended with %d:\n%s\nThe runs are:\n%s", i, got.status, got.output, listed)
		}
	}
}
