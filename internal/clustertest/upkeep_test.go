//go:build integration && linux

package clustertest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

// mirror returns the folder of the machine's only one.
func (m *machine) mirror() string {
	m.c.Helper()
	found, err := filepath.Glob(filepath.Join(m.home, "mirrors", "*"))
	if err != nil || len(found) != 1 {
		m.c.Fatalf("%s has the mirrors %v, %v", m.name, found, err)
	}
	return found[0]
}

func TestCopyFilesAreMissedBeforeAnAgentIsPaid(t *testing.T) {
	c := newCluster(t, nil)
	c.commit(files{"millrun.toml": "agent = 'script'\nchecks = ['grep -q theirs local.conf']\ncopy = ['local.conf']\n", ".gitignore": "local.conf\n"})
	c.git("push", "--quiet", "origin", "main")
	gittest.Write(t, c.repo, files{"local.conf": "mine"})
	worker := c.worker("a")
	c.says("the submitter's report", c.user.ok("implement", "--queue", "--id=r1", "Add"), "`copy` files do not travel")
	c.goal("g1", []string{"x"})
	for _, id := range []string{"r1", "g1"} {
		c.waitsFor(id, record.NeedEnvironment)
		c.says("the status", c.user.ok("status", id), worker.mirror())
		c.called(id)
	}
	gittest.Write(t, worker.mirror(), files{"local.conf": "theirs"})
	c.user.ok("resume", "r1")
	c.delivers("r1")
}

func TestSubmodules(t *testing.T) {
	c := newCluster(t, nil)
	library := gittest.New(t, files{"version": "one"})
	relative, err := filepath.Rel(c.remote, library)
	c.must(err)
	pin := func(version string) {
		gittest.Write(t, library, files{"version": version})
		gittest.Git(t, library, "commit", "--quiet", "--all", "--allow-empty", "--message=Next")
		gittest.Write(t, c.repo, files{".gitmodules": "[submodule \"lib\"]\npath = lib\nurl = " + relative + "\n", "check.sh": "grep -q " + version + " lib/version\n"})
		c.git("add", ".gitmodules", "check.sh")
		c.git("update-index", "--add", "--cacheinfo", "160000,"+gittest.Git(t, library, "rev-parse", "HEAD")+",lib")
		c.git("commit", "--quiet", "--message=Pin")
		c.git("push", "--quiet", "origin", "main")
	}
	// Unless it is told to, git takes no submodule from a folder.
	able := c.machine("a", "script").with("GIT_ALLOW_PROTOCOL=file").work()
	for _, version := range []string{"one", "two"} {
		pin(version)
		c.implement(version)
		c.delivers(version)
	}
	able.drain()

	unable := c.worker("b")
	c.implement("r3", "--check=true")
	c.noticed(c.delivers("r3"), "the worker could not fetch them (its log says why): lib")
	c.says("the log", unable.log(), "not allowed")
}

func TestMirrorsAreTidied(t *testing.T) {
	c := newCluster(t, files{"reviewer": `hold $MILLRUN_RUN; usual`})
	worker := c.worker("a", "--drain=0s")
	for _, id := range []string{"old", "recent"} {
		c.implement(id)
		c.held(id)
		c.user.ok("cancel", id)
		c.commit(files{id: "the base moves on"})
		c.git("push", "--quiet", "origin", "main")
	}
	c.implement("live")
	c.held("live")
	worker.drain()
	c.alter("old", `"updatedAt":"[0-9]+`, `"updatedAt":"2001`)
	refs := func() string { return gittest.Git(t, worker.mirror(), "for-each-ref", "refs/millrun") }
	c.says("the refs", refs(), "/old-")

	worker.work()
	c.until("the refs to go", func() bool { return !strings.Contains(refs(), "/old-") })
	c.release("live")
	c.delivers("live")
	c.says("the refs", refs(), "/recent-")
	c.release("old")
	c.user.ok("resume", "old")
	c.delivers("old")
	c.called("old", "architect", "developer", "reviewer", "reviewer")
}

// alter replaces a pattern in a stored run.
func (c *cluster) alter(id, pattern, with string) {
	c.Helper()
	c.query(`UPDATE runs SET state = regexp_replace(state, '` + pattern + `', '` + with + `', 'g') WHERE id = '` + id + `'`)
}
