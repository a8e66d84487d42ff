package agenttest

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
)

// Recording is the output of a real CLI, and what must be concluded from it.
type Recording struct {
	// Name is that of testdata/recordings/NAME.jsonl.
	Name string
	Exit int
	// Hangs: the CLI never exited.
	Hangs   bool
	Schema  string
	Session agent.Session
	// Permission defaults to writing, and Adapter to the table's.
	Permission agent.Permission
	Adapter    func(bin string) agent.Adapter

	Code      agent.Code
	Retryable bool
	// Resets: the failure says when its limit lifts.
	Resets           bool
	Text, Structured string
	// Model is the model that answered, if it is to be checked.
	Model string
	// Said is all the text deltas, if that is not Text.
	Said string
	// Calls counts tool calls, and Failed those that ended in an error.
	Calls, Failed int
	// Files lists the file events, as "change path", from the workspace if in it.
	Files []string
	// Warning is a part of some warning.
	Warning string
	// Used is the usage, if it is to be checked; Unknown says that it is not known.
	Used    agent.Amount
	Unknown bool
}

// parent is a test that has subtests.
type parent[P any] interface {
	T
	Run(name string, test func(P)) bool
	Parallel()
}

// Replay plays each recording through an adapter whose program is bin. A
// recording that has no row fails the test.
func Replay[P parent[P]](t P, adapter func(bin string) agent.Adapter, rows []Recording) {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join("testdata", "recordings"))
	Must(t, err)
	files, _ := filepath.Glob(filepath.Join(dir, "*.jsonl")) // A row without its file fails below.
	for _, file := range files {
		if !slices.ContainsFunc(rows, func(row Recording) bool { return row.Name+".jsonl" == filepath.Base(file) }) {
			t.Errorf("%s has no row", filepath.Base(file))
		}
	}
	bin := Fake(t)
	for _, row := range rows {
		t.Run(row.Name, func(t P) {
			t.Parallel()
			req := Request(t, "FAKE_REPLAY="+filepath.Join(dir, row.Name+".jsonl"), "FAKE_EXIT="+strconv.Itoa(row.Exit))
			if row.Adapter == nil {
				row.Adapter = adapter
			}
			if row.Hangs {
				req.Env, req.Limits.Idle = append(req.Env, "FAKE_FAULT=no-exit"), 2*time.Second
			}
			row.Check(t, row.Adapter(bin), req)
		})
	}
}

// Check invokes an adapter that will be given the recording's output.
func (want *Recording) Check(t T, adapter agent.Adapter, req *agent.Request) {
	t.Helper()
	req.Schema, req.Session = []byte(want.Schema), want.Session
	req.Permission = cmp.Or(want.Permission, req.Permission)
	got := Run(t.Context(), t, adapter, req)
	got.WantKnownLines(t)
	got.Want(t, want.Code)
	want.checkResult(t, got)
	want.checkEvents(t, got, req.Dir)
}

func (want *Recording) checkResult(t T, got *Outcome) {
	t.Helper()
	Equal(t, "retryable", got.Failure.Retryable, want.Retryable)
	Equal(t, "has a reset time", !got.Failure.ResetAt.IsZero(), want.Resets)
	Equal(t, "text", got.Text, cmp.Or(want.Text, want.Structured))
	Equal(t, "structured", string(got.Structured), want.Structured)
	Equal(t, "model", got.Model, cmp.Or(want.Model, got.Model))
	Equal(t, "has a session", got.Session.ID != "", want.Code != agent.SessionLost)
	if want.Session.ID != "" && want.Code == "" {
		Equal(t, "session", got.Session.ID, want.Session.ID)
	}
	if want.Unknown || want.Code == "" {
		Equal(t, "usage is unknown", got.Usage.InputTokens == nil, want.Unknown)
	}
	if used := got.Usage.Known(); want.Used != (agent.Amount{}) {
		used.CostUSD = math.Round(used.CostUSD*1e8) / 1e8
		Equal(t, "usage", used, want.Used)
	}
}

func (want *Recording) checkEvents(t T, got *Outcome, dir string) {
	t.Helper()
	if said := cmp.Or(want.Said, want.Text); said != "" && (want.Code == "" || want.Said != "") {
		Equal(t, "text deltas", got.Said(), said)
	}
	failed := 0
	for _, event := range got.Of(agent.ToolResult) {
		if event.IsError {
			failed++
		}
	}
	var files []string
	for _, event := range got.Of(agent.FileEvent) {
		files = append(files, event.Change+" "+strings.TrimPrefix(event.Path, dir+string(filepath.Separator)))
	}
	Equal(t, "tool calls", len(got.Of(agent.ToolCall)), want.Calls)
	Equal(t, "failed tool calls", failed, want.Failed)
	Equal(t, "file events", strings.Join(files, ", "), strings.Join(want.Files, ", "))
	if warnings := got.Notices(agent.Warning); !strings.Contains(warnings, want.Warning) {
		t.Errorf("warnings = %q, want one with %q", warnings, want.Warning)
	}
}
