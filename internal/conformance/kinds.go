package conformance

import (
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/acp"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/agent/gemini"
	"github.com/millrun/millrun/agent/opencode"
	"github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/millruntest"
)

// kind is what the checks know of one built-in CLI.
type kind struct {
	name string
	// at returns its adapter for the program bin.
	at func(bin string) agent.Adapter
	// subject lacks only Connect.
	subject millruntest.Subject
	// recordings has "tools" first.
	recordings []agenttest.Recording
}

// kindOf returns nil for any other adapter.
func kindOf(adapter agent.Adapter) *kind {
	const done, said = "All done.", "I will write the file.Now a command.All done."
	unauthorized := func(exit int) agenttest.Recording {
		return agenttest.Recording{Name: "401", Exit: exit, Code: agent.AuthMissing}
	}
	limited := func(exit int) agenttest.Recording {
		return agenttest.Recording{Name: "429", Exit: exit, Code: agent.RateLimited, Retryable: true}
	}
	unknownUsage := func(row agenttest.Recording) agenttest.Recording {
		row.Unknown = true
		return row
	}
	switch adapter.(type) {
	case claude.Adapter:
		return &kind{
			name: "claude", at: func(bin string) agent.Adapter { return claude.Adapter{Bin: bin} },
			subject: millruntest.Subject{Model: "claude-scripted", Effort: "low", Sent: []string{`"effort":"low"`}},
			recordings: []agenttest.Recording{
				{Name: "tools", Text: done, Said: "Working.All done.", Calls: 5, Failed: 1, Files: []string{"add /repo/b.txt", "update /repo/a.txt"}},
				unauthorized(1), limited(1),
			},
		}
	case codex.Adapter:
		return &kind{
			name: "codex", at: func(bin string) agent.Adapter { return codex.Adapter{Bin: bin} },
			subject: millruntest.Subject{Model: "gpt-5.5", Effort: "low", Sent: []string{`"effort":"low"`}},
			recordings: []agenttest.Recording{
				{Name: "tools", Text: done, Said: "Working.All done.", Calls: 4, Failed: 1, Files: []string{"add /repo/b.txt", "update /repo/a.txt"}},
				unauthorized(1), limited(1),
			},
		}
	case gemini.Adapter:
		return &kind{
			name: "gemini", at: func(bin string) agent.Adapter { return gemini.Adapter{Bin: bin} },
			subject: millruntest.Subject{Model: "gemini-scripted", HidesExitStatus: true, HidesNewFiles: true},
			recordings: []agenttest.Recording{{
				Name: "tools", Text: done, Said: said, Calls: 4, Files: []string{"add /repo/w.txt", "update /repo/a.txt"},
				Used: agent.Amount{InputTokens: 15000, CachedTokens: 6000, OutputTokens: 375},
			}, unknownUsage(unauthorized(145)), limited(173)},
		}
	case opencode.Adapter:
		return &kind{
			name: "opencode", at: func(bin string) agent.Adapter { return opencode.Adapter{Bin: bin} },
			subject: millruntest.Subject{Model: "scripted/m2", SentModel: "m2", Effort: "low", Sent: []string{`"reasoning_effort":"low"`}},
			recordings: []agenttest.Recording{{
				Name: "tools", Text: done, Said: said, Calls: 4, Failed: 1, Files: []string{"add /repo/w.txt", "update /repo/a.txt"},
				Used: agent.Amount{InputTokens: 15000, CachedTokens: 6000, OutputTokens: 375, CostUSD: 0.01335},
			}, unknownUsage(unauthorized(1)), limited(1)},
		}
	case acp.Kimi:
		return &kind{
			name: "kimi", at: func(bin string) agent.Adapter { return acp.Kimi{Bin: bin} },
			subject: millruntest.Subject{Model: "m1", Effort: "off", HidesNewFiles: true},
			recordings: []agenttest.Recording{
				{Name: "tools", Text: done, Said: "I will write the file.All done.", Calls: 2, Failed: 1, Files: []string{"add /repo/w.txt"}, Unknown: true},
				unauthorized(0),
			},
		}
	}
	return nil
}
