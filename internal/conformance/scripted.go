package conformance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/millrun/millrun/millruntest"
)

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

// PointAt writes settings into an empty home, and returns the variables with
// which every built-in CLI talks to the model at modelURL and to nothing else.
func PointAt(modelURL, home string) ([]string, error) {
	for name, content := range map[string]string{
		".codex/config.toml":             fmt.Sprintf(codexConfig, modelURL),
		".gemini/settings.json":          geminiSettings,
		".config/opencode/opencode.json": fmt.Sprintf(opencodeConfig, modelURL),
	} {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			return nil, err
		}
	}
	return []string{
		millruntest.KeyVariable + "=" + millruntest.Key,
		// The model forwards nothing, so this stops a CLI that ignores its address.
		"HTTPS_PROXY=" + modelURL,
		"NO_PROXY=127.0.0.1",

		"ANTHROPIC_BASE_URL=" + modelURL,
		"ANTHROPIC_API_KEY=" + millruntest.Key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_MAX_RETRIES=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_AUTOUPDATER=1",

		"GEMINI_API_KEY=" + millruntest.Key,
		"GOOGLE_GEMINI_BASE_URL=" + modelURL,
		"METADATA_SERVER_DETECTION=none",

		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"npm_config_offline=true",

		"KIMI_MODEL_NAME=m1",
		"KIMI_MODEL_API_KEY=" + millruntest.Key,
		"KIMI_MODEL_PROVIDER_TYPE=openai",
		"KIMI_MODEL_BASE_URL=" + modelURL + "/v1",
		"KIMI_DISABLE_TELEMETRY=1",
		"KIMI_CODE_NO_AUTO_UPDATE=1",
		"KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START=0",
	}, nil
}
