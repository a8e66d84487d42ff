package agenttest

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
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

// Replay plays each recording through an adapter whose program is bin. A
// recording that has no row fails the test.
func Replay(t *testing.T, adapter func(bin string) agent.Adapter, rows []Recording) {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join("testdata", "recordings"))
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*.jsonl")) // A row without its file fails below.
	for _, file := range files {
		if !slices.ContainsFunc(rows, func(row Recording) bool { return row.Name+".jsonl" == filepath.Base(file) }) {
			t.Errorf("%s has no row", filepath.Base(file))
		}
	}
	bin := Fake(t)
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			t.Parallel()
			req := Request(t, "FAKE_REPLAY="+filepath.Join(dir, row.Name+".jsonl"), "FAKE_EXIT="+strconv.Itoa(row.Exit))
			req.Schema, req.Session = []byte(row.Schema), row.Session
			req.Permission = cmp.Or(row.Permission, req.Permission)
			if row.Adapter == nil {
				row.Adapter = adapter
			}
			if row.Hangs {
				req.Env, req.Limits.Idle = append(req.Env, "FAKE_FAULT=no-exit"), 2*time.Second
			}
			got := Run(t.Context(), t, row.Adapter(bin), req)
			got.Want(t, row.Code)
			row.checkResult(t, got)
			row.checkEvents(t, got, req.Dir)
		})
	}
}

func (want *Recording) checkResult(t *testing.T, got *Outcome) {
	t.Helper()
	equal(t, "retryable", got.Failure.Retryable, want.Retryable)
	equal(t, "has a reset time", !got.Failure.ResetAt.IsZero(), want.Resets)
	equal(t, "text", got.Text, cmp.Or(want.Text, want.Structured))
	equal(t, "structured", string(got.Structured), want.Structured)
	equal(t, "model", got.Model, cmp.Or(want.Model, got.Model))
	equal(t, "has a session", got.Session.ID != "", want.Code != agent.SessionLost)
	if want.Session.ID != "" && want.Code == "" {
		equal(t, "session", got.Session.ID, want.Session.ID)
	}
	if want.Unknown || want.Code == "" {
		equal(t, "usage is unknown", got.Usage.InputTokens == nil, want.Unknown)
	}
	if used := got.Usage.Known(); want.Used != (agent.Amount{}) {
		used.CostUSD = math.Round(used.CostUSD*1e8) / 1e8
		equal(t, "usage", used, want.Used)
	}
}

func (want *Recording) checkEvents(t *testing.T, got *Outcome, dir string) {
	t.Helper()
	if said := cmp.Or(want.Said, want.Text); said != "" && (want.Code == "" || want.Said != "") {
		equal(t, "text deltas", got.Said(), said)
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
	equal(t, "tool calls", len(got.Of(agent.ToolCall)), want.Calls)
	equal(t, "failed tool calls", failed, want.Failed)
	equal(t, "file events", strings.Join(files, ", "), strings.Join(want.Files, ", "))
	equal(t, "diagnostics", got.Notices(agent.Diagnostic), "")
	if warnings := got.Notices(agent.Warning); !strings.Contains(warnings, want.Warning) {
		t.Errorf("warnings = %q, want one with %q", warnings, want.Warning)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}
