package opencode

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/instructions"
)

const maxConfig = 1 << 20

// refusePlugins keeps a repository's plugins from running, which no setting
// does: OpenCode imports them even with project configuration turned off.
func refusePlugins(dir string) error {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for _, at := range instructions.Dirs(dir) {
		if path := findPlugin(at); path != "" {
			return agent.Errorf(agent.Unsupported, "opencode cannot be kept from running the plugins in %s", path).
				WithHint("If you trust this repository, set sandbox.repository_config; otherwise choose another agent.")
		}
	}
	return nil
}

func findPlugin(dir string) string {
	for _, name := range []string{".opencode/plugin", ".opencode/plugins"} {
		entries, _ := os.ReadDir(filepath.Join(dir, name)) // There is usually none.
		for _, entry := range entries {
			if kind := filepath.Ext(entry.Name()); kind == ".js" || kind == ".ts" {
				return filepath.Join(dir, name)
			}
		}
	}
	for _, name := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
		if path := filepath.Join(dir, name); mayNamePlugins(path) {
			return path
		}
	}
	return ""
}

// mayNamePlugins errs towards yes for a file that is not plain JSON.
func mayNamePlugins(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if !info.Mode().IsRegular() || info.Size() > maxConfig {
		return true
	}
	content, _ := os.ReadFile(path) // What we cannot read, nor can OpenCode.
	var config struct {
		Plugin  []jsontext.Value `json:"plugin"`
		Plugins []jsontext.Value `json:"plugins"`
	}
	if json.Unmarshal(content, &config) != nil {
		return bytes.Contains(content, []byte(`"plugin`)) || bytes.Contains(content, []byte(`\u00`))
	}
	return len(config.Plugin)+len(config.Plugins) > 0
}
