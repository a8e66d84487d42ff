package claude

import (
	"bytes"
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
	dir, err := req.HomeDir("CLAUDE_CONFIG_DIR", ".claude")
	if err != nil {
		return agent.Survey{Path: path}
	}
	survey := agent.Survey{Path: path, Sources: []string{filepath.Join(dir, ".credentials.json"), filepath.Join(dir, "settings.json")}}
	var user userSettings
	if settings.JSON(filepath.Join(dir, "settings.json"), &user) {
		survey.Billing = billing(req, &user, storedRoute(req, dir))
	}
	return survey
}

type userSettings struct {
	APIKeyHelper string `json:"apiKeyHelper"`
	// Env beats the process's environment.
	Env map[string]any `json:"env"`
}

// storedRoute is the route of the login that Claude Code has saved.
func storedRoute(req *agent.Request, dir string) agent.Route {
	var saved struct {
		Tokens  *struct{} `json:"claudeAiOauth"`
		Account *struct{} `json:"oauthAccount"`
		Key     string    `json:"primaryApiKey"`
	}
	if settings.JSON(filepath.Join(dir, ".credentials.json"), &saved); saved.Tokens != nil {
		return agent.RouteSubscription
	}
	// Where the tokens are in a keychain, only the account is in a file.
	home, _ := req.HomeDir("CLAUDE_CONFIG_DIR", "")
	settings.JSON(filepath.Join(home, ".claude.json"), &saved)
	switch {
	case saved.Key != "":
		return agent.RouteAPIKey
	case saved.Account != nil:
		return agent.RouteSubscription
	}
	return ""
}

func billing(req *agent.Request, user *userSettings, stored agent.Route) agent.Billing {
	value := func(name string) string {
		own, _ := user.Env[name].(string)
		return cmp.Or(own, req.Getenv(name))
	}
	for _, platform := range []string{"BEDROCK", "VERTEX", "FOUNDRY"} {
		if on := value("CLAUDE_CODE_USE_" + platform); on == "1" || strings.EqualFold(on, "true") {
			return agent.Billing{Route: agent.RouteEndpoint, Endpoint: strings.ToLower(platform)}
		}
	}
	b := agent.Billing{Route: stored}
	if value("CLAUDE_CODE_OAUTH_TOKEN") != "" {
		b = agent.Billing{Route: agent.RouteSubscription, Variable: "CLAUDE_CODE_OAUTH_TOKEN"}
	}
	if user.APIKeyHelper != "" || user.Env["ANTHROPIC_AUTH_TOKEN"] != nil || user.Env["ANTHROPIC_API_KEY"] != nil {
		b = agent.Billing{Route: agent.RouteAPIKey}
	}
	// Without a terminal, Claude Code takes a key without asking.
	if keys := req.SetAmong("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"); keys != nil {
		if b.Route == agent.RouteSubscription {
			b.Overriding = keys
		}
		b.Route, b.Variable = agent.RouteAPIKey, keys[0]
	}
	if address := value("ANTHROPIC_BASE_URL"); address != "" && agent.Origin(address) != "https://api.anthropic.com" {
		b.Route, b.Endpoint = agent.RouteEndpoint, agent.Origin(address)
	}
	return b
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
	var loginErr error
	found.Login, loginErr = login(ctx, path, host)
	found.Models, err = models(ctx, path, host)
	return found, cmp.Or(loginErr, err)
}

func login(ctx context.Context, path string, host *agent.Host) (agent.Login, error) {
	var status struct {
		LoggedIn *bool `json:"loggedIn"`
	}
	response, err := host.Ask(ctx, agent.Process{Args: []string{path, "auth", "status"}})
	if err == nil {
		err = response.Decode(&status)
	}
	switch {
	case err != nil:
		return agent.LoginUnknown, err
	case status.LoggedIn == nil:
		return agent.LoginUnknown, response.Err()
	case *status.LoggedIn:
		return agent.LoggedIn, nil
	}
	return agent.LoggedOut, agent.Errorf(agent.AuthMissing, "Claude Code is not logged in").WithHint("Run `claude auth login`, or set ANTHROPIC_API_KEY.")
}

// models opens a conversation and sends no prompt: there is no command for this.
func models(ctx context.Context, path string, host *agent.Host) ([]string, error) {
	response, err := host.Ask(ctx, agent.Process{
		Args: []string{
			path, "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
			"--setting-sources", "user", "--strict-mcp-config", "--settings", `{"disableAllHooks":true}`,
		},
		Stdin: strings.NewReader(`{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}` + "\n"),
	})
	if err != nil {
		return nil, err
	}
	var names []string
	for line := range bytes.Lines(response.Stdout) {
		var control struct {
			Response struct {
				Response struct {
					Models []struct {
						Value string `json:"value"`
					} `json:"models"`
				} `json:"response"`
			} `json:"response"`
		}
		if json.Unmarshal(line, &control) == nil {
			for _, model := range control.Response.Response.Models {
				names = append(names, model.Value)
			}
		}
	}
	return names, response.Err()
}
