package server

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/gittest"
)

const workerHome = "TEST_WORKER_HOME"

// TestMain lets the test binary be the other process that works a queue.
func TestMain(m *testing.M) {
	home := os.Getenv(workerHome)
	if home == "" {
		os.Exit(m.Run())
	}
	rt, err := openRuntime(home, nil)
	if err == nil {
		err = rt.Work(context.Background(), &millrun.WorkOptions{Concurrency: 10})
	}
	log.Fatal(err)
}

// BenchmarkWatchers reports the time from an agent's event to each of 100 clients.
// Each run emits 100 events of 300 bytes a second, for 3 seconds.
func BenchmarkWatchers(b *testing.B) {
	for _, driver := range []string{"server", "other-process"} {
		for _, runs := range []int{1, 10} {
			b.Run(fmt.Sprintf("driver=%s/runs=%d", driver, runs), func(b *testing.B) {
				var s *stage
				if driver == "server" {
					s = newStage(b, Options{Work: &millrun.WorkOptions{Concurrency: runs}})
				} else {
					s = newStage(b, Options{})
					worker := exec.CommandContext(b.Context(), os.Args[0])
					worker.Env = append(gittest.Env(b), workerHome+"="+s.home)
					must(b, worker.Start())
					b.Cleanup(func() { _ = worker.Wait() })
				}
				var delays []time.Duration
				for round := 0; b.Loop(); round++ {
					delays = append(delays, s.watchRound(fmt.Sprint("round", round), runs)...)
				}
				slices.Sort(delays)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
				b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
			})
		}
	}
}

func (s *stage) watchRound(name string, runs int) []time.Duration {
	const watchers, events = 100, 300
	for run := range runs {
		s.start(fmt.Sprint(name, "-", run), fmt.Sprintf("await %s\nsay %d 300 10ms", name, events))
		s.await(fmt.Sprint(name, "-", run), millrun.Running)
	}
	delays := make([][]time.Duration, watchers)
	var watching sync.WaitGroup
	for i := range delays {
		_, _, stream := s.open(fmt.Sprint("GET /api/v1/runs/", name, "-", i%runs, "/events"), "")
		watching.Go(func() {
			defer stream.Close()
			for m := range messages(stream) {
				if _, text, ok := strings.Cut(m.data, `"text":"at `); ok {
					emitted, _ := strconv.ParseInt(text[:strings.IndexByte(text, ' ')], 10, 64)
					delays[i] = append(delays[i], time.Since(time.UnixMicro(emitted)))
				}
			}
		})
	}
	s.release(name)
	watching.Wait()
	all := slices.Concat(delays...)
	if len(all) != watchers*events {
		s.t.Fatalf("%d events arrived, want %d", len(all), watchers*events)
	}
	return all
}
