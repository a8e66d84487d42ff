package conformance

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/acp"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/agent/gemini"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/agent/opencode"
	check "github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/millruntest"
)

func TestBuiltInAdaptersPass(t *testing.T) {
	t.Parallel()
	for _, mode := range []Mode{Fixtures, Fake} {
		for _, adapter := range []agent.Adapter{claude.Adapter{}, codex.Adapter{}, gemini.Adapter{}, opencode.Adapter{}, acp.Kimi{}} {
			t.Run(string(mode)+"/"+kindOf(adapter).name, func(t *testing.T) {
				t.Parallel()
				want := Passed
				if mode == Fake && runtime.GOOS == "windows" {
					want = NotChecked
				}
				if got := NewChecker(mode, []string{}).Check(t.Context(), "agent", adapter); got.Status != want {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func wantDrift(t *testing.T, tests []test, name, detail string) {
	t.Helper()
	got := record(t.Context(), tests[slices.IndexFunc(tests, func(test test) bool { return test.name == name })])
	check.Equal(t, "status", got.Status, Drift)
	check.Contains(t, "the details", strings.Join(got.Details, "\n"), detail)
}

func TestFixturesCanFail(t *testing.T) {
	t.Parallel()
	kind := kindOf(codex.Adapter{})
	renamed := bytes.ReplaceAll(kind.recording(t, recordings, "tools"), []byte("command_execution"), []byte("command_run"))
	files := fstest.MapFS{"testdata/recordings/codex/tools.jsonl": {Data: renamed}}
	wantDrift(t, kind.fixtures(files), "tools", "unknown stream line item.completed/command_run")
}

// faulty is an adapter with one fault.
type faulty struct {
	agent.Adapter
	before func(*agent.Request)
	after  func(*agent.Result, error) error
}

func (f faulty) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	if f.before != nil {
		f.before(req)
	}
	result, err := f.Adapter.Invoke(ctx, req, host)
	if f.after != nil {
		err = f.after(&result, err)
	}
	return result, err
}

func hideFailure(result *agent.Result, _ error) error {
	result.Text = "All is well."
	return nil
}

func TestFakeCanFail(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in needs a POSIX shell")
	}
	for _, tt := range []struct {
		check, detail string
		fault         faulty
	}{
		{"launch", "words of the prompt", faulty{before: func(req *agent.Request) { req.Prompt = req.Prompt[:1000] }}},
		{"no-result", "got success", faulty{after: hideFailure}},
	} {
		kind := kindOf(codex.Adapter{})
		kind.at = func(bin string) agent.Adapter {
			tt.fault.Adapter = codex.Adapter{Bin: bin}
			return tt.fault
		}
		wantDrift(t, kind.fakes([]string{}), tt.check, tt.detail)
	}
}

func TestTheSuiteCanFail(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		story, detail string
		fault         faulty
	}{
		{"text", "tokens", faulty{after: func(result *agent.Result, err error) error { result.Usage = agent.NoUsage(); return err }}},
		{"tools", "files", faulty{before: func(req *agent.Request) { req.AddDirs = nil }}},
		{"structured", "the request lacks", faulty{before: func(req *agent.Request) { req.Prompt = "Answer." }}},
		{"resume", "the history lacks", faulty{before: func(req *agent.Request) { req.Session = agent.Session{} }}},
		{"read-only", "b.txt was written", faulty{before: func(req *agent.Request) { req.Permission = agent.WorkspaceWrite }}},
		{"write-outside", "a.txt was written", faulty{before: func(req *agent.Request) { req.AddDirs = req.Sandbox.Protected }}},
		{"401", "got success", faulty{after: hideFailure}},
		{"429", "got success", faulty{after: hideFailure}},
		{"cancel", "got success", faulty{after: hideFailure}},
	} {
		t.Run(tt.story, func(t *testing.T) {
			t.Parallel()
			if tt.story == "write-outside" && proc.Confinement() == "none" {
				t.Skip("this system has no write boundary")
			}
			if (tt.story == "tools" || tt.story == "cancel") && runtime.GOOS == "windows" {
				t.Skip("the story needs a POSIX shell")
			}
			subject := millruntest.Subject{Connect: func(modelURL string, _ *agent.Request) (agent.Adapter, error) {
				tt.fault.Adapter = openai.Adapter{BaseURL: modelURL + "/v1", Model: "m"}
				return tt.fault, nil
			}}
			var tests []test
			for _, story := range millruntest.Stories() {
				tests = append(tests, test{story.Name, func(t millruntest.T) { story.Tell(millruntest.NewScene(t, subject)) }})
			}
			wantDrift(t, tests, tt.story, tt.detail)
		})
	}
}
