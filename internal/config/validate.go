package config

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/record"
)

// Floors can only be raised from these.
const (
	lowestScore    = 70
	lowestSecurity = 75
	lowestAspect   = 60
)

const (
	maxAttempts  = 100
	durationForm = `a time with its unit, in quotes, such as "90s", "30m" or "2h"`
)

// MaxList is the most entries in any list of settings.
const MaxList = 1000

// RunRole stands for an in-place run wherever roles are listed.
const RunRole = "run"

func roleNames() []string { return []string{"architect", "developer", "reviewer", "planner"} }

// problem is one bad value.
type problem struct {
	key     string
	message string
	// onlyIfSet marks a zero value, which is wrong only when it is written out.
	onlyIfSet bool
}

type problems []problem

func (ps *problems) addf(key, format string, args ...any) {
	*ps = append(*ps, problem{key: key, message: fmt.Sprintf(format, args...)})
}

func (ps *problems) between(key string, value, low, high float64, wanted string) {
	if !(value >= low && value <= high) { // Written so that NaN fails.
		*ps = append(*ps, problem{key: key, message: "must be " + wanted, onlyIfSet: value == 0})
	}
}

func (ps *problems) oneOf(key, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		ps.addf(key, "is %q, which is not one of: %s", value, strings.Join(allowed, ", "))
	}
}

func (ps *problems) list(key string, entries []string) {
	if len(entries) > MaxList {
		ps.addf(key, "has %d entries; the limit is %d", len(entries), MaxList)
	}
}

func (ps *problems) commands(key string, lines []string) {
	ps.list(key, lines)
	for _, line := range lines {
		if _, err := check.Split(line); err != nil {
			ps.addf(key, "has a command that cannot be run: %v", err)
		}
	}
}

// Validate checks a layer that came from options rather than from a file.
func (p *Project) Validate() error {
	for _, problem := range p.problems() {
		if !problem.onlyIfSet {
			return agent.Errorf(record.InvalidInput, "%s %s", problem.key[strings.LastIndex(problem.key, ".")+1:], problem.message)
		}
	}
	return nil
}

func (p *Project) problems() problems {
	var ps problems
	ps.commands("checks", p.Checks)
	ps.commands("setup", p.Setup)
	ps.list("copy", p.Copy)
	for _, pattern := range p.Copy {
		if !filepath.IsLocal(pattern) {
			ps.addf("copy", "has %q, which is not a path inside the repository", pattern)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Roles)) {
		if !slices.Contains(roleNames(), name) {
			ps.addf("roles."+name, "is not a role; the roles are: %s", strings.Join(roleNames(), ", "))
		}
		ps.list("roles."+name+".fallback", p.Roles[name].Fallback)
	}

	const positive = "above 0; leave it out for no limit"
	ps.between("limits.attempts", float64(p.Limits.Attempts), 1, maxAttempts, fmt.Sprintf("from 1 to %d", maxAttempts))
	ps.between("limits.turns", float64(p.Limits.Turns), 1, math.MaxInt32, positive)
	ps.between("limits.tokens", float64(p.Limits.Tokens), 1, math.MaxInt64, positive)
	ps.between("limits.cost_usd", p.Limits.CostUSD, math.SmallestNonzeroFloat64, math.MaxFloat64, positive)
	for _, limit := range []struct {
		key   string
		value Duration
	}{{"timeout", p.Limits.Timeout}, {"idle", p.Limits.Idle}, {"check_timeout", p.Limits.CheckTimeout}} {
		if limit.value.milliseconds() <= 0 {
			ps = append(ps, problem{key: "limits." + limit.key, message: "must be above 0: " + durationForm, onlyIfSet: limit.value == ""})
		}
	}

	floor := func(key string, value, lowest int) {
		ps.between("review."+key, float64(value), float64(lowest), 100, fmt.Sprintf("from %d to 100: a floor can only be raised", lowest))
	}
	floor("min_score", p.Review.MinScore, lowestScore)
	floor("min_security", p.Review.MinSecurity, lowestSecurity)
	floor("min_aspect", p.Review.MinAspect, lowestAspect)

	for _, gate := range p.Gates.ApproveBefore {
		ps.oneOf("gates.approve_before", gate, "plan", "archive")
	}
	if p.Gates.LowConfidence != "" {
		ps.oneOf("gates.low_confidence", p.Gates.LowConfidence, "ask", "proceed")
	}
	return ps
}

func (u *User) problems() problems {
	ps := u.Project.problems()
	for _, name := range slices.Sorted(maps.Keys(u.Agents)) {
		ps.agent(name, u.Agents[name])
	}
	for _, model := range slices.Sorted(maps.Keys(u.Prices)) {
		price := u.Prices[model]
		negative := func(rate *float64) bool { return rate != nil && !(*rate >= 0 && *rate < math.Inf(1)) }
		if price.Input == nil || price.Output == nil || slices.ContainsFunc([]*float64{price.Input, price.Cached, price.Output}, negative) {
			ps.addf("prices."+model, "needs input and output, in dollars per million tokens, and no rate below 0")
		}
	}
	for _, path := range u.Sandbox.Writable {
		if !filepath.IsAbs(path) {
			ps.addf("sandbox.writable", "has %q, which is not an absolute path", path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(u.MCP)) {
		server := u.MCP[name]
		if len(server.Command) == 0 {
			ps.addf("mcp."+name+".command", "is missing")
		}
		if len(server.Roles) == 0 {
			ps.addf("mcp."+name+".roles", `is missing: say who may use the server, such as roles = ["developer"]`)
		}
		for _, role := range server.Roles {
			ps.oneOf("mcp."+name+".roles", role, append(roleNames(), RunRole)...)
		}
	}
	return ps
}

// KindOf returns a definition's kind: an agent that is named after one needs none.
func KindOf(name string, definition Agent) string {
	if definition.Kind == "" {
		return name
	}
	return definition.Kind
}

func (ps *problems) agent(name string, a Agent) {
	key := "agents." + name + "."
	kinds := []string{"claude", "codex", "gemini", "opencode", "kimi", "acp", "openai", "command"}
	kind := KindOf(name, a)
	if a.Kind == "" && !slices.Contains(kinds, kind) {
		ps.addf(key+"kind", "is missing; the kinds are: %s", strings.Join(kinds, ", "))
	}
	ps.oneOf(key+"kind", kind, kinds...)

	switch kind {
	case "openai":
		if base, err := url.Parse(a.BaseURL); err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
			ps.addf(key+"base_url", `must be the endpoint's address, such as "http://127.0.0.1:11434/v1"`)
		}
		if len(a.Command) > 0 {
			ps.addf(key+"command", "does not apply to the kind openai")
		}
		if strings.ContainsFunc(a.APIKeyEnv, notInVariableName) {
			ps.addf(key+"api_key_env", "must be the name of an environment variable, never the key itself")
		}
		return
	case "command", "acp":
		if len(a.Command) == 0 || a.Command[0] == "" {
			ps.addf(key+"command", `is missing: give the program and its arguments, such as ["/opt/agent.sh"]`)
		}
	default:
		if len(a.Command) > 1 {
			ps.addf(key+"command", "must hold only the program's path for the kind %s", kind)
		}
	}
	if a.BaseURL != "" {
		ps.addf(key+"base_url", "applies only to the kind openai")
	}
	if a.APIKeyEnv != "" {
		ps.addf(key+"api_key_env", "applies only to the kind openai")
	}
}

func notInVariableName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
}
