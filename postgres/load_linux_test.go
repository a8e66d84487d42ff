//go:build postgres

package postgres

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pgtest"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// load is simulated runs on a server with Postgres's default settings, fsync
// included. Each store has a pool of its own, as a worker does.
type load struct {
	b       *testing.B
	server  *pgtest.Server
	address string
	runs    []*simulated

	events          atomic.Int64
	commits, delays samples
}

type simulated struct {
	store *store.Store
	claim *store.Claim
	state *flow.State
}

func newLoad(b *testing.B) *load {
	l := &load{b: b}
	var err error
	l.server, err = pgtest.Start()
	l.must(err)
	b.Cleanup(l.server.Close)
	l.address, err = l.server.NewDatabase()
	l.must(err)
	return l
}

func (l *load) must(err error) {
	l.b.Helper()
	if err != nil {
		l.b.Fatal(err)
	}
}

func (l *load) connect() *cluster {
	db, err := Open(l.b.Context(), l.address)
	l.must(err)
	l.b.Cleanup(db.Close)
	return db.cluster
}

// start stores runs with a status, and keeps hold of those that are running.
func (l *load) start(runs int, status record.Status) {
	const stores = 10
	var starting sync.WaitGroup
	made := make([]*simulated, runs)
	for first := range stores {
		s := store.OnCluster(l.connect())
		starting.Go(func() {
			for i := first; i < runs; i += stores {
				run := &simulated{store: s, state: simulatedState(fmt.Sprint(status, i), status)}
				var err error
				if run.claim, err = s.Create(l.b.Context(), run.state.ID); err != nil {
					l.b.Error(err)
					return
				}
				if err := run.claim.Commit(&store.Transition{State: run.state, Steps: []int{0}}); err != nil {
					l.b.Error(err)
				}
				if made[i] = run; status == record.Running {
					l.b.Cleanup(run.claim.Release)
				} else {
					run.claim.Release()
				}
			}
		})
	}
	if starting.Wait(); l.b.Failed() {
		l.b.FailNow()
	} else if status == record.Running {
		l.runs = made
	}
}

// prose is words drawn from 300, so that it compresses, but not to nothing.
func prose(size int) string {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	var text []byte
	for len(text) < size {
		text = append(strconv.AppendUint(text, random.Uint64N(300)*7919, 36), ' ')
	}
	return string(text[:size])
}

func simulatedState(id string, status record.Status) *flow.State {
	s := &flow.State{Version: flow.Version}
	s.Summary = record.Summary{SchemaVersion: record.RunSchema, ID: id, Kind: record.KindImplement, Status: status, Queue: true, Usage: agent.NoUsage(), CreatedAt: time.Now()}
	s.TraceID, s.Settings, s.Base.Remote = strings.Repeat("a", 32), &record.Settings{Prompt: prose(1000)}, "remote"
	s.Plan = &record.Plan{Design: prose(3000)}
	s.Steps = []record.Step{{ID: flow.Developer, Status: record.StepRunning, Attempts: []record.Attempt{{Number: 1, Summary: prose(500)}}}}
	return s
}

// transition does what the engine does at a boundary: it reads the signals, and commits.
func (l *load) transition(run *simulated) {
	began := time.Now()
	run.state.Turns++
	run.state.UpdatedAt = began
	_, err := run.store.Signals(context.Background(), run.state.ID)
	if err == nil {
		started := store.Entry{Type: record.EventStepStarted, Step: flow.Developer}
		err = run.claim.Commit(&store.Transition{State: run.state, Steps: []int{0}, Events: []store.Entry{started}})
	}
	if err != nil {
		l.b.Error(err)
	}
	l.commits.add(time.Since(began))
	l.events.Add(1)
}

// follow notes how old the oldest event of each block is when it arrives.
func (l *load) follow(ctx context.Context, s *store.Store, id string) {
	for lines, err := range s.Lines(ctx, store.Cursor{Run: id, Follow: true}) {
		if err != nil {
			if ctx.Err() == nil {
				l.b.Error(err)
			}
			return
		}
		_, rest, _ := bytes.Cut(lines, []byte(`"timestamp":`))
		stamp, _, _ := bytes.Cut(rest, []byte{','})
		millis, _ := strconv.ParseInt(string(stamp), 10, 64)
		l.delays.add(time.Since(time.UnixMilli(millis)))
	}
}

// repeat calls act at a pace, from a random phase, until ctx ends. With no pace it never rests.
func repeat(ctx context.Context, pace time.Duration, act func()) {
	for next := time.Now().Add(rand.N(pace + 1)); ctx.Err() == nil; next = next.Add(pace) {
		select {
		case <-time.After(time.Until(next)):
			act()
		case <-ctx.Done():
		}
	}
}

type samples struct {
	mu  sync.Mutex
	all []time.Duration
}

func (s *samples) add(took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, took)
}

func (s *samples) report(b *testing.B, name string) {
	if slices.Sort(s.all); len(s.all) > 0 {
		for _, percent := range []int{50, 99} {
			b.ReportMetric(s.all[len(s.all)*percent/100].Seconds()*1000, fmt.Sprintf("%s-p%d-ms", name, percent))
		}
	}
}

// cpu returns the seconds that this process, and all of the server's, have used.
func (l *load) cpu() (own, server float64) {
	var usage syscall.Rusage
	l.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	const parent, firstTime, ticksPerSecond = 1, 11, 100
	pid := strconv.Itoa(l.server.PID())
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // The process may have ended.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > firstTime && (fields[parent] == pid || path == "/proc/"+pid+"/stat") {
			for _, field := range fields[firstTime : firstTime+4] {
				ticks, _ := strconv.ParseFloat(field, 64)
				server += ticks / ticksPerSecond
			}
		}
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(), server
}

// pattern is what each run does.
type pattern struct {
	name            string
	runs, followers int
	// commitEvery is 0 for a run that never rests, and textEvery for one that streams nothing.
	commitEvery, textEvery time.Duration
}

// BenchmarkLoad keeps runs active for ten seconds. Run it with -benchtime 1x.
func BenchmarkLoad(b *testing.B) {
	const ms, turn = time.Millisecond, 5 * time.Second
	for _, p := range []pattern{
		{"transitions", 1000, 0, 0, 0},
		{"quiet", 1000, 0, turn, 0},
		{"quiet-followed", 1000, 1000, turn, 0},
		{"typical", 1000, 100, turn, 500 * ms},
		{"streaming", 1000, 100, turn, 50 * ms},
		{"streaming-followed", 1000, 1000, turn, 50 * ms},
		{"typical-10000", 10_000, 100, turn, 500 * ms},
	} {
		b.Run(p.name, func(b *testing.B) {
			l := newLoad(b)
			l.start(p.runs, record.Running)
			watcher := store.OnCluster(l.connect())
			ownBefore, serverBefore := l.cpu()
			for b.Loop() {
				l.play(p, watcher)
			}
			own, server := l.cpu()
			own, server = own-ownBefore, server-serverBefore
			seconds, transitions := b.Elapsed().Seconds(), float64(len(l.commits.all))
			b.ReportMetric(transitions/seconds, "transitions/s")
			b.ReportMetric(float64(l.events.Load())/seconds, "events/s")
			b.ReportMetric(own/seconds, "own-cores")
			b.ReportMetric(server/seconds, "server-cores")
			if p.commitEvery == 0 {
				b.ReportMetric(own*1000/transitions, "own-cpu-ms/transition")
				b.ReportMetric(server*1000/transitions, "server-cpu-ms/transition")
			}
			l.commits.report(b, "transition")
			l.delays.report(b, "follow")
		})
	}
}

func (l *load) play(p pattern, watcher *store.Store) {
	ctx, stop := context.WithTimeout(l.b.Context(), 10*time.Second)
	defer stop()
	text := &record.Payload{Type: agent.TextDelta, Text: prose(200)}
	var active sync.WaitGroup
	for i, run := range l.runs {
		active.Go(func() { repeat(ctx, p.commitEvery, func() { l.transition(run) }) })
		if p.textEvery > 0 {
			active.Go(func() { repeat(ctx, p.textEvery, func() { run.claim.Append(text); l.events.Add(1) }) })
		}
		if i < p.followers {
			active.Go(func() { l.follow(ctx, watcher, run.state.ID) })
		}
	}
	active.Wait()

	// The clock stops only once all that was counted is stored.
	for stored := int64(0); stored < l.events.Load() && !l.b.Failed(); time.Sleep(20 * time.Millisecond) {
		l.must(watcher.Cluster().DB().QueryRow(`SELECT sum((SELECT coalesce(max(last_seq), 0) FROM events WHERE run_id = id)) FROM runs`).Scan(&stored))
	}
}

// BenchmarkUpkeep times what scales with the size of a cluster, beside 1,000
// running runs and 10,000 queued ones.
func BenchmarkUpkeep(b *testing.B) {
	l := newLoad(b)
	l.start(1000, record.Running)
	l.start(10_000, record.Queued)
	c := l.connect()
	_, err := c.pool.Exec(b.Context(), `ANALYZE`)
	l.must(err)
	b.Run("sweep", func(b *testing.B) {
		for b.Loop() {
			if err := c.sweep(b.Context(), slog.New(slog.DiscardHandler)); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("list-running", func(b *testing.B) {
		for b.Loop() {
			if runs, err := store.OnCluster(c).List(b.Context(), store.Filter{Status: record.Running}); err != nil || len(runs) != len(l.runs) {
				b.Fatalf("List = %d runs, %v", len(runs), err)
			}
		}
	})
}
