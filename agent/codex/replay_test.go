package codex_test

import (
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/internal/agenttest"
)

func TestRecordings(t *testing.T) {
	t.Parallel()
	const schema, approved = agenttest.VerdictSchema, `{"verdict":"approve","notes":"fine"}`
	const thread = "01a2d683-4032-7b52-a38c-f1de3fdc4611"
	one := agent.Amount{InputTokens: 1100, CachedTokens: 1000, OutputTokens: 20}
	agenttest.Replay(t, func(bin string) agent.Adapter { return codex.Adapter{Bin: bin} }, []agenttest.Recording{
		{Name: "text", Text: "Hello there.", Used: one},
		{Name: "unknown-model", Text: "Hello there.", Used: one, Warning: "Model metadata"},
		{Name: "mcp", Text: "done", Calls: 1},
		{Name: "mcp-denied", Text: "done", Calls: 1, Failed: 1},
		{Name: "schema-ok", Schema: schema, Text: approved, Structured: approved},
		{Name: "schema-ignored", Schema: schema, Code: agent.OutputInvalid, Text: "Looks fine to me."},
		{Name: "schema-invalid", Schema: schema, Code: agent.OutputInvalid, Text: `{"verdict":"maybe"}`},
		{Name: "resume-1", Text: "First answer.", Used: one},
		{Name: "resume-2", Session: agent.Session{ID: thread, Total: new(agent.TokenUsage(1100, 1000, 20))}, Text: "Second answer.", Used: one},
		{Name: "resume-2", Session: agent.Session{ID: thread}, Text: "Second answer.", Unknown: true},
		{Name: "resume-unknown", Exit: 1, Session: agent.Session{ID: "017104f9-329e-4d38-8bae-63364beb05ae"}, Code: agent.SessionLost},
		{Name: "resume-bad-name", Session: agent.Session{ID: "junk"}, Code: agent.SessionLost},
		{Name: "read-only-patch", Text: "All done.", Warning: "a patch was denied: writing is blocked"},
		{Name: "read-only-shell", Text: "All done.", Calls: 1, Failed: 1},
		{Name: "sandbox-unavailable", Code: agent.Unavailable, Calls: 2, Failed: 2},
		{Name: "command-left-running", Text: "Started it.", Calls: 1},
		{Name: "retry-then-ok", Text: "Recovered.", Warning: "Reconnecting"},
		{Name: "empty-reply", Code: agent.OutputInvalid, Used: one},
		{Name: "quota-429", Exit: 1, Code: agent.QuotaExhausted},
		{Name: "usage-limit-429", Exit: 1, Code: agent.QuotaExhausted, Resets: true},
		{Name: "server-500", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "overloaded-503", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "stream-cut", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "stall", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "hang", Hangs: true, Code: agent.Stalled, Retryable: true},
		{Name: "refused", Hangs: true, Code: agent.Stalled, Retryable: true, Warning: "waiting for network"},
		{Name: "context-overflow", Exit: 1, Code: agent.ContextOverflow},
		{Name: "token-budget", Exit: 1, Code: agent.LimitReached, Calls: 1, Unknown: true},
		{Name: "sigint", Exit: 1, Code: agent.ExecutionFailed, Calls: 1, Unknown: true},
		{Name: "sigterm", Exit: 1, Code: agent.ExecutionFailed, Calls: 1, Unknown: true},
		{Name: "sigkill", Exit: 137, Code: agent.ExecutionFailed, Calls: 1, Unknown: true},
	})
}
