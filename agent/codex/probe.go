package codex

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/inspect/settings"
)

// keyVariable is the only key that `codex exec` sends: it ignores OPENAI_API_KEY.
const keyVariable = "CODEX_API_KEY"

// account is what Codex's files say about who is paid.
type account struct {
	// dir is empty if the files cannot be found or understood.
	dir string

	Provider  string              `toml:"model_provider"`
	Providers map[string]provider `toml:"model_providers"`
	BaseURL   string              `toml:"openai_base_url"`
	Store     string              `toml:"cli_auth_credentials_store"`
}

type provider struct {
	BaseURL    string `toml:"base_url"`
	EnvKey     string `toml:"env_key"`
	NeedsLogin bool   `toml:"requires_openai_auth"`
}

func readAccount(req *agent.Request) *account {
	acc := new(account)
	if dir, err := req.HomeDir("CODEX_HOME", ".codex"); err == nil && settings.TOML(filepath.Join(dir, "config.toml"), acc) {
		acc.dir = dir
	}
	return acc
}

// custom returns the chosen provider, if it is not OpenAI's own.
func (acc *account) custom() (provider, bool) {
	return acc.Providers[acc.Provider], acc.Provider != "" && acc.Provider != "openai"
}

func (acc *account) billing(req *agent.Request) agent.Billing {
	if own, ok := acc.custom(); ok {
		return agent.Billing{Route: agent.RouteEndpoint, Endpoint: cmp.Or(agent.Origin(own.BaseURL), acc.Provider), Variable: own.EnvKey}
	}
	var saved struct {
		Mode   string    `json:"auth_mode"`
		Key    string    `json:"OPENAI_API_KEY"`
		Tokens *struct{} `json:"tokens"`
	}
	settings.JSON(filepath.Join(acc.dir, "auth.json"), &saved)
	var b agent.Billing
	switch {
	case saved.Key != "" && saved.Mode != "chatgpt":
		b.Route = agent.RouteAPIKey
	case saved.Tokens != nil:
		b.Route = agent.RouteSubscription
	}
	if keys := req.SetAmong(keyVariable); keys != nil {
		if b.Route == agent.RouteSubscription {
			b.Overriding = keys
		}
		b.Route, b.Variable = agent.RouteAPIKey, keyVariable
	}
	if acc.BaseURL != "" {
		b.Route, b.Endpoint = agent.RouteEndpoint, agent.Origin(acc.BaseURL)
	}
	return b
}

// Survey implements [agent.Prober].
func (a Adapter) Survey(req *agent.Request) agent.Survey {
	path, _ := a.find(req.Env)
	acc := readAccount(req)
	if acc.dir == "" {
		return agent.Survey{Path: path}
	}
	survey := agent.Survey{Path: path, Billing: acc.billing(req)}
	if cmp.Or(acc.Store, "file") == "file" { // A login in a keyring changes unseen.
		survey.Sources = []string{filepath.Join(acc.dir, "auth.json"), filepath.Join(acc.dir, "config.toml")}
	}
	return survey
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
	acc := readAccount(req)
	found.Login, err = acc.login(ctx, path, req, host)
	if _, custom := acc.custom(); custom {
		return found, err // Codex would list OpenAI's models, not the provider's.
	}
	var modelsErr error
	found.Models, modelsErr = models(ctx, path, host)
	return found, cmp.Or(err, modelsErr)
}

// login asks Codex last, since it says "Not logged in" despite a working key
// variable or provider.
func (acc *account) login(ctx context.Context, path string, req *agent.Request, host *agent.Host) (agent.Login, error) {
	own, custom := acc.custom()
	switch {
	case custom && own.EnvKey != "" && req.SetAmong(own.EnvKey) == nil:
		return agent.LoggedOut, agent.Errorf(agent.AuthMissing, "Codex's provider %s has no key", acc.Provider).WithHint("Set %s.", own.EnvKey)
	case custom && own.EnvKey != "":
		return agent.LoggedIn, nil
	case custom && !own.NeedsLogin:
		return agent.LoginUnknown, nil
	case req.SetAmong(keyVariable) != nil:
		return agent.LoggedIn, nil
	}
	response, err := host.Ask(ctx, agent.Process{Args: []string{path, "login", "status"}})
	switch {
	case err != nil:
		return agent.LoginUnknown, err
	case response.OK():
		return agent.LoggedIn, nil
	case strings.Contains(response.Stderr, "Not logged in"):
		return agent.LoggedOut, agent.Errorf(agent.AuthMissing, "Codex is not logged in").
			WithHint("Run `codex login`, or set %s; Codex does not use OPENAI_API_KEY here.", keyVariable)
	}
	return agent.LoginUnknown, response.Err()
}

func models(ctx context.Context, path string, host *agent.Host) ([]string, error) {
	var catalogue struct {
		Models []struct {
			Slug       string `json:"slug"`
			Visibility string `json:"visibility"`
		} `json:"models"`
	}
	response, err := host.Ask(ctx, agent.Process{Args: []string{path, "debug", "models"}})
	if err == nil {
		err = response.Decode(&catalogue)
	}
	var names []string
	for _, model := range catalogue.Models {
		if model.Visibility != "hide" {
			names = append(names, model.Slug)
		}
	}
	return names, err
}
