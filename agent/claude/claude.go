// Package claude drives Claude Code.
package claude

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/instructions"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/shape"
)

// maxInlineSchema keeps the command line within what Windows allows.
const maxInlineSchema = 16 << 10

// Adapter runs the claude program. The zero value is ready to use.
type Adapter struct {
	// Bin is the program. It defaults to CLAUDE_BIN, then to claude on PATH.
	Bin string
}

// Capabilities implements [agent.Adapter].
func (Adapter) Capabilities() agent.Capabilities {
	return agent.Capabilities{
		Resume: true, StructuredOutput: true, Usage: true, Cost: true, NativeCaps: true,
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
		Name: "claude", Variable: "CLAUDE_BIN",
		Install: "Install Claude Code (npm install -g @anthropic-ai/claude-code), or set CLAUDE_BIN to its path.",
	}.Find(a.Bin, env)
}

// Validate refuses an unknown effort, which Claude Code would ignore.
func (Adapter) Validate(req *agent.Request) error {
	efforts := []string{"low", "medium", "high", "xhigh", "max"}
	if req.Effort != "" && !slices.Contains(efforts, req.Effort) {
		return agent.Errorf(agent.Unsupported, "claude has no effort %q", req.Effort).WithHint("Use one of %s.", strings.Join(efforts, ", "))
	}
	return nil
}

// Invoke implements [agent.Adapter].
func (a Adapter) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	path, err := a.find(req.Env)
	if err != nil {
		return agent.Result{}, err
	}
	state, err := req.HomeDir("CLAUDE_CONFIG_DIR", ".claude")
	if err != nil {
		return agent.Result{}, err
	}
	repository, err := repositoryArgs(req, host)
	if err != nil {
		return agent.Result{}, err
	}
	prompt, schema := schemaArgs(req)
	process := agent.Process{
		// A resumed conversation forgets its restrictions, so all are passed every time.
		Args: slices.Concat(
			[]string{path, "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--include-partial-messages"},
			permissionArgs(req, host), repository, schema, optionArgs(req), mcpArgs(req.MCP)),
		// Background work would outlive the answer.
		Env:       []string{"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"},
		Stdin:     bytes.NewReader(userMessage(prompt)),
		StateDirs: stateDirs(req, state),
	}
	if req.Permission == agent.Full && os.Geteuid() == 0 {
		process.Env = append(process.Env, "IS_SANDBOX=1") // Or it refuses bypassPermissions to root.
	}
	return host.Stream(ctx, process, newParser(host))
}

// stateDirs leaves the user's settings, hooks and plugins out of reach if a
// variable holds the credential. A stored login is renewed in the directory
// itself, and would be lost if that failed.
func stateDirs(req *agent.Request, state string) []string {
	isSet := func(name string) bool { return proc.Getenv(req.Env, name) != "" }
	_, err := os.Stat(filepath.Join(state, ".credentials.json"))
	if err == nil || !slices.ContainsFunc([]string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}, isSet) {
		return []string{state}
	}
	var dirs []string
	for _, name := range []string{"projects", "sessions", "session-env", "shell-snapshots", "rm-guard", "tasks"} {
		dirs = append(dirs, filepath.Join(state, name))
	}
	return dirs
}

// userMessage marks the prompt as composed, which keeps @file and /command as text.
func userMessage(prompt string) []byte {
	line, _ := jsontext.AppendQuote([]byte(`{"type":"user","client_composed":true,"message":{"role":"user","content":`), prompt) // Invalid UTF-8 is replaced.
	return append(line, "}}\n"...)
}

func permissionArgs(req *agent.Request, host *agent.Host) []string {
	if req.Permission == agent.Full {
		return []string{"--permission-mode", "bypassPermissions"}
	}
	tools := []string{"Read", "Grep", "Glob"}
	for _, server := range req.MCP {
		tools = append(tools, "mcp__"+server.Name)
	}
	allowed := strings.Join(tools, ",")
	if req.Permission == agent.ReadOnly {
		// Only removing the tools holds against allow rules in the user's settings.
		args := []string{"--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob", "--allowedTools", allowed}
		if !req.Sandbox.RepositoryConfig {
			args = append(args, "--settings", `{"disableAllHooks":true}`)
		}
		return args
	}
	sandbox := `{"sandbox":{"enabled":true,"allowUnsandboxedCommands":false}}`
	if host.Confined() {
		sandbox = `{"sandbox":{"enabled":false}}` // It cannot start inside ours.
	}
	return []string{"--permission-mode", "acceptEdits", "--allowedTools", allowed + ",Bash", "--settings", sandbox}
}

// repositoryArgs keeps the workspace's hooks, apiKeyHelper and MCP servers from
// running. That drops its CLAUDE.md too, which is therefore passed by hand.
func repositoryArgs(req *agent.Request, host *agent.Host) ([]string, error) {
	if req.Sandbox.RepositoryConfig {
		return nil, nil
	}
	args := []string{"--setting-sources", "user", "--strict-mcp-config"}
	text := instructions.Read(req.Dir, "CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
	if text == "" {
		return args, nil
	}
	file, err := host.TempFile("*.md", []byte(text))
	return append(args, "--append-system-prompt-file", file), err
}

func schemaArgs(req *agent.Request) (prompt string, args []string) {
	if len(req.Schema) == 0 {
		return req.Prompt, nil
	}
	if schema, err := shape.Compile(req.Schema); err == nil {
		if portable := schema.Portable(); portable != nil && len(portable) <= maxInlineSchema {
			return req.Prompt, []string{"--json-schema", string(portable)}
		}
	}
	return req.SchemaPrompt(), nil
}

func optionArgs(req *agent.Request) []string {
	var args []string
	for _, option := range [][2]string{{"--model", req.Model}, {"--effort", req.Effort}, {"--resume", req.Session.ID}} {
		if option[1] != "" {
			args = append(args, option[:]...)
		}
	}
	for _, dir := range req.AddDirs {
		args = append(args, "--add-dir", dir)
	}
	if req.Limits.Turns > 0 {
		args = append(args, "--max-turns", strconv.Itoa(req.Limits.Turns))
	}
	if req.Limits.CostUSD > 0 {
		args = append(args, "--max-budget-usd", strconv.FormatFloat(req.Limits.CostUSD, 'f', -1, 64))
	}
	return args
}

func mcpArgs(servers []agent.MCPServer) []string {
	if len(servers) == 0 {
		return nil
	}
	type entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
	entries := map[string]entry{}
	for _, server := range servers {
		env := map[string]string{}
		for _, name := range server.Env {
			env[name] = "${" + name + "}" // Claude Code expands it, so no value is in an argument.
		}
		entries[server.Name] = entry{server.Command[0], server.Command[1:], env}
	}
	config, _ := json.Marshal(entries, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // Strings always marshal.
	return []string{"--mcp-config", `{"mcpServers":` + string(config) + `}`}
}
