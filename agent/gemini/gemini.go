// Package gemini drives Gemini CLI.
package gemini

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
)

// maxPrompt is where Gemini CLI silently cuts its standard input.
const maxPrompt = 8 << 20

// readOnlyPolicy holds where no approval mode does: a model can leave plan mode unasked.
const readOnlyPolicy = `[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
`

// Adapter runs the gemini program. The zero value is ready to use.
type Adapter struct {
	// Bin is the program. It defaults to GEMINI_BIN, then to gemini on PATH.
	Bin string
}

// Capabilities implements [agent.Adapter]. Gemini CLI takes an effort and MCP
// servers only from the user's, the repository's or root's settings files.
func (Adapter) Capabilities() agent.Capabilities {
	return agent.Capabilities{Resume: true, Usage: true, ReadOnly: true, Model: true}
}

// Locate implements [agent.Adapter].
func (a Adapter) Locate(env []string) error {
	_, err := a.find(env)
	return err
}

func (a Adapter) find(env []string) (string, error) {
	return agent.Program{
		Name: "gemini", Variable: "GEMINI_BIN",
		Install: "Install Gemini CLI (npm install -g @google/gemini-cli), or set GEMINI_BIN to its path.",
	}.Find(a.Bin, env)
}

// Validate refuses a directory that Gemini CLI would take for two.
func (Adapter) Validate(req *agent.Request) error {
	for _, dir := range req.AddDirs {
		if strings.Contains(dir, ",") {
			return agent.Errorf(agent.Unsupported, "gemini cannot be given the directory %q, which has a comma", dir).WithHint("Rename it, or choose another agent.")
		}
	}
	return nil
}

// Invoke implements [agent.Adapter].
func (a Adapter) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	path, err := a.find(req.Env)
	if err != nil {
		return agent.Result{}, err
	}
	home, err := req.HomeDir("GEMINI_CLI_HOME", "")
	if err != nil {
		return agent.Result{}, err
	}
	prompt := literal(req)
	if len(prompt) > maxPrompt {
		return agent.Result{}, agent.Explain(agent.ContextOverflow, "the prompt is longer than the 8 MiB that gemini reads")
	}
	permission, err := permissionArgs(req, host)
	if err != nil {
		return agent.Result{}, err
	}
	state := filepath.Join(home, ".gemini")
	process := agent.Process{
		Args: slices.Concat([]string{path, "--output-format", "stream-json", "--skip-trust"}, permission, optionArgs(req)),
		// A relaunch doubles the memory, and its second process trusts the workspace.
		Env:       []string{"GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_CLI_TRUST_WORKSPACE=true", blockingOutput(req)},
		Stdin:     strings.NewReader(prompt),
		StateDirs: []string{state},
	}
	if !req.Sandbox.RepositoryConfig {
		// Settings are read before --skip-trust applies, so this leaves the
		// workspace's out even if the user has trusted it. No server has this name.
		process.Env = slices.Concat(shadowDotenv(req), process.Env, []string{"GEMINI_CLI_TRUST_WORKSPACE=false"})
		process.Args = append(process.Args, "--allowed-mcp-server-names", "millrun:none")
	}
	if host.Confined() {
		process.Env = append(process.Env, "GEMINI_SANDBOX=false") // A container would be outside our boundary.
	}
	return host.Stream(ctx, process, newParser(req, state, host))
}

// blockingOutput has Node wait for a full pipe. Otherwise Gemini CLI exits with
// the end of its stream unwritten, after a long prompt or with a slow consumer.
// The script puts the variable back, so that tools do not inherit it.
func blockingOutput(req *agent.Request) string {
	const script = `process.stdout._handle?.setBlocking?.(true);process.env.NODE_OPTIONS=process.env.NODE_OPTIONS.replace(/^\S+ ?/,"")`
	return "NODE_OPTIONS=--import=data:text/javascript," + url.PathEscape(script) + " " + proc.Getenv(req.Env, "NODE_OPTIONS")
}

// literal keeps Gemini CLI from inlining whatever file an @word resembles. It
// honours a backslash but leaves it in, so the model is told.
func literal(req *agent.Request) string {
	if !strings.Contains(req.Prompt, "@") {
		return req.PlainPrompt()
	}
	return "For transport, one backslash was put before every at sign in this message. It is not part of the text: leave it out of all that you write.\n\n" +
		strings.ReplaceAll(req.Prompt, "@", `\@`)
}

func permissionArgs(req *agent.Request, host *agent.Host) ([]string, error) {
	if req.Permission != agent.ReadOnly {
		return []string{"--approval-mode", "yolo"}, nil
	}
	policy, err := host.TempFile("*.toml", []byte(readOnlyPolicy))
	if strings.Contains(policy, ",") { // It would be split, and then silently not found.
		return nil, agent.Errorf(agent.Unavailable, "gemini cannot read its policy from %s", policy).WithHint("Use a temporary directory without a comma.")
	}
	return []string{"--approval-mode", "default", "--admin-policy", policy}, err
}

func optionArgs(req *agent.Request) []string {
	var args []string
	if req.Model != "" {
		args = append(args, "--model", req.Model)
	}
	if req.Session.ID != "" {
		args = append(args, "--resume", req.Session.ID)
	}
	for _, dir := range req.AddDirs {
		args = append(args, "--include-directories", dir)
	}
	return args
}
