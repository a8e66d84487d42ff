package acp

import (
	"context"
	"strconv"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/sidelog"
)

const installKimi = "Install Kimi Code (npm install -g @moonshot-ai/kimi-code), or set KIMI_BIN to its path."

// Kimi runs Kimi Code 2 or newer. The zero value is ready to use.
type Kimi struct {
	// Bin is the program. It defaults to KIMI_BIN, then to kimi on PATH.
	Bin string
}

// Capabilities implements [agent.Adapter]. Usage comes from a private file of
// Kimi Code's, and is unknown if that cannot be read.
func (Kimi) Capabilities() agent.Capabilities {
	return agent.Capabilities{Resume: true, Usage: true, ReadOnly: true, Model: true, Effort: true, MCP: true}
}

// Locate implements [agent.Adapter].
func (k Kimi) Locate(env []string) error {
	_, err := k.find(env)
	return err
}

func (k Kimi) find(env []string) (string, error) {
	return agent.Program{Name: "kimi", Variable: "KIMI_BIN", Install: installKimi}.Find(k.Bin, env)
}

// Invoke implements [agent.Adapter].
func (k Kimi) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	path, err := k.find(req.Env)
	if err != nil {
		return agent.Result{}, err
	}
	state, err := req.HomeDir("KIMI_CODE_HOME", ".kimi-code")
	if err != nil {
		return agent.Result{}, err
	}
	process := agent.Process{
		Args: []string{path, "acp"},
		Env: []string{
			"KIMI_CODE_TOOLS_DISABLED=" + disabledTools(req),
			"KIMI_CODE_TRUST_WORKSPACE=" + strconv.FormatBool(req.Sandbox.RepositoryConfig),
			"KIMI_LOOP_MAX_ATTEMPTS_PER_STEP=3", // Its own ten take minutes.
		},
		StateDirs: []string{state},
	}
	return converse(ctx, req, host, process, dialect{
		name: "kimi", startHint: "Another program is also called kimi. " + installKimi,
		admit: admitKimi, mode: "default", meter: &kimiMeter{state: state},
	})
}

// admitKimi refuses the older Python program of the same name, and any other:
// they would ignore the variables that restrict Kimi Code.
func admitKimi(who identity) *agent.Error {
	major, _, _ := strings.Cut(who.Version, ".")
	if version, _ := strconv.Atoi(major); version >= 2 && strings.HasPrefix(who.Name, "Kimi Code") {
		return nil
	}
	return agent.Errorf(agent.Unavailable, "this kimi is %q, version %q, not Kimi Code 2 or newer", who.Name, who.Version).WithHint("%s", installKimi)
}

// disabledTools holds where neither a mode nor a refusal does: the user's rules
// can allow a tool without asking.
func disabledTools(req *agent.Request) string {
	tools := []string{"AskUserQuestion", "EnterPlanMode", "CronCreate"}
	if own := proc.Getenv(req.Env, "KIMI_CODE_TOOLS_DISABLED"); own != "" {
		tools = append(tools, own)
	}
	if req.Permission == agent.ReadOnly {
		tools = append(tools, "Write", "Edit", "Bash", "Agent", "AgentSwarm", "Skill")
	}
	var servers []string
	for _, server := range req.MCP {
		servers = append(servers, server.Name+"__*")
	}
	switch {
	case req.Sandbox.RepositoryConfig:
	case servers == nil:
		tools = append(tools, "mcp__*")
	default:
		tools = append(tools, "mcp__!("+strings.Join(servers, "|")+")")
	}
	return strings.Join(tools, ",")
}

// kimiMeter adds up the usage records in a conversation's logs, one log for
// each of its agents.
type kimiMeter struct {
	state, pattern string
	log            sidelog.Follower
	sum            agent.Amount
}

func (m *kimiMeter) start(session string) {
	m.pattern = "sessions/*/" + session + "/agents/*/wire.jsonl"
	m.log.Find(m.state, m.pattern)
	m.log.Skip()
}

func (m *kimiMeter) used() agent.Usage {
	m.log.Find(m.state, m.pattern)
	for line := range m.log.Lines(`"usage.record"`) {
		var record struct {
			Type  string `json:"type"`
			Usage struct {
				Other   int64 `json:"inputOther"`
				Read    int64 `json:"inputCacheRead"`
				Created int64 `json:"inputCacheCreation"`
				Output  int64 `json:"output"`
			} `json:"usage"`
		}
		if agent.DecodeLine(line, &record) == nil && record.Type == "usage.record" {
			m.sum.InputTokens += record.Usage.Other + record.Usage.Read + record.Usage.Created
			m.sum.CachedTokens += record.Usage.Read
			m.sum.OutputTokens += record.Usage.Output
		}
	}
	if m.sum.InputTokens == 0 {
		return agent.UnknownUsage()
	}
	return agent.TokenUsage(m.sum.InputTokens, m.sum.CachedTokens, m.sum.OutputTokens)
}
