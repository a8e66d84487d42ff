package opencode_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/opencode"
	"github.com/millrun/millrun/internal/agenttest"
)

func TestRecordings(t *testing.T) {
	t.Parallel()
	one := agent.Amount{InputTokens: 1000, CachedTokens: 400, OutputTokens: 25, CostUSD: 0.00089}
	agenttest.Replay(t, func(bin string) agent.Adapter { return opencode.Adapter{Bin: bin} }, []agenttest.Recording{
		{Name: "text", Text: "All done.", Used: one},
		{Name: "text", Exit: 143, Code: agent.ExecutionFailed},
		{Name: "resume", Session: agent.Session{ID: "ses_d297ac45effemvUlBU8G16sUBY"}, Text: "Second answer.", Used: one},
		{Name: "readonly", Permission: agent.ReadOnly, Text: "Finished.", Calls: 6, Failed: 5, Warning: "was denied"},
		{Name: "permission-rejected", Code: agent.ExecutionFailed, Said: "I will write it.", Calls: 1, Failed: 1, Warning: "write was denied", Used: one},
		{Name: "subagent", Text: "All done.", Calls: 1, Unknown: true, Used: agent.Amount{InputTokens: 4000, CachedTokens: 1600, OutputTokens: 100, CostUSD: 0.00356}},
		{Name: "http-500", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "bad-model", Exit: 1, Code: agent.ExecutionFailed},
		{Name: "filter", Exit: 1, Code: agent.ProviderError},
		{Name: "cut-then-ok", Text: "All done.", Warning: "retrying"},
		{Name: "cut-eof", Hangs: true, Code: agent.ProviderError, Retryable: true, Unknown: true},
		{Name: "max-tokens", Code: agent.OutputInvalid},
		{Name: "empty", Code: agent.OutputInvalid},
		{Name: "sigint", Exit: 130, Code: agent.ExecutionFailed, Unknown: true},
	})
}

func TestSilenceInAStepGetsTheToolLimit(t *testing.T) {
	t.Parallel()
	recording, err := filepath.Abs("testdata/recordings/sigint.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	req := agenttest.Request(t, "FAKE_REPLAY="+recording, "FAKE_FAULT=no-exit")
	req.Limits = agent.Limits{Idle: 2 * time.Second, ToolIdle: 2500 * time.Millisecond}
	got := agenttest.Run(t.Context(), t, opencode.Adapter{Bin: agenttest.Fake(t)}, req)
	got.Want(t, agent.Stalled)
	if !strings.Contains(got.Failure.Message, "for 2.5s") {
		t.Errorf("message = %q, want the tool limit", got.Failure.Message)
	}
}

func TestFoundAsOpencodeCLI(t *testing.T) {
	t.Parallel()
	dir, name := t.TempDir(), "opencode-cli"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	env := []string{"PATH=" + dir}
	if (opencode.Adapter{}).Locate(env) == nil {
		t.Fatal("found in an empty directory")
	}
	if err := os.WriteFile(filepath.Join(dir, name), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := (opencode.Adapter{}).Locate(env); err != nil {
		t.Error(err)
	}
}

func TestRepositoryPlugins(t *testing.T) {
	t.Parallel()
	adapter := opencode.Adapter{Bin: agenttest.Fake(t)}
	recording, err := filepath.Abs("testdata/recordings/text.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		file, content string
		want          agent.Code
	}{
		{".opencode/plugins/own.ts", "", agent.Unsupported},
		{".opencode/plugin/README.md", "", ""},
		{"opencode.json", `{"plugin":["./own.js"]}`, agent.Unsupported},
		{"opencode.json", `{"plugin":[]}`, ""},
		{".opencode/opencode.jsonc", `{/* ours */"plugins":["own"]}`, agent.Unsupported},
	} {
		t.Run(tt.file, func(t *testing.T) {
			t.Parallel()
			req := agenttest.Request(t, "FAKE_REPLAY="+recording)
			path := filepath.Join(req.Dir, tt.file)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(tt.content), 0o600)); err != nil {
				t.Fatal(err)
			}
			agenttest.Run(t.Context(), t, adapter, req).Want(t, tt.want)
			req.Sandbox.RepositoryConfig = true
			agenttest.Run(t.Context(), t, adapter, req).Want(t, "")
		})
	}
}
