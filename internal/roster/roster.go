// Package roster turns the name of an agent into an adapter and a request. It
// holds what a run never freezes: definitions, credentials, prices and access.
package roster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/acp"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/agent/command"
	"github.com/millrun/millrun/agent/gemini"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/agent/opencode"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// builtIn lists the agents that need no definition, in order of preference.
func builtIn() []string { return []string{"claude", "codex", "gemini", "opencode", "kimi"} }

// Roster is the agents that one process can use.
type Roster struct {
	User *config.User
	// Registered adapters come from the program, and hide others of their name.
	Registered map[string]agent.Adapter
	Env        []string
}

// Names lists every agent, whether or not it is installed.
func (r *Roster) Names() []string {
	others := slices.AppendSeq(slices.Collect(maps.Keys(r.Registered)), maps.Keys(r.User.Agents))
	slices.Sort(others)
	others = slices.DeleteFunc(slices.Compact(others), func(name string) bool { return slices.Contains(builtIn(), name) })
	return append(builtIn(), others...)
}

// Adapter returns an agent by name.
func (r *Roster) Adapter(name string) (agent.Adapter, error) {
	if adapter, ok := r.Registered[name]; ok {
		return adapter, nil
	}
	if !slices.Contains(r.Names(), name) {
		return nil, agent.Errorf(agent.Unavailable, "there is no agent called %q; the agents are: %s", name, strings.Join(r.Names(), ", ")).
			WithHint("to add it, put an [agents.%s] table in %s", name, config.UserFile(r.Env))
	}
	definition := r.User.Agents[name]
	bin := strings.Join(definition.Command, "")
	switch config.KindOf(name, definition) {
	case "claude":
		return claude.Adapter{Bin: bin}, nil
	case "codex":
		return codex.Adapter{Bin: bin}, nil
	case "gemini":
		return gemini.Adapter{Bin: bin}, nil
	case "opencode":
		return opencode.Adapter{Bin: bin}, nil
	case "kimi":
		return acp.Kimi{Bin: bin}, nil
	case "acp":
		return acp.Adapter{Command: definition.Command}, nil
	case "openai":
		return openai.Adapter{BaseURL: definition.BaseURL, Model: definition.Model, APIKeyEnv: definition.APIKeyEnv}, nil
	}
	return command.Adapter{Command: definition.Command}, nil
}

// Default chooses an agent where none is named: the first that is installed of
// those built in, or else the only other one.
func (r *Roster) Default() (string, error) {
	for _, name := range builtIn() {
		if adapter, err := r.Adapter(name); err == nil && adapter.Locate(r.Env) == nil {
			return name, nil
		}
	}
	switch others := r.Names()[len(builtIn()):]; len(others) {
	case 0:
		return "", agent.Errorf(agent.Unavailable, "no coding agent is installed (looked for %s)", strings.Join(builtIn(), ", ")).
			WithHint("install one, or define an endpoint in %s; to see millrun work without one: millrun demo", config.UserFile(r.Env))
	case 1:
		return others[0], nil
	default:
		return "", agent.Errorf(record.InvalidInput, "no agent was chosen").WithHint("pass --agent with one of: %s", strings.Join(others, ", "))
	}
}

// Request returns a cast's adapter, and a request filled in with all that does
// not depend on the work. role selects the MCP servers.
func (r *Roster) Request(role string, cast record.Role) (agent.Adapter, *agent.Request, error) {
	adapter, err := r.Adapter(cast.Agent)
	if err != nil {
		return nil, nil, err
	}
	definition := r.User.Agents[cast.Agent]
	request := &agent.Request{
		Model:   cmp.Or(cast.Model, definition.Model),
		Effort:  cmp.Or(cast.Effort, definition.Effort),
		Env:     r.envOf(cast.Agent),
		Sandbox: agent.Sandbox{Writable: r.User.Sandbox.Writable, RepositoryConfig: r.User.Sandbox.RepositoryConfig},
	}
	for _, name := range definition.UnsetEnv {
		request.Withheld = append(request.Withheld, name+"="+proc.Getenv(r.Env, name))
	}
	// An agent's default model has no name here, so its price goes by the agent's.
	if price, ok := r.User.Prices[cmp.Or(request.Model, cast.Agent)]; ok {
		request.Price = &agent.Price{Input: *price.Input, Cached: *cmp.Or(price.Cached, price.Input), Output: *price.Output}
	}
	for _, name := range slices.Sorted(maps.Keys(r.User.MCP)) {
		if server := r.User.MCP[name]; slices.Contains(server.Roles, role) {
			request.MCP = append(request.MCP, agent.MCPServer{Name: name, Command: server.Command, Env: server.Env})
		}
	}
	return adapter, request, nil
}

// envOf returns a fresh copy of the environment that an agent gets.
func (r *Roster) envOf(name string) []string {
	return slices.DeleteFunc(slices.Clone(r.Env), func(entry string) bool {
		variable, _, _ := strings.Cut(entry, "=")
		return slices.Contains(r.User.Agents[name].UnsetEnv, variable)
	})
}
