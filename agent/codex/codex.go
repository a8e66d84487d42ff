// Package codex drives the Codex CLI.
package codex

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/instructions"
	"github.com/millrun/millrun/internal/shape"
)

// Adapter runs the codex program. The zero value is ready to use.
type Adapter struct {
	// Bin is the program. It defaults to CODEX_BIN, then to codex on PATH.
	Bin string
}

// Capabilities implements [agent.Adapter].
func (Adapter) Capabilities() agent.Capabilities {
	return agent.Capabilities{
		Resume: true, StructuredOutput: true, Usage: true, NativeCaps: true,
		ReadOnly: true, Model: true, Effort: true, MCP: true,
	}
}

// Locate implements [agent.Adapter].
func (a Adapter) Locate(env []string) error {
	_, err := a.find(env)
	return err
}

func (a Adapter) find(env []string) (string, error) {
	return agent.Program{
		Name: "codex", Variable: "CODEX_BIN",
		Install: "Install Codex (npm install -g @openai/codex), or set CODEX_BIN to its path.",
	}.Find(a.Bin, env)
}

// Invoke implements [agent.Adapter].
func (a Adapter) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	path, err := a.find(req.Env)
	if err != nil {
		return agent.Result{}, err
	}
	state, err := req.HomeDir("CODEX_HOME", ".codex")
	if err != nil {
		return agent.Result{}, err
	}
	prompt, schema, err := schemaArgs(req, host)
	if err != nil {
		return agent.Result{}, err
	}
	// A resumed thread forgets its restrictions, so all are passed every time.
	args := slices.Concat(
		[]string{path, "exec", "--json", "--skip-git-repo-check"},
		config("approval_policy=never", "allow_login_shell=false"), // A login shell would reset PATH.
		sandboxArgs(req, host), trustArgs(req), optionArgs(req))
	if req.Session.ID != "" {
		args = append(args, "resume", req.Session.ID)
	} else if !req.Sandbox.RepositoryConfig {
		// Codex does not read an untrusted project's AGENTS.md.
		prompt = instructions.Read(req.Dir, "AGENTS.override.md", "AGENTS.md") + prompt
	}
	process := agent.Process{
		Args:      slices.Concat(args, schema, []string{"-"}),
		Stdin:     strings.NewReader(strings.ToValidUTF8(prompt, "\uFFFD")),
		StateDirs: []string{state},
	}
	return host.Stream(ctx, process, newParser(req, state, host))
}

func sandboxArgs(req *agent.Request, host *agent.Host) []string {
	// Inside our boundary Codex's own sandbox cannot start, and no tool would run.
	if req.Permission == agent.Full || host.Confined() {
		return []string{"-s", "danger-full-access"}
	}
	// An allow rule would run its command outside the sandbox.
	args := []string{"-s", string(req.Permission), "--ignore-rules"}
	if req.Permission == agent.WorkspaceWrite {
		args = append(args, config("sandbox_workspace_write.network_access=true")...) // Tests listen on localhost.
		for _, dir := range slices.Concat(req.AddDirs, req.Sandbox.Writable) {
			args = append(args, "--add-dir", dir)
		}
	}
	return args
}

// trustArgs decides for this run whether the workspace's own configuration
// applies, whatever the user has trusted before.
func trustArgs(req *agent.Request) []string {
	level, args := "untrusted", []string(nil)
	if req.Sandbox.RepositoryConfig {
		level, args = "trusted", []string{"--dangerously-bypass-hook-trust"}
	}
	dirs := instructions.Dirs(req.Dir)
	if resolved, err := filepath.EvalSymlinks(req.Dir); err == nil {
		dirs = append(dirs, instructions.Dirs(resolved)...)
	}
	slices.Sort(dirs)
	var projects []string
	for _, dir := range slices.Compact(dirs) {
		projects = append(projects, fmt.Sprintf("%s={trust_level=%q}", quote(dir), level))
	}
	return append(args, config("projects={"+strings.Join(projects, ",")+"}")...)
}

func optionArgs(req *agent.Request) []string {
	var args []string
	if req.Model != "" {
		args = append(args, "-m", req.Model)
	}
	if req.Effort != "" {
		args = append(args, config("model_reasoning_effort="+quote(req.Effort))...)
	}
	for _, server := range req.MCP {
		args = append(args, config(fmt.Sprintf(`mcp_servers.%s={command=%s,args=%s,env_vars=%s,default_tools_approval_mode="approve"}`,
			server.Name, quote(server.Command[0]), quoteAll(server.Command[1:]), quoteAll(server.Env)))...)
	}
	if limit := tokenBudget(req); limit > 0 {
		args = append(args, config("suppress_unstable_features_warning=true",
			fmt.Sprintf("features.rollout_budget={enabled=true,limit_tokens=%d,reminder_at_remaining_tokens=[]}", limit))...)
	}
	return args
}

// tokenBudget is the cap for Codex to enforce itself, which holds even through
// tool calls that it does not show. It counts only uncached input and output. A
// cost limit becomes the most such tokens that it could buy, so that Codex is
// never stopped short of it.
func tokenBudget(req *agent.Request) int64 {
	limit := req.Limits.Tokens
	if price := req.Price; req.Limits.CostUSD > 0 && price != nil && min(price.Input, price.Output) > 0 {
		affordable := int64(min(req.Limits.CostUSD/min(price.Input, price.Output)*1e6, 1e15)) + 1
		limit = min(cmp.Or(limit, affordable), affordable)
	}
	return limit
}

func schemaArgs(req *agent.Request, host *agent.Host) (prompt string, args []string, err error) {
	if len(req.Schema) == 0 {
		return req.Prompt, nil, nil
	}
	schema, err := shape.Compile(req.Schema)
	if err != nil {
		return "", nil, err
	}
	strict := schema.Strict()
	if strict == nil {
		return req.SchemaPrompt(), nil, nil
	}
	file, err := host.TempFile("*.json", strict)
	return req.Prompt, []string{"--output-schema", file}, err
}

func config(settings ...string) []string {
	var args []string
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return args
}

// quote returns a TOML string: JSON's escapes are all valid there.
func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
