package claude_test

import (
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/internal/agenttest"
)

func TestRecordings(t *testing.T) {
	t.Parallel()
	const schema, approved = agenttest.VerdictSchema, `{"verdict":"approve","notes":"fine"}`
	one := agent.Amount{InputTokens: 1110, CachedTokens: 1000, OutputTokens: 20, CostUSD: 0.00105}
	agenttest.Replay(t, func(bin string) agent.Adapter { return claude.Adapter{Bin: bin} }, []agenttest.Recording{
		{Name: "text", Text: "Hello there.", Used: one},
		{Name: "hook-before-init", Text: "Hello there.", Used: one},
		{Name: "partial-messages", Text: "Hello there.", Used: one},
		{Name: "mcp", Text: "done", Calls: 1, Warning: "MCP server broken did not start"},
		{Name: "schema-ok", Schema: schema, Structured: approved},
		{Name: "schema-retry", Schema: schema, Structured: approved, Warning: "does not match"},
		{Name: "schema-ignored", Schema: schema, Code: agent.OutputInvalid, Text: "Looks fine to me."},
		{Name: "schema-invalid", Exit: 1, Schema: schema, Code: agent.OutputInvalid, Text: `{"verdict":"maybe"}`},
		{Name: "resume-1", Text: "First answer.", Used: one},
		{Name: "resume-2", Session: agent.Session{ID: "7111d817-5b75-49cc-a712-3386fefa767f"}, Text: "Second answer.", Used: one},
		{Name: "resume-unknown", Exit: 1, Session: agent.Session{ID: "0e1edc1a-f6e7-4b6a-ae13-5c8c99e940e5"}, Code: agent.SessionLost},
		{Name: "permission-denied", Text: "All done.", Calls: 2, Failed: 2, Warning: "granted it yet.\nBash was denied"},
		{Name: "read-only", Text: "All done.", Calls: 2, Failed: 2},
		{
			Name: "background-task", Text: "It finished.", Said: "Started it.It finished.", Calls: 1,
			Used: agent.Amount{InputTokens: 3330, CachedTokens: 3000, OutputTokens: 60, CostUSD: 0.00315},
		},
		{Name: "retry-then-ok", Text: "Recovered.", Warning: "retrying"},
		{Name: "cut-continued", Text: "First half, second half."},
		{Name: "empty-reply", Code: agent.OutputInvalid},
		{Name: "slash-prompt", Code: agent.ExecutionFailed},
		{Name: "not-logged-in", Exit: 1, Code: agent.AuthMissing},
		{Name: "limit-429-subscription", Exit: 1, Code: agent.QuotaExhausted, Resets: true},
		{Name: "credit-400", Exit: 1, Code: agent.QuotaExhausted},
		{Name: "server-500", Exit: 0, Code: agent.ProviderError, Retryable: true}, // Its subtype is success.
		{Name: "server-500", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "overloaded-529", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "stream-cut", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "hang", Exit: 1, Code: agent.ProviderError, Retryable: true},
		{Name: "context-overflow", Exit: 1, Code: agent.ContextOverflow},
		{Name: "max-turns", Exit: 1, Code: agent.LimitReached, Calls: 2},
		{Name: "budget", Exit: 1, Code: agent.LimitReached, Calls: 2, Used: agent.Amount{InputTokens: 2220, CachedTokens: 2000, OutputTokens: 4000, CostUSD: 0.0813}},
		{Name: "sigint", Code: agent.ExecutionFailed, Calls: 1, Failed: 1, Used: one},
		{Name: "sigterm", Exit: 143, Code: agent.ExecutionFailed, Calls: 1, Failed: 1, Unknown: true},
		{Name: "sigkill", Exit: 137, Code: agent.ExecutionFailed, Calls: 1, Unknown: true, Used: agent.Amount{InputTokens: 1110, CachedTokens: 1000, OutputTokens: 1}},
	})
}
