package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantCode(t *testing.T, what string, err error, code agent.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Errorf("%s = %v, want %s", what, err, code)
	}
}

// Suite is package storetest, which imports this one and so is handed in by TestMain.
var Suite struct {
	Open       func(testing.TB, string) *Store
	OnlySQLite func(testing.TB, string)
}

func openIn(tb testing.TB, dir string) *Store {
	tb.Helper()
	return Suite.Open(tb, dir)
}

func (s *Store) mustExec(tb testing.TB, query string, args ...any) {
	tb.Helper()
	_, err := s.db.Exec(query, args...)
	must(tb, err)
}

func newState(id string) *flow.State {
	state := &flow.State{Version: flow.Version}
	state.Summary = record.Summary{
		SchemaVersion: record.RunSchema, ID: id, Kind: record.KindImplement, Status: record.Succeeded, Usage: agent.NoUsage(), CreatedAt: time.Now(),
	}
	state.TraceID, state.Settings = strings.Repeat("a", 32), &record.Settings{Prompt: "ticket"}
	state.Steps = []record.Step{{ID: flow.Developer, Status: record.StepSucceeded, Attempts: []record.Attempt{{Number: 1}}}}
	return state
}

// create stores a run, which the caller must release.
func create(tb testing.TB, s *Store, state *flow.State) *Claim {
	tb.Helper()
	claim, err := s.Create(tb.Context(), state.ID)
	must(tb, err)
	must(tb, claim.Commit(&Transition{State: state, Steps: []int{0}}))
	return claim
}

func TestRoundTrip(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my home #1 100%20 é")
	if os.PathSeparator == '/' {
		dir += "?mode=ro"
	}
	s, state := openIn(t, dir), newState("r1")
	claim := create(t, s, state)
	total := agent.TokenUsage(3, 2, 1)
	state.Settings, state.Usage = &record.Settings{Prompt: "other \x00 <ticket>"}, total
	state.Steps = append(state.Steps, record.Step{ID: flow.Verify})
	state.SetSeat(flow.Developer, flow.Seat{Reply: &flow.Reply{JSON: json.RawMessage(`{"a":1}`)}})
	session := agent.Session{ID: "c1", Total: &total}
	must(t, claim.Commit(&Transition{State: state, Steps: []int{1}, Conversations: []agent.Session{session}}))
	claim.Release()

	other := openIn(t, dir)
	got, err := other.Get(t.Context(), "r1")
	must(t, err)
	gotSession, err := other.Conversation(t.Context(), "c1")
	must(t, err)
	if diff := cmp.Diff(state, got) + cmp.Diff(session, gotSession); diff != "" {
		t.Errorf("stored and read differ:\n%s", diff)
	}
	if info, err := os.Stat(filepath.Join(dir, "millrun.db")); s.cluster == nil && (err != nil || info.Size() == 0) {
		t.Errorf("the store is not in %s: %v", dir, err)
	}
	_, err = other.Get(t.Context(), "r2")
	wantCode(t, "Get(unknown)", err, record.NotFound)
	_, err = other.Create(t.Context(), "r1")
	wantCode(t, "Create(used id)", err, record.InvalidInput)
}

func TestMemoryStoreOutlivesCancelledReads(t *testing.T) {
	t.Parallel()
	s, err := OpenMemory(t.Context(), t.TempDir())
	must(t, err)
	defer s.Close()
	create(t, s, newState("r1")).Release()
	for range 200 {
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		if _, err := s.Get(ctx, "r1"); err != nil && !errors.Is(err, context.Canceled) {
			t.Fatalf("Get while cancelled = %v", err)
		}
	}
	_, err = s.Get(t.Context(), "r1")
	must(t, err)
}

func TestOneOwnerAtATime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, second, state := openIn(t, dir), openIn(t, dir), newState("r1")
	stale, bystander := create(t, first, state), create(t, first, newState("r2"))
	defer stale.Release()
	defer bystander.Release()
	_, _, err := second.Claim(t.Context(), "r1")
	wantCode(t, "Claim(owned)", err, record.Busy)

	stale.unlock()
	claim, _, err := second.Claim(t.Context(), "r1")
	must(t, err)
	defer claim.Release()
	stale.Append(text("stale"))
	bystander.Append(text("kept"))
	first.flush(nil)
	wantCode(t, "Commit after a stale batch", stale.Commit(&Transition{State: state}), record.Busy)
	if lost, kept := events(t, second, Cursor{Run: "r1"}), events(t, second, Cursor{Run: "r2"}); len(lost) != 0 || len(kept) != 1 {
		t.Errorf("stored %d stale events and %d of another run, want 0 and 1", len(lost), len(kept))
	}

	first.mustExec(t, `UPDATE runs SET epoch = epoch + 1 WHERE id = 'r1'`)
	state.Output = "stale"
	wantCode(t, "Commit with a stale epoch", claim.Commit(&Transition{State: state}), record.Busy)
	if got, err := first.Get(t.Context(), "r1"); err != nil || got.Output != "" {
		t.Errorf("Get = %v, %v; want the run unchanged", got, err)
	}
}

func TestDamagedRecordIsIsolated(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	damage := []string{
		`UPDATE runs SET state = '{"id', summary = '{"id' WHERE id = $1`,
		`UPDATE runs SET state = '{}', summary = '{}' WHERE id = $1`,
		`DELETE FROM settings WHERE run_id = $1`,
		`UPDATE steps SET body = 'x' WHERE run_id = $1`,
		`UPDATE steps SET place = 3 WHERE run_id = $1`,
	}
	create(t, s, newState("sound")).Release()
	for i, statement := range damage {
		id := fmt.Sprint("r", i)
		create(t, s, newState(id)).Release()
		s.mustExec(t, statement, id)
		_, err := s.Get(t.Context(), id)
		wantCode(t, "Get after "+statement, err, record.RecordCorrupt)
		_, _, err = s.Claim(t.Context(), id)
		wantCode(t, "Claim after "+statement, err, record.RecordCorrupt)
	}
	_, err := s.Get(t.Context(), "sound")
	must(t, err)
	runs, err := s.List(t.Context(), Filter{})
	if err != nil || len(runs) != len(damage)+1 {
		t.Fatalf("List = %d runs, %v; want all", len(runs), err)
	}
	for _, run := range runs {
		if want := run.ID == "r0" || run.ID == "r1"; (run.Error != nil) != want {
			t.Errorf("%s is listed with the error %v", run.ID, run.Error)
		}
	}
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	Suite.OnlySQLite(t, "it compares the file's bytes")
	t.Parallel()
	dir := t.TempDir()
	s := openIn(t, dir)
	s.mustExec(t, `INSERT INTO `+versionTable+` (version_id, is_applied) VALUES ($1, 1)`, schemaVersion+1)
	must(t, s.Close())
	before, err := os.ReadFile(s.path)
	must(t, err)
	_, err = Open(t.Context(), dir)
	wantCode(t, "Open", err, record.Incompatible)
	if after, _ := os.ReadFile(s.path); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}

func TestSchemaVersionIsTheLastMigration(t *testing.T) {
	t.Parallel()
	files, err := fs.ReadDir(migrations, "migrations")
	must(t, err)
	if last := files[len(files)-1].Name(); !strings.HasPrefix(last, fmt.Sprintf("%03d_", schemaVersion)) {
		t.Errorf("schemaVersion is %d, but the last migration is %s", schemaVersion, last)
	}
}

func TestProcessesShareANewStore(t *testing.T) {
	Suite.OnlySQLite(t, "it races to create the file")
	const processes, rounds, home, name = 16, 5, "STORE_TEST_HOME", "STORE_TEST_RUN"
	if dir := os.Getenv(home); dir != "" {
		_, _ = os.Stdin.Read(make([]byte, 1)) // Ends for every process at once.
		s, id := openIn(t, dir), os.Getenv(name)
		create(t, s, newState(id)).Release()
		for range rounds {
			claim, state, err := s.Claim(t.Context(), id)
			must(t, err)
			claim.Append(text("x"))
			must(t, claim.Commit(&Transition{State: state}))
			claim.Release()
		}
		return
	}
	t.Parallel()
	dir := t.TempDir()
	gate, opener, err := os.Pipe()
	must(t, err)
	defer gate.Close()
	var children [processes]*exec.Cmd
	for i := range children {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		output := &bytes.Buffer{}
		child.Env = append(os.Environ(), home+"="+dir, fmt.Sprint(name, "=r", i))
		child.Stdin, child.Stdout, child.Stderr = gate, output, output
		must(t, child.Start())
		children[i] = child
	}
	opener.Close()
	for _, child := range children {
		if err := child.Wait(); err != nil {
			t.Errorf("%v\n%s", err, child.Stdout)
		}
	}
	s := openIn(t, dir)
	for i := range processes {
		if got := events(t, s, Cursor{Run: fmt.Sprint("r", i)}); len(got) != rounds {
			t.Errorf("run %d has %d events, want %d", i, len(got), rounds)
		}
	}
}

func TestList(t *testing.T) {
	t.Parallel()
	s, created := openIn(t, t.TempDir()), time.Now()
	for i, status := range []record.Status{record.Succeeded, record.Waiting, record.Running, record.Failed, record.Running, record.Waiting} {
		state := newState(string(rune('a' + i)))
		state.Status, state.CreatedAt = status, created.Add(time.Duration(i/2)*time.Second)
		if i%2 == 1 {
			state.Kind = record.KindRun
		}
		if claim := create(t, s, state); state.ID == "e" {
			t.Cleanup(claim.Release)
		} else {
			claim.Release()
		}
	}
	for _, tt := range []struct {
		filter      Filter
		want, index string
	}{
		{Filter{}, "fedcba", "runs_by_age"},
		{Filter{Limit: 3}, "fed", "runs_by_age"},
		{Filter{Before: "d", Limit: 2}, "cb", "runs_by_age"},
		{Filter{Kind: record.KindRun, Before: "f"}, "db", "runs_by_kind"},
		{Filter{Status: record.Running}, "e", "runs_by_status"},
		{Filter{Status: record.Waiting, Limit: 2}, "fc", "runs_by_status"},
		{Filter{Status: record.Waiting, Kind: record.KindImplement, Limit: 1}, "c", "runs_by_status"},
	} {
		runs, err := s.List(t.Context(), tt.filter)
		must(t, err)
		var got strings.Builder
		for _, run := range runs {
			got.WriteString(run.ID)
		}
		if got.String() != tt.want {
			t.Errorf("List(%+v) = %s, want %s", tt.filter, &got, tt.want)
		}
		if s.cluster != nil {
			continue // The plan below is SQLite's.
		}
		plan, err := collect(t.Context(), s.db, func(detail *string) []any { return []any{new(int), new(int), new(int), detail} },
			"EXPLAIN QUERY PLAN "+tt.filter.query(), 0, "", tt.filter.Kind, tt.filter.Status, 1)
		must(t, err)
		if all := strings.Join(plan, "; "); !strings.Contains(all, tt.index) || strings.Contains(all, "SCAN") || strings.Contains(all, "TEMP") {
			t.Errorf("List(%+v) is planned as %s, want a search of %s", tt.filter, all, tt.index)
		}
	}
	_, err := s.List(t.Context(), Filter{Before: "z"})
	wantCode(t, "List(before an unknown run)", err, record.NotFound)
}
