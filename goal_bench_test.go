//go:build unix

package millrun_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/command"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

// cpuUsed is the user and system time of this process and all its children.
func cpuUsed() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // It fails only for a bad argument.
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// layered returns n tasks in rows of width, each needing two of the row before.
func layered(n, width int) *record.Graph {
	graph := independent(n)
	for i := width; i < n; i++ {
		row := i/width*width - width
		graph.Tasks[i].Dependencies = []string{graph.Tasks[row+i%width].ID, graph.Tasks[row+(i+1)%width].ID}
	}
	return graph
}

func timeGoal(b *testing.B, script string, opts millrun.GoalOptions) (cpu, wall time.Duration) {
	b.Helper()
	rt := openRuntime(b, millrun.Options{Env: gittest.Env(b), Agents: map[string]agent.Adapter{"sh": command.Adapter{Command: []string{"sh", "-c", script}}}})
	opts.Dir, opts.Checks = gittest.New(b, map[string]string{"README": "x"}), []string{"test -e README"}
	cpu, began := cpuUsed(), time.Now()
	if run, err := rt.Goal(b.Context(), "Work", &opts); err != nil || !run.Verified {
		b.Fatalf("Goal = %+v, %v", run, err)
	}
	return cpuUsed() - cpu, time.Since(began)
}

// BenchmarkGoalCPU reports the CPU for each task, with git, the store, the
// boundary and the agent's own shell. Tasks that add a file each make the
// repository grow with the goal; those that edit their column's file do not.
func BenchmarkGoalCPU(b *testing.B) {
	const add, edit = `echo x >"$MILLRUN_TASK"`, `echo "$MILLRUN_TASK" >"column$((${MILLRUN_TASK#t} % 4))"`
	for _, n := range []int{200, 2000} {
		for _, shape := range []struct {
			name, script string
			graph        *record.Graph
		}{{"independent", add, independent(n)}, {"layered", add, layered(n, 4)}, {"editing", edit, layered(n, 4)}} {
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				for b.Loop() {
					cpu, _ := timeGoal(b, shape.script, millrun.GoalOptions{Graph: shape.graph})
					b.ReportMetric(cpu.Seconds()*1000/float64(n), "cpu-ms/task")
				}
			})
		}
	}
}

// BenchmarkGoalWall reports a goal's wall time as a multiple of its critical path.
func BenchmarkGoalWall(b *testing.B) {
	const width, rows = 4, 3
	for b.Loop() {
		_, wall := timeGoal(b, `sleep 2; echo x >"$MILLRUN_TASK"`, millrun.GoalOptions{Graph: layered(width*rows, width), Concurrency: width})
		b.ReportMetric(wall.Seconds()/(2*rows), "x-critical-path")
	}
}
