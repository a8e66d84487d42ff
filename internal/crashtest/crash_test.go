//go:build integration && unix

package crashtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

var (
	kills = flag.Int("kills", 40, "how many kills TestRandomKills makes")
	seed  = flag.Uint64("seed", 1, "seed of the moments at which it makes them")
)

func build(t *testing.T, tags string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "millrun")
	cmd := exec.Command("go", "build", "-tags", tags, "-o", binary, "github.com/millrun/millrun/cmd/millrun")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	return binary
}

// TestCrashMatrix kills a run on both sides of every transition and of every git
// command that writes, one point at a time.
func TestCrashMatrix(t *testing.T) { crashEverywhere(t, newTrial) }

// TestGoalCrashMatrix does the same to a goal: a planner, two tasks side by side
// whose results conflict, and a third that needs both.
func TestGoalCrashMatrix(t *testing.T) {
	crashEverywhere(t, func(t *testing.T, binary string) *trial {
		trial := newTrial(t, binary)
		// A conflict that an agent was settling at the crash is settled anew.
		trial.kind, trial.repeatable = "goal", 1
		return trial
	})
}

func crashEverywhere(t *testing.T, newTrial func(*testing.T, string) *trial) {
	binary := build(t, "crashpoints")
	undisturbed := newTrial(t, binary)
	_, stderr := undisturbed.proceed(nil, 0)
	want, points := undisturbed.outcome(), effects(stderr)

	var hit atomic.Int64
	t.Run("at", func(t *testing.T) {
		for _, point := range points {
			t.Run(point, func(t *testing.T) {
				t.Parallel()
				trial := newTrial(t, binary)
				if killed, _ := trial.proceed([]string{"MILLRUN_CRASH_AT=" + point}, 0); killed {
					hit.Add(1)
					trial.proceed(nil, 0)
				}
				trial.compare(want)
			})
		}
	})
	// Steps that overlap may share a transition, so the last few numbers vary.
	if t.Logf("killed at %d of %d points", hit.Load(), len(points)); int(hit.Load()) < len(points)*90/100 || len(points) < 60 {
		t.Error("too few points were reached")
	}
}

// TestRandomKills kills the ordinary binary at random moments, its resumes too.
func TestRandomKills(t *testing.T) {
	binary := build(t, "")
	undisturbed := newTrial(t, binary)
	began := time.Now()
	undisturbed.proceed(nil, 0)
	span, want := time.Since(began), undisturbed.outcome()

	random := rand.New(rand.NewPCG(*seed, 0))
	made, runs := 0, 0
	for ; made < *kills && !t.Failed(); runs++ {
		t.Run(fmt.Sprint(runs), func(t *testing.T) {
			trial := newTrial(t, binary)
			for {
				if killed, _ := trial.proceed(nil, 1+time.Duration(random.Int64N(int64(span)))); !killed {
					break
				}
				made++
			}
			trial.compare(want)
		})
	}
	t.Logf("%d kills in %d runs", made, runs)
}
