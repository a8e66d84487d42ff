//go:build integration && linux

package clustertest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/millrun/millrun/record"
)

func TestWorkerHidesTheDatabase(t *testing.T) {
	c := newCluster(t, files{"developer": `tr '\0' '\n' </proc/$PPID/environ >"$LOG/environ"; usual`})
	worker := c.worker("a")
	c.implement("r1")
	c.delivers("r1")
	if seen := c.logged("environ"); strings.Contains(seen, c.database) {
		t.Errorf("the agent has read the database's address in its worker's environment:\n%s", seen)
	}
	// The test is outside the boundary. Root may read the file, and must find the rest.
	block, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", worker.worker.Process.Pid))
	if !os.IsPermission(err) && (strings.Contains(string(block), c.database) || !strings.Contains(string(block), "MACHINE=a")) {
		t.Errorf("the worker's environment reads %q, %v", block, err)
	}
}

func TestNoSecretIsPushed(t *testing.T) {
	const key = "made-up-key-of-the-worker-8f3a1c"
	const careless = `echo "KEY=$SOME_API_KEY" >.env; echo "key = '$SOME_API_KEY'" >main.py; echo "$SOME_API_KEY" >>list;`
	c := newCluster(t, files{
		"x": careless + ` usual`,
		"y": `echo y >>list; usual`,
		// In a goal it first settles the conflict between x and y.
		"developer": `if grep -q '<<<' list; then echo "$SOME_API_KEY" >list; echo "KEY=$SOME_API_KEY" >.env; echo settled
			elif [ -e main.py ]; then rm main.py; : >list; usual
			else ` + careless + ` usual; fi`,
	})
	c.machine("a", "script").with("SOME_API_KEY=" + key).work()
	c.implement("r1")
	c.goal("g1", []string{"x", "y"})
	// The guard still objects: the developer mends that, and a goal asks a person.
	mended, asking := c.delivers("r1"), c.waitsFor("g1", record.NeedOperator)
	if files := c.remoteGit("ls-tree", "--name-only", mended.Branch); strings.Contains(files, "main.py") {
		t.Errorf("the file that had the secret was delivered:\n%s", files)
	}
	c.says("the wait", asking.Waiting.Message, string(record.FindingSecret))
	for _, run := range []*record.Run{mended, asking} {
		c.noticed(run, ".env looks like a credentials file")
		c.noticed(run, "taken out of these files before they were pushed: list, main.py")
	}
	c.implement("r2", `--check=sh -c 'echo "$SOME_API_KEY" >check.sh'`)
	c.says("the wait", c.waitsFor("r2", record.NeedEnvironment).Waiting.Message, "a check writes a secret of the worker's into check.sh")

	objects := c.remoteGit("cat-file", "--batch-all-objects", "--batch")
	if c.says("the remote", objects, "key = '"); strings.Contains(objects, key) {
		t.Error("the remote holds the worker's key")
	}
}
