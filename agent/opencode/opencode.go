// Package opencode drives OpenCode.
package opencode

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/agent"
)

// Adapter runs the opencode program. The zero value is ready to use.
type Adapter struct {
	// Bin is the program. It defaults to OPENCODE_BIN, then to opencode or
	// opencode-cli on PATH.
	Bin string
}

// Capabilities implements [agent.Adapter]. OpenCode's cost is passed on where
// it knows the model's price, but that cannot be promised before launch.
func (Adapter) Capabilities() agent.Capabilities {
	return agent.Capabilities{Resume: true, Usage: true, ReadOnly: true, Model: true, Effort: true, MCP: true}
}

// Locate implements [agent.Adapter].
func (a Adapter) Locate(env []string) error {
	_, err := a.find(env)
	return err
}

func (a Adapter) find(env []string) (string, error) {
	return agent.Program{
		Name: "opencode", Alias: "opencode-cli", Variable: "OPENCODE_BIN",
		Install: "Install OpenCode (npm install -g opencode-ai), or set OPENCODE_BIN to its path.",
	}.Find(a.Bin, env)
}

// Validate refuses a model without its provider, for which OpenCode names no cause.
func (Adapter) Validate(req *agent.Request) error {
	if req.Model != "" && !strings.Contains(req.Model, "/") {
		return agent.Errorf(agent.Unsupported, "opencode needs a model as provider/model, not %q", req.Model).WithHint("`opencode models` lists them.")
	}
	return nil
}

// Invoke implements [agent.Adapter].
func (a Adapter) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	path, err := a.find(req.Env)
	if err != nil {
		return agent.Result{}, err
	}
	state, err := stateDirs(req)
	if err != nil {
		return agent.Result{}, err
	}
	// Settings for an agent of the same name would be merged with ours.
	name := "millrun-" + strings.ToLower(rand.Text()[:8])
	config, err := configuration(name, req, host)
	if err != nil {
		return agent.Result{}, err
	}
	process := agent.Process{
		// A title saves a request that would not be reported. Only the log shows retries.
		Args:      []string{path, "run", "--format", "json", "--thinking", "--print-logs", "--log-level", "INFO", "--title", "millrun", "--dir", req.Dir, "--agent", name},
		Env:       []string{configVariable + "=" + config},
		Stdin:     strings.NewReader(req.Prompt),
		StateDirs: state,
	}
	for _, option := range [][2]string{{"--model", req.Model}, {"--variant", req.Effort}, {"--session", req.Session.ID}} {
		if option[1] != "" {
			process.Args = append(process.Args, option[:]...)
		}
	}
	if !req.Sandbox.RepositoryConfig {
		if err := refusePlugins(req.Dir); err != nil {
			return agent.Result{}, err
		}
		process.Env = append(process.Env, "OPENCODE_DISABLE_PROJECT_CONFIG=1")
	}
	host.Turn()
	return host.Stream(ctx, process, newParser(req, host))
}

// stateDirs returns where OpenCode has to write. Its configuration directory,
// which holds plugins, only has to exist.
func stateDirs(req *agent.Request) ([]string, error) {
	var dirs []string
	for _, base := range [][2]string{{"XDG_CONFIG_HOME", ".config"}, {"XDG_DATA_HOME", ".local/share"}, {"XDG_STATE_HOME", ".local/state"}, {"XDG_CACHE_HOME", ".cache"}} {
		dir, err := req.HomeDir(base[0], base[1])
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, filepath.Join(dir, "opencode"))
	}
	return dirs[1:], os.MkdirAll(dirs[0], 0o700)
}
