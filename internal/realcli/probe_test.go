//go:build integration

package realcli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/acp"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/realcli"
	mt "github.com/millrun/millrun/millruntest"
)

// inspected is the pinned CLIs and a model that passes a smoke test.
type inspected struct {
	*testing.T
	model *mt.Model
	env   []string
}

func newInspected(t *testing.T) *inspected {
	t.Helper()
	model, err := mt.NewModel(mt.Script(mt.Say("MILLRUN_SMOKE_OK")))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return &inspected{t, model, realcli.Env(t, model.URL())}
}

func (i *inspected) open(own map[string]agent.Adapter) *millrun.Runtime {
	i.Helper()
	rt, err := millrun.Open(i.Context(), &millrun.Options{Env: i.env, Agents: own})
	if err != nil {
		i.Fatal(err)
	}
	i.Cleanup(func() { _ = rt.Close() })
	return rt
}

func (i *inspected) detect(rt *millrun.Runtime, names ...string) []millrun.AgentInfo {
	i.Helper()
	agents, err := rt.Detect(i.Context(), &millrun.DetectOptions{Agents: names})
	if err != nil {
		i.Fatal(err)
	}
	return agents
}

func TestDoctorAndDetect(t *testing.T) {
	i := newInspected(t)
	rt := i.open(nil)
	report, err := rt.Doctor(t.Context(), &millrun.DoctorOptions{Dir: gittest.New(t, map[string]string{"README": "x"})})
	if err != nil || !report.OK {
		t.Fatalf("Doctor = %+v, %v", report, err)
	}
	agents := i.detect(rt)
	for _, got := range agents {
		// Codex does not know the models of a provider of the user's.
		if got.Problem != nil || !got.Cached || got.Version == "" || got.Login != agent.LoggedIn ||
			got.Billing.Endpoint != i.model.URL() || len(got.Models) == 0 && got.Name != "codex" {
			t.Errorf("got %+v, %+v", got, got.Problem)
		}
	}
	if shown, _ := json.Marshal(agents); len(agents) != 5 || strings.Contains(string(shown), realcli.Key) || len(i.model.Requests()) > 0 {
		t.Errorf("%d model requests, and %s", len(i.model.Requests()), shown)
	}
}

func TestDetectThroughTheProtocol(t *testing.T) {
	i := newInspected(t)
	got := i.detect(i.open(map[string]agent.Adapter{"own": acp.Adapter{Command: []string{"kimi", "acp"}}}), "own")[0]
	if got.Problem != nil || got.Version == "" || len(got.Models) == 0 || len(i.model.Requests()) > 0 {
		t.Errorf("got %+v, %+v", got, got.Problem)
	}
}

func TestDetectSeesALogin(t *testing.T) {
	i := newInspected(t)
	i.env = slices.DeleteFunc(i.env, func(entry string) bool {
		return strings.HasPrefix(entry, "KIMI_MODEL_") || strings.HasPrefix(entry, "ANTHROPIC_API_KEY=") || strings.HasPrefix(entry, "SCRIPTED_API_KEY=")
	})
	rt := i.open(nil)
	for _, got := range i.detect(rt, "claude", "codex", "kimi") {
		if got.Problem == nil || got.Problem.Class != millrun.AuthMissing {
			t.Errorf("without credentials: %+v, %+v", got, got.Problem)
		}
	}

	home := proc.Getenv(i.env, "HOME")
	gittest.Write(t, home, map[string]string{
		".claude/.credentials.json": `{"claudeAiOauth":{"accessToken":"made-up","expiresAt":4102444800000,"scopes":["user:inference"]}}`,
		".codex/auth.json":          `{"auth_mode":"apikey","OPENAI_API_KEY":"` + realcli.Key + `"}`,
		".kimi-code/config.toml": "default_model = 'own'\n[models.own]\nprovider = 'p'\nmodel = 'm'\nmax_context_size = 9000\n" +
			"[providers.p]\ntype = 'openai'\napi_key = '" + realcli.Key + "'\nbase_url = '" + i.model.URL() + "/v1'\n",
	})
	config := filepath.Join(home, ".codex", "config.toml")
	content, err := os.ReadFile(config)
	if err != nil {
		t.Fatal(err)
	}
	gittest.Write(t, home, map[string]string{".codex/config.toml": strings.Replace(string(content), `env_key = "SCRIPTED_API_KEY"`, "requires_openai_auth = true", 1)})
	for _, got := range i.detect(rt, "claude", "codex", "kimi") {
		if got.Problem != nil || got.Login != agent.LoggedIn {
			t.Errorf("after logging in: %+v, %+v", got, got.Problem)
		}
	}

	i.env = append(i.env, "ANTHROPIC_API_KEY="+realcli.Key)
	if got := i.detect(i.open(nil), "claude")[0]; !strings.Contains(got.Notice, "ANTHROPIC_API_KEY") {
		t.Errorf("with a stray key: %+v", got)
	}
}

func TestSmoke(t *testing.T) {
	for _, name := range []string{"claude", "codex", "gemini", "opencode", "kimi"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := newInspected(t)
			got, err := i.open(nil).Smoke(t.Context(), &millrun.SmokeOptions{Agent: name, AllowRealRun: true})
			if err != nil || !got.Passed || len(i.model.Requests()) != 1 {
				t.Errorf("got %+v, %v, after %d requests", got, err, len(i.model.Requests()))
			}
		})
	}
}
