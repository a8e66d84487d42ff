//go:build unix

package store

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrun/millrun/record"
)

// measure repeats work and reports its CPU time, which a disk's speed leaves alone.
func measure(b *testing.B, work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	before := cpu()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64((cpu()-before).Microseconds())/1000/float64(b.N), "cpu-ms/op")
}

// withHistory returns a store that holds the run r0 and a number of copies.
func withHistory(b *testing.B, runs int) *Store {
	s := openIn(b, b.TempDir())
	create(b, s, newState("r0")).Release()
	s.mustExec(b, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO runs SELECT 'r' || i, created - i, kind, status, parent, epoch, owner, due, stopped, 0, 0, 0, replace(summary, '"r0"', '"r' || i || '"'), state
		FROM n, runs WHERE id = 'r0'`, runs)
	s.mustExec(b, `INSERT INTO settings SELECT id, '{}' FROM runs WHERE id <> 'r0'`)
	s.mustExec(b, `INSERT INTO steps SELECT id, 0, '{}' FROM runs WHERE id <> 'r0'`)
	return s
}

func BenchmarkHistory(b *testing.B) {
	for _, runs := range []int{50, 100_000} {
		s := withHistory(b, runs)
		b.Run(fmt.Sprint("transition/", runs), func(b *testing.B) {
			claim, state, err := s.Claim(b.Context(), "r0")
			must(b, err)
			defer claim.Release()
			started := []Entry{{Type: record.EventStepStarted, Step: "developer"}}
			measure(b, func() {
				state.Turns++
				state.Steps[0].Calls++
				must(b, claim.Commit(&Transition{State: state, Steps: []int{0}, Events: started}))
			})
		})
		b.Run(fmt.Sprint("list/", runs), func(b *testing.B) {
			measure(b, func() {
				_, err := s.List(b.Context(), Filter{Limit: 50})
				must(b, err)
			})
		})
		b.Run(fmt.Sprint("get/", runs), func(b *testing.B) {
			measure(b, func() {
				_, err := s.Get(b.Context(), "r0")
				must(b, err)
			})
		})
	}
}

func BenchmarkTextEvents(b *testing.B) {
	plain := text(strings.Repeat("some words", 30))
	for name, payload := range map[string]*record.Payload{"run": plain, "workflow": wrapped(plain.Event)} {
		b.Run(name, func(b *testing.B) {
			state := newState("r1")
			claim := create(b, openIn(b, b.TempDir()), state)
			defer claim.Release()
			measure(b, func() {
				for range 100_000 {
					claim.Append(payload)
				}
				must(b, claim.Commit(&Transition{State: state}))
			})
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapSys)/(1<<20), "peak-heap-MiB")
		})
	}
}
