package gemini_test

import (
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/gemini"
	"github.com/millrun/millrun/internal/agenttest"
)

func TestRecordings(t *testing.T) {
	t.Parallel()
	one := agent.Amount{InputTokens: 1000, CachedTokens: 400, OutputTokens: 25}
	agenttest.Replay(t, func(bin string) agent.Adapter { return gemini.Adapter{Bin: bin} }, []agenttest.Recording{
		{Name: "text", Text: "All done.", Used: one},
		{Name: "resume", Session: agent.Session{ID: "5b1c0a52-7e0d-4c55-9d1e-3f6a8b2c4d10"}, Text: "Second answer.", Used: one},
		{Name: "resume", Session: agent.Session{ID: "latest"}, Code: agent.SessionLost},
		{Name: "auto-model", Text: "All done.", Model: "gemini-3.8-flash", Used: agent.Amount{InputTokens: 1007, CachedTokens: 400, OutputTokens: 28}},
		{Name: "readonly", Permission: agent.ReadOnly, Text: "Finished.", Calls: 9, Failed: 8, Warning: "was denied"},
		{Name: "plan-exit", Permission: agent.ReadOnly, Code: agent.ExecutionFailed, Calls: 1, Files: []string{"add plan.md"}},
		{Name: "http-500", Exit: 244, Code: agent.ProviderError, Retryable: true},
		{Name: "cut-drop", Exit: 1, Code: agent.ProviderError, Retryable: true, Unknown: true},
		{Name: "cut-eof", Code: agent.ProviderError, Retryable: true},
		{Name: "empty", Code: agent.ProviderError, Retryable: true},
		{Name: "eof-then-ok", Text: "Half an ansAll done."},
		{Name: "max-tokens", Text: "Half an ans"},
		{Name: "max-tokens", Schema: agenttest.VerdictSchema, Code: agent.OutputInvalid, Text: "Half an ans"},
		{Name: "loop", Code: agent.ExecutionFailed, Calls: 4},
		{Name: "max-turns", Exit: 53, Code: agent.LimitReached, Calls: 2, Used: agent.Amount{InputTokens: 3000, CachedTokens: 1200, OutputTokens: 75}},
		{Name: "sigterm", Exit: 143, Code: agent.ExecutionFailed, Calls: 1, Unknown: true},
	})
}
