// Package config reads and validates the user's file and a repository's
// millrun.toml, and lays options over them to give a run its settings.
package config

import "time"

// FileName is the name of a repository's file, at its root.
const FileName = "millrun.toml"

// Project is what either file may set. Options make a third layer of the same
// shape. A nil list is unset; an empty one means "none".
type Project struct {
	// Agent performs every role that names none.
	Agent          string          `toml:"agent"`
	Checks         []string        `toml:"checks"`
	Setup          []string        `toml:"setup"`
	Copy           []string        `toml:"copy"`
	ParallelChecks *bool           `toml:"parallel_checks"`
	Roles          map[string]Role `toml:"roles"`
	Limits         Limits          `toml:"limits"`
	Review         Review          `toml:"review"`
	Gates          Gates           `toml:"gates"`
}

// User is the user's file. Only it may define agents, prices and access, so
// that a cloned repository can neither redirect a key nor widen the boundary.
type User struct {
	Project

	Agents  map[string]Agent     `toml:"agents"`
	Prices  map[string]Price     `toml:"prices"`
	Sandbox Sandbox              `toml:"sandbox"`
	MCP     map[string]MCPServer `toml:"mcp"`
}

// Role is a [roles.NAME] table.
type Role struct {
	Agent         string   `toml:"agent"`
	Model         string   `toml:"model"`
	Effort        string   `toml:"effort"`
	StrongerModel string   `toml:"stronger_model"`
	Fallback      []string `toml:"fallback"`
}

// Limits is the [limits] table.
type Limits struct {
	Attempts     int      `toml:"attempts"`
	Timeout      Duration `toml:"timeout"`
	Idle         Duration `toml:"idle"`
	CheckTimeout Duration `toml:"check_timeout"`
	Turns        int      `toml:"turns"`
	Tokens       int64    `toml:"tokens"`
	CostUSD      float64  `toml:"cost_usd"`
}

// Duration is a length of time with its unit, such as "30m".
type Duration string

// DurationOf returns d as a file would hold it; zero is unset.
func DurationOf(d time.Duration) Duration {
	if d == 0 {
		return ""
	}
	return Duration(d.String())
}

// milliseconds is 0 for a duration that is unset or not valid.
func (d Duration) milliseconds() int64 {
	parsed, _ := time.ParseDuration(string(d))
	return parsed.Milliseconds()
}

// Review is the [review] table.
type Review struct {
	MinScore    int `toml:"min_score"`
	MinSecurity int `toml:"min_security"`
	MinAspect   int `toml:"min_aspect"`
}

// Gates is the [gates] table.
type Gates struct {
	ApproveBefore []string `toml:"approve_before"`
	LowConfidence string   `toml:"low_confidence"`
}

// Agent is an [agents.NAME] table.
type Agent struct {
	Kind string `toml:"kind"`
	// Command is the whole command line for the kinds command and acp, and the
	// program's path for the other CLIs.
	Command   []string `toml:"command"`
	Model     string   `toml:"model"`
	Effort    string   `toml:"effort"`
	BaseURL   string   `toml:"base_url"`
	APIKeyEnv string   `toml:"api_key_env"`
	// UnsetEnv names variables that the agent must not see, such as an API key
	// that would move a subscriber to metered billing.
	UnsetEnv []string `toml:"unset_env"`
}

// Price is a [prices.MODEL] table, in dollars per million tokens.
type Price struct {
	Input *float64 `toml:"input"`
	// Cached defaults to Input.
	Cached *float64 `toml:"cached"`
	Output *float64 `toml:"output"`
}

// Sandbox is the [sandbox] table.
type Sandbox struct {
	Writable []string `toml:"writable"`
	// RepositoryConfig lets a repository's own agent hooks and MCP servers run.
	RepositoryConfig bool `toml:"repository_config"`
}

// MCPServer is an [mcp.NAME] table.
type MCPServer struct {
	Command []string `toml:"command"`
	// Env names the variables that the server needs.
	Env []string `toml:"env"`
	// Roles are those that may use the server's tools; "run" is an in-place run.
	Roles []string `toml:"roles"`
}
