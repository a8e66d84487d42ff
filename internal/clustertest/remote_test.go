//go:build integration && linux

package clustertest

import (
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millrun/millrun/internal/forge/forgetest"
	"github.com/millrun/millrun/internal/gittest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// clone gives a machine a checkout of its own.
func (m *machine) clone() *machine {
	gittest.Git(m.c.T, m.dir, "clone", "--quiet", "--template=", "--single-branch", "--no-local", m.c.remote, ".")
	return m
}

func TestRemoteHasMovedOn(t *testing.T) {
	c := newCluster(t, nil)
	other := c.machine("other").clone()
	gittest.Write(t, other.dir, files{"later": "x"})
	gittest.Git(t, other.dir, "add", "later")
	gittest.Git(t, other.dir, "commit", "--quiet", "--message=Later")
	gittest.Git(t, other.dir, "push", "--quiet", "origin", "main", "main:refs/heads/millrun/r1")
	theirs, refs := c.remoteGit("rev-parse", "main"), c.git("for-each-ref")

	c.implement("r1")
	c.worker("a")
	run := c.delivers("r1")
	if parent := c.remoteGit("rev-parse", run.Branch+"^"); parent != c.git("rev-parse", "HEAD") {
		t.Errorf("the run builds on %s, want on the checkout's HEAD", parent)
	}
	if c.remoteGit("rev-parse", "millrun/r1") != theirs || c.git("for-each-ref") != refs {
		t.Error("someone else's branch has moved, or a ref of the checkout")
	}

	// The worker's mirror is now behind.
	gittest.Git(t, other.dir, "commit", "--quiet", "--allow-empty", "--message=Later still")
	gittest.Git(t, other.dir, "push", "--quiet", "origin", "main")
	other.ok("implement", "--queue", "--id=r2", "Add")
	c.holds(c.delivers("r2"), "later", "x")
}

func TestAnyMachineCanDeliver(t *testing.T) {
	c := newCluster(t, nil)
	worker := c.worker("a")
	c.implement("r1")
	c.implement("r2")
	first, second := c.delivers("r1"), c.delivers("r2")
	worker.drain()

	c.says("the diff", c.user.ok("diff", "r1"), "+r1 by a")
	c.commit(files{"more": "x"})
	c.user.ok("deliver", "r1", "--merge")
	c.says("the merged file", c.git("show", "main:work"), "r1 by a")
	c.user.tidy()

	// From here on the path at which they were queued holds another project.
	c.must(os.Rename(c.repo, filepath.Join(t.TempDir(), "elsewhere")))
	c.must(os.Rename(gittest.New(t, files{"other": "project"}), c.repo))
	c.says("the diff", c.user.ok("diff", "r2"), "+r2 by a")
	c.says("the refusal", c.user.exits(64, "deliver", "r2", "--merge"), "run this in a clone of")
	if refs := c.git("for-each-ref", "refs/millrun"); refs != "" {
		t.Errorf("the other project has been given %s", refs)
	}
	colleague := c.machine("colleague").clone()
	c.user.ok("-C", colleague.dir, "deliver", "r2", "--merge")
	if head := gittest.Git(t, colleague.dir, "rev-parse", "HEAD"); head != second.Commit {
		t.Errorf("the colleague's main is at %s, want %s", head, second.Commit)
	}
	gittest.Git(t, colleague.dir, "fetch", "--quiet", "origin", first.Branch)
	colleague.ok("verify", "FETCH_HEAD", "--rerun")

	colleague.ok("clean", "--dry-run")
	if len(c.refs("refs/millrun")) == 0 {
		t.Error("there are no snapshots on the remote, or a dry run has pruned them")
	}
	c.remoteGit("branch", "-D", first.Branch)
	c.says("clean", colleague.ok("clean"), "kept r1: its commit is no longer on any branch")
	colleague.ok("clean", "--force", "r1")
	if left := c.refs("refs/millrun"); len(left) > 0 {
		t.Errorf("clean has left %v", left)
	}
	c.says("the diff after clean", c.machine("late").ok("diff", "r2"), "+r2 by a")
}

func TestCleanLeavesLiveRunsAlone(t *testing.T) {
	c := newCluster(t, files{"reviewer": `hold reviewer; usual`})
	worker := c.worker("a")
	c.implement("r1")
	c.held("reviewer")
	for _, m := range []*machine{c.user, worker} {
		c.says("clean", m.ok("clean"), "kept r1")
	}
	if len(c.refs("refs/millrun")) == 0 {
		t.Error("the developer's step has ended with no snapshot on the remote")
	}
	c.release("reviewer")
	c.repeatedNothing(c.delivers("r1"))
}

// onForge moves the remote to a host that wants a token. The user has that in the remote's address.
func (c *cluster) onForge() *forgetest.Server {
	c.git("remote", "remove", "origin")
	forge := forgetest.New(c.T, c.repo)
	c.remote = forge.Bare
	c.git("remote", "set-url", "origin", strings.Replace(forge.URL, "://", "://someone:"+forgetest.Token+"@", 1)+"/acme/app.git")
	c.user.with(forge.Env()...)
	return forge
}

// signIn gives a machine's git the token.
func (m *machine) signIn(forge *forgetest.Server) *machine {
	gittest.Write(m.c.T, m.home, files{"gitconfig": "[credential]\nhelper = \"!f() { echo username=worker; echo password=$GH_ENTERPRISE_TOKEN; }; f\"\n"})
	return m.with(forge.Env()...).with("GIT_CONFIG_GLOBAL=" + filepath.Join(m.home, "gitconfig"))
}

func TestPullRequestsAndSecrets(t *testing.T) {
	const key = "made-up-key-of-the-worker"
	c := newCluster(t, files{"architect": `env >"$LOG/env"; usual`})
	forge := c.onForge()
	model, loop := c.model(mt.Script(mt.Shell("echo $LOOP_KEY; echo x >work"), mt.Say(`{"status":"done","summary":"It is `+key+`","done":[1]}`)))
	c.machine("a", "script").configure(loop + "api_key_env = 'LOOP_KEY'\n").with("LOOP_KEY=" + key).signIn(forge).work()
	c.implement("r1", "--pr", "--developer=loop")
	c.implement("r2")
	c.delivers("r1")
	c.delivers("r2")
	c.says("the diff", c.user.ok("diff", "r2"), "+r2 by a")
	c.user.ok("deliver", "r2", "--pr")
	c.user.ok("deliver", "r2", "--pr")
	if pulls := forge.Pulls(); len(pulls) != 2 || len(c.refs("refs/heads/millrun")) != 2 {
		t.Errorf("there are the pull requests %+v and the branches %v, want one for each run", pulls, c.refs("refs/heads/millrun"))
	}
	c.user.ok("clean")
	if left := c.refs("refs/millrun"); len(left) > 0 {
		t.Errorf("clean has left %v", left)
	}

	c.says("the model's request", model.Requests()[0].Header.Get("Authorization"), key)
	if env := c.logged("env"); !strings.Contains(env, "MACHINE=a") || strings.Contains(env, "MILLRUN_DATABASE_URL") {
		t.Errorf("the agent's environment was:\n%s", env)
	}
	var dump string
	for _, table := range c.query(`SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'`) {
		dump += strings.Join(c.query(`SELECT t::text FROM `+table+` t`), "\n")
	}
	c.says("the database", dump, forge.URL)
	for _, private := range []string{key, forgetest.Token, model.URL(), "agent.sh", c.logs} {
		if strings.Contains(dump, private) || strings.Contains(dump, hex.EncodeToString([]byte(private))) {
			t.Errorf("the database holds %q", private)
		}
	}
}

func TestWorkerWithoutAccess(t *testing.T) {
	c := newCluster(t, nil)
	forge := c.onForge()
	shut := c.worker("a")
	c.implement("r1")
	c.says("the error", c.stops("r1", record.Failed).Error.Message, "could not read Username")
	shut.drain()
	c.machine("b", "script").signIn(forge).work()
	c.user.ok("resume", "r1")
	c.delivers("r1")
	c.called("r1", "architect@b", "developer@b", "reviewer@b")
}

func TestRemoteRefusesBranches(t *testing.T) {
	c := newCluster(t, nil)
	c.hook("pre-receive", `[ $MACHINE = b ] || ! grep -q refs/heads/`)
	refused := c.worker("a")
	c.implement("r1")
	c.says("the wait", c.waitsFor("r1", record.NeedEnvironment).Waiting.Message, "declined")
	refused.drain()
	c.worker("b")
	c.user.ok("resume", "r1")
	c.delivers("r1")
	c.called("r1", "architect@a", "developer@a", "reviewer@a")
}

func TestRemoteRefusesSnapshots(t *testing.T) {
	c := newCluster(t, nil)
	c.hook("pre-receive", `[ $MACHINE = b ]`)
	refused := c.worker("a")
	c.implement("r1")
	c.goal("g1", []string{"x"})
	for _, id := range []string{"r1", "g1"} {
		run := c.waitsFor(id, record.NeedEnvironment)
		c.says("the wait", run.Waiting.Message, "declined")
		c.noticed(run, "could not be sent")
	}
	refused.drain()
	c.worker("b")
	c.user.ok("resume", "r1")
	c.user.ok("resume", "g1")
	c.holds(c.delivers("r1"), "work", "r1 by b")
	c.holds(c.delivers("g1"), "x.txt", "b")
}

// TestRemoteIsAway has every third of a worker's git commands meet an outage.
func TestRemoteIsAway(t *testing.T) {
	c := newCluster(t, nil)
	forge := c.onForge()
	address, err := url.Parse(forge.URL)
	c.must(err)
	var commands atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(address)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Each git command begins with one such request.
		if user, _, _ := r.BasicAuth(); user == "worker" && r.Method == http.MethodGet && commands.Add(1)%3 == 1 {
			forgetest.Outage(w, nil)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(gateway.Close)
	c.git("remote", "set-url", "origin", strings.Replace(c.git("remote", "get-url", "origin"), address.Host, gateway.Listener.Addr().String(), 1))
	c.machine("a", "script").signIn(forge).work()
	c.implement("r1")
	c.repeatedNothing(c.delivers("r1"))
	c.goal("g1", []string{"x", `y,"dependencies":["x"]`, `z,"dependencies":["y"]`})
	c.delivers("g1")
	c.called("g1", "x", "y", "z")
	if commands.Load() < 10 {
		t.Errorf("the gateway saw only %d commands", commands.Load())
	}
}
