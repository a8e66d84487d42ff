package opencode

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/inspect/settings"
)

// Survey implements [agent.Prober].
func (a Adapter) Survey(req *agent.Request) agent.Survey {
	path, _ := a.find(req.Env)
	survey, _ := account(req)
	survey.Path = path
	return survey
}

// userConfig is the part of OpenCode's settings that says who is paid.
type userConfig struct {
	Model     string `json:"model"`
	Providers map[string]struct {
		Options struct {
			BaseURL string `json:"baseURL"`
			Key     string `json:"apiKey"`
		} `json:"options"`
	} `json:"provider"`
}

// account describes the provider of the chosen model; without one, OpenCode
// chooses as it starts. It is never logged out, since some models need no login.
// Nor is it asked: it counts "0 credentials" beside a key that works.
func account(req *agent.Request) (survey agent.Survey, _ agent.Login) {
	configHome, configErr := req.HomeDir("XDG_CONFIG_HOME", ".config")
	dataHome, dataErr := req.HomeDir("XDG_DATA_HOME", ".local/share")
	if configErr != nil || dataErr != nil {
		return survey, agent.LoginUnknown
	}
	authFile := filepath.Join(dataHome, "opencode", "auth.json")
	survey.Sources = []string{authFile}
	for _, name := range []string{"config.json", "opencode.json", "opencode.jsonc"} {
		survey.Sources = append(survey.Sources, filepath.Join(configHome, "opencode", name))
	}
	survey.Sources = append(survey.Sources, req.Getenv("OPENCODE_CONFIG"))

	var user userConfig
	understood := true
	for _, path := range survey.Sources[1:] {
		understood = settings.JSON(path, &user) && understood
	}
	if json.Unmarshal([]byte(cmp.Or(req.Getenv(configVariable), "{}")), &user) != nil || !understood {
		return survey, agent.LoginUnknown
	}
	var saved map[string]struct {
		Type string `json:"type"`
	}
	settings.JSON(authFile, &saved)

	provider, _, _ := strings.Cut(cmp.Or(req.Model, user.Model), "/")
	options, login := user.Providers[provider].Options, agent.LoggedIn
	variable, named := strings.CutPrefix(strings.TrimSuffix(options.Key, "}"), "{env:")
	if !named {
		variable = strings.ToUpper(provider) + "_API_KEY"
	}
	inEnv := req.SetAmong(variable) != nil
	switch kind := saved[provider].Type; {
	case kind == "oauth" && (inEnv || options.Key != ""): // Which wins is up to the provider's plugin.
	case kind == "oauth":
		survey.Billing.Route = agent.RouteSubscription
	case options.Key != "" && !named, options.Key == "" && kind == "api":
		survey.Billing.Route = agent.RouteAPIKey
	case inEnv:
		survey.Billing = agent.Billing{Route: agent.RouteAPIKey, Variable: variable}
	case provider != "" || len(saved) == 0:
		login = agent.LoginUnknown
	}
	if options.BaseURL != "" {
		survey.Billing.Route, survey.Billing.Endpoint = agent.RouteEndpoint, cmp.Or(agent.Origin(options.BaseURL), provider)
	}
	return survey, login
}

// Probe implements [agent.Prober].
func (a Adapter) Probe(ctx context.Context, req *agent.Request, host *agent.Host) (found agent.Findings, err error) {
	path, err := a.find(req.Env)
	if err != nil {
		return found, err
	}
	if found.Version, err = host.Version(ctx, agent.Process{Args: []string{path, "--version"}}); err != nil {
		return found, err
	}
	_, found.Login = account(req)
	response, err := host.Ask(ctx, agent.Process{Args: []string{path, "models"}, Env: []string{"OPENCODE_DISABLE_PROJECT_CONFIG=1"}})
	if err != nil {
		return found, err
	}
	for line := range strings.Lines(string(response.Stdout)) {
		if words := strings.Fields(line); len(words) == 1 && strings.Contains(line, "/") {
			found.Models = append(found.Models, words[0])
		}
	}
	return found, response.Err()
}
