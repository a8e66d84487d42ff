//go:build unix

package inspect_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/inspect"
)

func TestAccountsReadFromFiles(t *testing.T) {
	t.Parallel()
	const (
		gemini   = `--list-models*) echo '[{"id":"big"}]';;`
		opencode = `models) echo own/big;; auth*) echo 0 credentials;;`
		kimi     = `provider*) echo '{"providers":{"p":{"apiKey":"` + secret + `"}},"models":{"big":{"model":"m"}}}';;`
	)
	big, own := []string{"big"}, []string{"own/big"}
	unknown, subscription := agent.Billing{Route: agent.RouteUnknown}, agent.Billing{Route: agent.RouteSubscription}
	google := files{".gemini/settings.json": `{"security":{"auth":{"selectedType":"oauth-personal"}}}`, ".gemini/oauth_creds.json": "{}"}
	kimiLogin := files{
		".kimi-code/config.toml":                "default_model = 'big'\nmodels.big.provider = 'p'\nproviders.p.oauth = {storage = 'file'}",
		".kimi-code/credentials/kimi-code.json": "{}",
	}
	const opencodeFile = ".config/opencode/opencode.json"
	testAccounts(t, []account{
		{"logged out", "gemini", gemini, nil, nil, agent.LoggedOut, unknown, big},
		{"key file", "gemini", gemini, nil, files{".gemini/.env": "GEMINI_API_KEY=" + secret}, agent.LoginUnknown, unknown, big},
		{"key", "gemini", gemini, []string{"GEMINI_API_KEY=" + secret}, nil, agent.LoggedIn, agent.Billing{Route: agent.RouteAPIKey, Variable: "GEMINI_API_KEY"}, big},
		{"login beats key", "gemini", gemini, []string{"GEMINI_API_KEY=" + secret}, google, agent.LoggedIn, subscription, big},
		{"nothing set", "opencode", opencode, nil, nil, agent.LoginUnknown, unknown, own},
		{"key in the settings", "opencode", opencode, nil, files{opencodeFile: `{"model":"own/big","provider":{"own":{"options":{"apiKey":"` + secret + `"}}}}`},
			agent.LoggedIn, agent.Billing{Route: agent.RouteAPIKey}, own},
		{"key variable", "opencode", opencode, []string{"OWN=" + secret}, files{opencodeFile: `{"model":"own/big","provider":{"own":{"options":{"apiKey":"{env:OWN}"}}}}`},
			agent.LoggedIn, agent.Billing{Route: agent.RouteAPIKey, Variable: "OWN"}, own},
		{"subscriber", "opencode", opencode, nil, files{opencodeFile: `{"model":"own/big"}`, ".local/share/opencode/auth.json": `{"own":{"type":"oauth"}}`},
			agent.LoggedIn, subscription, own},
		{"logged out", "kimi", `provider*) echo '{"providers":{},"models":{}}';;`, nil, nil, agent.LoggedOut, unknown, nil},
		{"subscriber", "kimi", kimi, nil, kimiLogin, agent.LoggedIn, subscription, big},
		{"stray key", "kimi", kimi, []string{"KIMI_MODEL_NAME=m", "KIMI_MODEL_API_KEY=" + secret}, kimiLogin, agent.LoggedIn,
			agent.Billing{Route: agent.RouteAPIKey, Variable: "KIMI_MODEL_API_KEY", Overriding: []string{"KIMI_MODEL_API_KEY", "KIMI_MODEL_NAME"}}, big},
	})
}

func TestKimiFailures(t *testing.T) {
	t.Parallel()
	for branches, want := range map[string]inspect.Class{
		"--version) echo kimi, version 1.9.0;;":                             inspect.NotExecutable,
		"provider*) echo " + secret + "; echo " + secret + " >&2; exit 1;;": inspect.ProbeFailed,
	} {
		m := newMachine(t)
		m.standIn("kimi", branches)
		if got := m.inspect("kimi"); class(got) != want || strings.Contains(got.Problem.Message, secret) {
			t.Errorf("%s: problem = %+v, want %s", branches, got.Problem, want)
		}
	}
}

func TestProtocolAgent(t *testing.T) {
	t.Parallel()
	const greet = `read -r line; echo '{"id":1,"result":{"protocolVersion":1,"agentInfo":{"version":"4.5"}}}'; read -r line; echo `
	for _, tt := range []struct {
		script, version string
		want            inspect.Class
		models          []string
	}{
		{greet + `'{"id":2,"result":{"configOptions":[{"category":"model","options":[{"value":"big"}]}]}}'`, "4.5", "", []string{"big"}},
		{greet + `'{"id":2,"error":{"code":-32000,"message":"log in"}}'`, "4.5", inspect.AuthMissing, nil},
		{"echo hello", "", inspect.ProbeFailed, nil},
	} {
		m := newMachine(t)
		m.Roster.User.Agents["own"] = config.Agent{Kind: "acp", Command: []string{"/bin/sh", "-c", tt.script}}
		if got := m.inspect("own"); class(got) != tt.want || got.Version != tt.version || !slices.Equal(got.Models, tt.models) {
			t.Errorf("%s: got %+v, %+v", tt.script, got, got.Problem)
		}
	}
}
