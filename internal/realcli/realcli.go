//go:build integration

// Package realcli lets tests drive the pinned agent CLIs, which
// scripts/install-agents installs, against a scripted model. The CLIs get a
// made-up key, a temporary home and nothing of the caller's environment but the
// way to Go and git.
package realcli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Key is the made-up API key that every CLI is given.
const Key = "made-up-key-for-the-scripted-model"

const codexConfig = `check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "SCRIPTED_API_KEY"
request_max_retries = 1
stream_max_retries = 1
`

// Env returns a whole environment in which every pinned CLI talks to the model
// at modelURL. A CLI that is not installed fails the test.
func Env(tb testing.TB, modelURL string) []string {
	tb.Helper()
	home, tools := tb.TempDir(), tb.TempDir()
	bin := pinned(tb)
	codexHome := filepath.Join(home, ".codex")
	if err := os.Mkdir(codexHome, 0o700); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(codexHome, "config.toml"), fmt.Appendf(nil, codexConfig, modelURL), 0o600); err != nil {
		tb.Fatal(err)
	}
	// Links, since the directories that hold these may hold other agents too.
	for _, name := range []string{"go", "git"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(tools, name))
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	return []string{
		"HOME=" + home,
		"PATH=" + strings.Join([]string{bin, tools, "/usr/bin", "/bin"}, string(os.PathListSeparator)),
		"TMPDIR=" + tb.TempDir(),
		"CLAUDE_BIN=" + filepath.Join(bin, "claude"),
		"CODEX_BIN=" + filepath.Join(bin, "codex"),
		"ANTHROPIC_BASE_URL=" + modelURL,
		"ANTHROPIC_API_KEY=" + Key,
		"SCRIPTED_API_KEY=" + Key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_MAX_RETRIES=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_AUTOUPDATER=1",
	}
}

// pinned returns the directory of the installed CLIs.
func pinned(tb testing.TB) string {
	tb.Helper()
	_, source, _, _ := runtime.Caller(0)
	bin := filepath.Join(filepath.Dir(source), "..", "..", ".tools", "agents", "bin")
	for _, name := range []string{"node", "claude", "codex"} {
		if _, err := exec.LookPath(filepath.Join(bin, name)); err != nil {
			tb.Fatalf("%v\nrun scripts/install-agents", err)
		}
	}
	return bin
}
