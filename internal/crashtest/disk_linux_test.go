//go:build integration

package crashtest

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// TestFullDisk gives the home a small file system of its own, at many sizes that
// are too small, and then makes room.
func TestFullDisk(t *testing.T) {
	binary := build(t, "")
	const story = `set -e
export MILLRUN_HOME=$HOME/small
mkdir "$MILLRUN_HOME"
"$MOUNT" -t tmpfs -o "size=$1k" none "$MILLRUN_HOME"
"$0" implement --id r1 Greet && exit
echo "stopped with $?"
"$MOUNT" -o remount,size=64m "$MILLRUN_HOME"
if "$0" status r1; then "$0" resume r1 --recover all; else "$0" implement --id r1 Greet; fi
"$0" store health
git show millrun/greet:greeting millrun/greet:more/file`
	mount, err := exec.LookPath("mount")
	if err != nil {
		t.Fatal(err)
	}
	for kib := 64; kib <= 1500; kib += 100 {
		t.Run(fmt.Sprint(kib, "KiB"), func(t *testing.T) {
			t.Parallel()
			trial := newTrial(t, binary)
			cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", story, binary, fmt.Sprint(kib))
			cmd.Dir, cmd.Env = trial.repo, append([]string{"MOUNT=" + mount}, trial.env...)
			output, err := cmd.CombinedOutput()
			first, _, stopped := strings.Cut(string(output), "stopped with")
			if first = strings.ToLower(first); !stopped || !strings.Contains(first, "disk is full") && !strings.Contains(first, "no space left") {
				t.Errorf("the run did not stop and name the full disk:\n%s", output)
			}
			if err != nil || !strings.HasSuffix(string(output), "hello\nx\n") {
				t.Errorf("the run did not finish once there was room: %v\n%s", err, output)
			}
		})
	}
}
