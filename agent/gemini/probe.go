package gemini

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/inspect/settings"
)

const keyVariable = "GEMINI_API_KEY"

// Survey implements [agent.Prober].
func (a Adapter) Survey(req *agent.Request) agent.Survey {
	path, _ := a.find(req.Env)
	home, err := req.HomeDir("GEMINI_CLI_HOME", "")
	if err != nil {
		return agent.Survey{Path: path}
	}
	survey := agent.Survey{Path: path}
	survey.Billing, _ = account(req, home)
	for _, name := range []string{".gemini/settings.json", ".gemini/oauth_creds.json", ".gemini/.env", ".env"} {
		survey.Sources = append(survey.Sources, filepath.Join(home, name))
	}
	return survey
}

// account reads what Gemini CLI would, since it has no command for this. The
// method in its settings beats any variable, so a key never overrides a login.
func account(req *agent.Request, home string) (agent.Billing, agent.Login) {
	var user struct {
		Security struct {
			Auth struct {
				Method string `json:"selectedType"`
			} `json:"auth"`
		} `json:"security"`
	}
	if !settings.JSON(filepath.Join(home, ".gemini", "settings.json"), &user) {
		return agent.Billing{}, agent.LoginUnknown
	}
	has := func(name string) bool { return settings.Read(filepath.Join(home, name)) != nil }
	billing, login := agent.Billing{Route: agent.RouteAPIKey}, agent.LoginUnknown // A keychain may hold the credential.
	switch cmp.Or(user.Security.Auth.Method, methodFromEnv(req)) {
	case "":
		if !has(".gemini/.env") && !has(".env") {
			login = agent.LoggedOut
		}
		return agent.Billing{}, login
	case "oauth-personal":
		if has(".gemini/oauth_creds.json") {
			login = agent.LoggedIn
		}
		return agent.Billing{Route: agent.RouteSubscription}, login
	case "vertex-ai":
		return agent.Billing{Route: agent.RouteEndpoint, Endpoint: "vertex"}, login
	case "gemini-api-key", "gateway":
		if req.SetAmong(keyVariable) != nil {
			billing.Variable, login = keyVariable, agent.LoggedIn
		}
		if address := req.Getenv("GOOGLE_GEMINI_BASE_URL"); address != "" {
			billing.Route, billing.Endpoint = agent.RouteEndpoint, agent.Origin(address)
		}
		return billing, login
	}
	return agent.Billing{}, login
}

func methodFromEnv(req *agent.Request) string {
	switch {
	case req.Getenv("GOOGLE_GENAI_USE_GCA") == "true":
		return "oauth-personal"
	case req.Getenv("GOOGLE_GENAI_USE_VERTEXAI") == "true":
		return "vertex-ai"
	case req.SetAmong("GOOGLE_GEMINI_BASE_URL", keyVariable) != nil:
		return "gemini-api-key"
	case req.SetAmong("CLOUD_SHELL", "GEMINI_CLI_USE_COMPUTE_ADC") != nil:
		return "compute-default-credentials"
	}
	return ""
}

// Probe implements [agent.Prober].
func (a Adapter) Probe(ctx context.Context, req *agent.Request, host *agent.Host) (found agent.Findings, err error) {
	path, err := a.find(req.Env)
	if err != nil {
		return found, err
	}
	env := []string{"GEMINI_CLI_NO_RELAUNCH=true"} // It halves the work.
	if found.Version, err = host.Version(ctx, agent.Process{Args: []string{path, "--version"}, Env: env}); err != nil {
		return found, err
	}
	var models []struct {
		ID string `json:"id"`
	}
	response, err := host.Ask(ctx, agent.Process{Args: []string{path, "--list-models", "-o", "json"}, Env: env})
	if err == nil {
		err = response.Decode(&models)
	}
	for _, model := range models {
		found.Models = append(found.Models, model.ID)
	}
	if home, homeErr := req.HomeDir("GEMINI_CLI_HOME", ""); homeErr == nil {
		_, found.Login = account(req, home)
	}
	if found.Login == agent.LoggedOut {
		return found, agent.Errorf(agent.AuthMissing, "Gemini CLI is not logged in").WithHint("Run `gemini` once to log in, or set %s.", keyVariable)
	}
	return found, err
}
