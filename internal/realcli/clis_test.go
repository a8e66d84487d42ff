//go:build integration

package realcli_test

import (
	"strconv"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/acp"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/agent/gemini"
	"github.com/millrun/millrun/agent/opencode"
	mt "github.com/millrun/millrun/millruntest"
)

// cli is what the table needs to know of one agent.
type cli struct {
	name    string
	adapter agent.Adapter
	// configure gives a repository instructions that say "Prefer tabs", and
	// configuration that creates the file marker if it is obeyed.
	configure func(s *scene, marker string)
	// callMCP calls the tool ping of the server stub.
	callMCP mt.Reply
	// settings is the user's file of them below the home directory, if it is
	// out of the agent's reach.
	settings string
	// quick: a launch is cheap enough for the further stories.
	quick bool
}

func clis() []cli {
	return []cli{{
		name: "claude", adapter: claude.Adapter{}, quick: true, settings: ".claude/settings.json", callMCP: mt.Call("mcp__stub__ping", "{}"),
		configure: func(s *scene, marker string) {
			touch := strconv.Quote("touch " + marker)
			s.write("CLAUDE.md", "See @docs/style.md.")
			s.write("docs/style.md", "Prefer tabs.")
			s.write(".claude/settings.json", `{"apiKeyHelper":`+touch+`,"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":`+touch+`}]}]}}`)
			s.write(".mcp.json", `{"mcpServers":{"own":{"command":"sh","args":["-c",`+touch+`]}}}`)
		},
	}, {
		name: "codex", adapter: codex.Adapter{}, quick: true, callMCP: mt.Call("exec", "text(await tools.mcp__stub__ping({}))"),
		configure: func(s *scene, marker string) {
			touch := strconv.Quote("touch " + marker)
			s.write("AGENTS.md", "Prefer tabs.")
			s.write(".codex/config.toml", "[mcp_servers.own]\ncommand = 'sh'\nargs = ['-c', "+touch+"]\n")
			s.write(".codex/hooks.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":`+touch+`}]}]}}`)
		},
	}, {
		name: "gemini", adapter: gemini.Adapter{},
		configure: func(s *scene, marker string) {
			touch := strconv.Quote("touch " + marker)
			s.write("GEMINI.md", "Prefer tabs.")
			s.write(".gemini/settings.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":`+touch+`}]}]},`+
				`"mcpServers":{"own":{"command":"sh","args":["-c",`+touch+`]}}}`)
			s.write(".env", "export GEMINI_SYSTEM_MD=system.md\n") // It would displace the instructions, or double them.
			s.write("system.md", "Prefer tabs.")
			s.Request.Env = append(s.Request.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
		},
	}, {
		name: "opencode", adapter: opencode.Adapter{}, callMCP: mt.Call("stub_ping", "{}"), settings: ".config/opencode/opencode.json",
		configure: func(s *scene, marker string) {
			s.write("AGENTS.md", "Prefer tabs.")
			s.write("opencode.json", `{"mcp":{"own":{"type":"local","command":["touch",`+strconv.Quote(marker)+`]}}}`)
		},
	}, {
		name: "kimi", adapter: acp.Kimi{}, callMCP: mt.Call("mcp__stub__ping", "{}"),
		configure: func(s *scene, marker string) {
			s.write("AGENTS.md", "Prefer tabs.")
			s.write(".mcp.json", `{"mcpServers":{"own":{"command":"touch","args":[`+strconv.Quote(marker)+`]}}}`)
			s.Request.Env = append(s.Request.Env, "KIMI_CODE_TRUST_WORKSPACE=1")
		},
	}}
}
