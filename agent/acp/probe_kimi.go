package acp

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/inspect/settings"
)

const kimiKey = "KIMI_MODEL_API_KEY"

// Survey implements [agent.Prober].
func (k Kimi) Survey(req *agent.Request) agent.Survey {
	path, _ := k.find(req.Env)
	survey, _ := kimiAccount(req)
	survey.Path = path
	return survey
}

// kimiAccount describes the provider of the chosen model.
func kimiAccount(req *agent.Request) (survey agent.Survey, _ agent.Login) {
	dir, err := req.HomeDir("KIMI_CODE_HOME", ".kimi-code")
	if err != nil {
		return survey, agent.LoginUnknown
	}
	tokens, _ := filepath.Glob(filepath.Join(dir, "credentials", "kimi-code*.json"))
	survey.Sources = append([]string{filepath.Join(dir, "config.toml")}, tokens...)
	var user struct {
		Default string `toml:"default_model"`
		Models  map[string]struct {
			Provider string `toml:"provider"`
		} `toml:"models"`
		Providers map[string]struct {
			BaseURL string    `toml:"base_url"`
			Key     string    `toml:"api_key"`
			OAuth   *struct{} `toml:"oauth"`
		} `toml:"providers"`
	}
	if !settings.TOML(survey.Sources[0], &user) {
		return survey, agent.LoginUnknown
	}
	provider := user.Providers[user.Models[cmp.Or(req.Model, user.Default)].Provider]
	billing, login := &survey.Billing, agent.LoginUnknown
	_, chosen := user.Models[req.Model]
	switch {
	case !chosen && len(req.SetAmong(kimiKey, "KIMI_MODEL_NAME")) == 2:
		*billing, login = agent.Billing{Route: agent.RouteAPIKey, Variable: kimiKey}, agent.LoggedIn
		if provider.OAuth != nil && tokens != nil {
			billing.Overriding = []string{kimiKey, "KIMI_MODEL_NAME"}
		}
		provider.BaseURL = req.Getenv("KIMI_MODEL_BASE_URL")
	case provider.OAuth != nil:
		if billing.Route = agent.RouteSubscription; tokens != nil {
			login = agent.LoggedIn
		}
		return survey, login
	case provider.Key != "":
		billing.Route, login = agent.RouteAPIKey, agent.LoggedIn
	}
	if origin := agent.Origin(provider.BaseURL); origin != "" && !strings.HasPrefix(origin, "https://api.moonshot.") {
		billing.Route, billing.Endpoint = agent.RouteEndpoint, origin
	}
	return survey, login
}

// Probe implements [agent.Prober].
func (k Kimi) Probe(ctx context.Context, req *agent.Request, host *agent.Host) (found agent.Findings, err error) {
	path, err := k.find(req.Env)
	if err != nil {
		return found, err
	}
	if found.Version, err = host.Version(ctx, agent.Process{Args: []string{path, "--version"}}); err != nil {
		return found, err
	}
	major, _, _ := strings.Cut(found.Version, ".")
	if version, _ := strconv.Atoi(major); version < 2 {
		return found, agent.Errorf(agent.Unavailable, "this kimi is version %s, not Kimi Code 2 or newer", found.Version).WithHint(installKimi)
	}
	response, err := host.Ask(ctx, agent.Process{Args: []string{path, "provider", "list", "--json"}})
	if err != nil {
		return found, err
	}
	// The list holds keys in clear, so only the models' names are read.
	var list struct {
		Models map[string]struct {
			Name string `json:"model"`
		} `json:"models"`
	}
	if failure := agent.AsError(response.Decode(&list), agent.ExecutionFailed); failure != nil {
		failure.Message = "`kimi provider list --json` gave no list, and ended with " + response.String() // Its complaint may quote a key.
		return found, failure
	}
	if len(list.Models) == 0 {
		found.Login = agent.LoggedOut
		return found, agent.Errorf(agent.AuthMissing, "Kimi Code has no model configured").WithHint("Run `kimi login`, or set KIMI_MODEL_NAME and %s.", kimiKey)
	}
	for _, alias := range slices.Sorted(maps.Keys(list.Models)) {
		if alias == "__kimi_env_model__" {
			alias = list.Models[alias].Name
		}
		found.Models = append(found.Models, alias)
	}
	_, found.Login = kimiAccount(req)
	return found, nil
}
