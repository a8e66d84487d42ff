//go:build integration

// Package realcli lets tests drive the pinned agent CLIs, which
// scripts/install-agents installs, against a scripted model. The CLIs get a
// made-up key, a temporary home and nothing of the caller's environment but the
// way to Go and git.
package realcli

import (
	"errors"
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

const geminiSettings = `{"security":{"auth":{"selectedType":"gemini-api-key"}},"model":{"name":"gemini-2.5-pro"},
"privacy":{"usageStatisticsEnabled":false},"telemetry":{"enabled":false},"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`

const opencodeConfig = `{"$schema":"https://opencode.ai/config.json","enabled_providers":["scripted"],"model":"scripted/m1","share":"disabled","autoupdate":false,
"provider":{"scripted":{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"%s/v1","apiKey":"{env:SCRIPTED_API_KEY}"},
"models":{"m1":{"limit":{"context":1000000,"output":8000}},"m2":{"limit":{"context":1000000,"output":8000},"variants":{"low":{"reasoningEffort":"low"}}}}}}}`

// Env returns a whole environment in which every pinned CLI talks to the model
// at modelURL. A CLI that is not installed fails the test.
func Env(tb testing.TB, modelURL string) []string {
	tb.Helper()
	home, tools := tb.TempDir(), tb.TempDir()
	bin := pinned(tb)
	for name, content := range map[string]string{
		".codex/config.toml":             fmt.Sprintf(codexConfig, modelURL),
		".gemini/settings.json":          geminiSettings,
		".config/opencode/opencode.json": fmt.Sprintf(opencodeConfig, modelURL),
	} {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			tb.Fatal(err)
		}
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

		"GEMINI_BIN=" + filepath.Join(bin, "gemini"),
		"GEMINI_API_KEY=" + Key,
		"GOOGLE_GEMINI_BASE_URL=" + modelURL,
		"METADATA_SERVER_DETECTION=none",

		"OPENCODE_BIN=" + filepath.Join(bin, "opencode"),
		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"npm_config_offline=true",

		"KIMI_BIN=" + filepath.Join(bin, "kimi"),
		"KIMI_MODEL_NAME=m1",
		"KIMI_MODEL_API_KEY=" + Key,
		"KIMI_MODEL_PROVIDER_TYPE=openai",
		"KIMI_MODEL_BASE_URL=" + modelURL + "/v1",
		"KIMI_DISABLE_TELEMETRY=1",
		"KIMI_CODE_NO_AUTO_UPDATE=1",
		"KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START=0",
	}
}

// pinned returns the directory of the installed CLIs.
func pinned(tb testing.TB) string {
	tb.Helper()
	_, source, _, _ := runtime.Caller(0)
	bin := filepath.Join(filepath.Dir(source), "..", "..", ".tools", "agents", "bin")
	for _, name := range []string{"node", "claude", "codex", "gemini", "opencode", "kimi"} {
		if _, err := exec.LookPath(filepath.Join(bin, name)); err != nil {
			tb.Fatalf("%v\nrun scripts/install-agents", err)
		}
	}
	return bin
}
