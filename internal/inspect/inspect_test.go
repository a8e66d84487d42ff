//go:build unix

package inspect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/command"
	"github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/inspect"
	"github.com/millrun/millrun/internal/roster"
)

// secret has no shape that the masker knows.
const secret = "made-up-value-7731"

// machine has a home, and a PATH with nothing but what a test installs.
type machine struct {
	testing.TB
	inspect.Inspector
	home, bin string
}

func newMachine(tb testing.TB, env ...string) *machine {
	m := &machine{TB: tb, home: tb.TempDir(), bin: tb.TempDir()}
	m.Home = tb.TempDir()
	m.Roster = &roster.Roster{User: &config.User{Agents: map[string]config.Agent{}}, Env: append([]string{"HOME=" + m.home, "PATH=" + m.bin}, env...)}
	return m
}

func (m *machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(files map[string]string) {
	for name, content := range files {
		m.check(os.MkdirAll(filepath.Dir(filepath.Join(m.home, name)), 0o700))
		m.check(os.WriteFile(filepath.Join(m.home, name), []byte(content), 0o600))
	}
}

// install keeps other tests from forking meanwhile: a child would hold the file
// open for writing, and it could not be run.
func (m *machine) install(name, content string, mode os.FileMode) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	m.check(os.WriteFile(filepath.Join(m.bin, name), []byte(content), mode))
}

// standIn installs a program that has a version, and answers other arguments by
// the branches of a case statement.
func (m *machine) standIn(name, branches string) {
	m.install(name, "#!/bin/sh\necho \"$PWD\" >>\"$HOME/calls\"\ncase \"$*\" in\n"+branches+"\n--version) echo 3.2.1;;\nesac\n", 0o755)
}

func (m *machine) inspect(name string) inspect.Agent {
	return slices.Collect(m.Agents(m.Context(), []string{name}))[0]
}

func class(got inspect.Agent) inspect.Class {
	if got.Problem == nil {
		return ""
	}
	return got.Problem.Class
}

const (
	claudeStandIn = `"auth status") if [ -f "$HOME/.claude/.credentials.json" ] || [ -n "$ANTHROPIC_API_KEY" ]; then echo '{"loggedIn":true}'; else echo '{"loggedIn":false}'; exit 1; fi;;
-p*) echo '{"type":"system"}'; echo '{"response":{"response":{"models":[{"value":"big"}]}}}';;`
	codexStandIn = `"login status") echo "Not logged in" >&2; exit 1;;
"debug models") echo '{"models":[{"slug":"big"},{"slug":"inner","visibility":"hide"}]}';;`

	claudeLogin   = `{"claudeAiOauth":{"accessToken":"` + secret + `"}}`
	codexLogin    = `{"OPENAI_API_KEY":null,"tokens":{"access_token":"` + secret + `"}}`
	codexProvider = "model_provider = 'own'\n[model_providers.own]\nbase_url = 'http://user:" + secret + "@127.0.0.1:1/v1?key=" + secret + "'\n"
)

type files = map[string]string

// account is one way in which an agent may be set up.
type account struct {
	name, agent, standIn string
	env                  []string
	files                files
	login                agent.Login
	billing              agent.Billing
	models               []string
}

func testAccounts(t *testing.T, accounts []account) {
	for _, tt := range accounts {
		t.Run(tt.agent+" "+tt.name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, tt.env...)
			m.write(tt.files)
			m.standIn(tt.agent, tt.standIn)

			notice := inspect.BillingNotice(m.Roster, tt.agent)
			if _, err := os.Stat(filepath.Join(m.home, "calls")); err == nil || (notice != "") != (tt.billing.Overriding != nil) {
				t.Errorf("notice = %q; started a process: %v", notice, err == nil)
			}
			got := m.inspect(tt.agent)
			want := agent.Findings{Version: "3.2.1", Login: tt.login, Billing: tt.billing, Models: tt.models}
			if !reflect.DeepEqual(got.Findings, want) || got.Path != filepath.Join(m.bin, tt.agent) || got.Notice != notice {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
			if want := map[agent.Login]inspect.Class{agent.LoggedOut: inspect.AuthMissing}[tt.login]; class(got) != want {
				t.Errorf("problem = %+v, want %q", got.Problem, want)
			}
			shown, _ := json.Marshal(got)
			stored, _ := filepath.Glob(filepath.Join(m.Home, "*", "*"))
			for _, path := range stored {
				content, _ := os.ReadFile(path)
				shown = append(shown, content...)
			}
			if strings.Contains(string(shown), secret) {
				t.Errorf("the key is shown or stored: %s", shown)
			}
		})
	}
}

func TestAccounts(t *testing.T) {
	t.Parallel()
	big, unknown := []string{"big"}, agent.Billing{Route: agent.RouteUnknown}
	key := func(variable string, overriding ...string) agent.Billing {
		return agent.Billing{Route: agent.RouteAPIKey, Variable: variable, Overriding: overriding}
	}
	const anthropic, codex = "ANTHROPIC_API_KEY", "CODEX_API_KEY"
	testAccounts(t, []account{
		{"logged out", "claude", claudeStandIn, nil, nil, agent.LoggedOut, unknown, big},
		{"subscriber", "claude", claudeStandIn, nil, files{".claude/.credentials.json": claudeLogin}, agent.LoggedIn, agent.Billing{Route: agent.RouteSubscription}, big},
		{"key", "claude", claudeStandIn, []string{anthropic + "=" + secret}, nil, agent.LoggedIn, key(anthropic), big},
		{"stray key", "claude", claudeStandIn, []string{anthropic + "=" + secret}, files{".claude/.credentials.json": claudeLogin}, agent.LoggedIn, key(anthropic, anthropic), big},
		{"stray key and a keychain", "claude", claudeStandIn, []string{anthropic + "=" + secret}, files{".claude.json": `{"oauthAccount":{}}`}, agent.LoggedIn, key(anthropic, anthropic), big},
		{"gateway", "claude", claudeStandIn, []string{anthropic + "=" + secret}, files{".claude/settings.json": `{"env":{"ANTHROPIC_BASE_URL":"http://127.0.0.1:1/x","N":1}}`},
			agent.LoggedIn, agent.Billing{Route: agent.RouteEndpoint, Endpoint: "http://127.0.0.1:1", Variable: anthropic}, big},
		{"broken settings", "claude", claudeStandIn, []string{anthropic + "=" + secret}, files{".claude/settings.json": "{"}, agent.LoggedIn, unknown, big},
		{"ignored key", "codex", codexStandIn, []string{"OPENAI_API_KEY=" + secret}, nil, agent.LoggedOut, unknown, big},
		{"key", "codex", codexStandIn, []string{codex + "=" + secret}, nil, agent.LoggedIn, key(codex), big},
		{"stray key", "codex", codexStandIn, []string{codex + "=" + secret}, files{".codex/auth.json": codexLogin}, agent.LoggedIn, key(codex, codex), big},
		{"provider", "codex", codexStandIn, []string{"OWN=" + secret}, files{".codex/config.toml": codexProvider + "env_key = 'OWN'"},
			agent.LoggedIn, agent.Billing{Route: agent.RouteEndpoint, Endpoint: "http://127.0.0.1:1", Variable: "OWN"}, nil},
		{"provider without its key", "codex", codexStandIn, nil, files{".codex/config.toml": codexProvider + "env_key = 'OWN'"},
			agent.LoggedOut, agent.Billing{Route: agent.RouteEndpoint, Endpoint: "http://127.0.0.1:1", Variable: "OWN"}, nil},
		{"open provider", "codex", codexStandIn, nil, files{".codex/config.toml": codexProvider},
			agent.LoginUnknown, agent.Billing{Route: agent.RouteEndpoint, Endpoint: "http://127.0.0.1:1"}, nil},
	})
}

func TestUnsetEnvRestoresTheSubscription(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "ANTHROPIC_API_KEY="+secret)
	m.write(files{".claude/.credentials.json": claudeLogin})
	if got := inspect.BillingNotice(m.Roster, "claude"); !strings.Contains(got, `unset_env = ["ANTHROPIC_API_KEY"] under [agents.claude]`) {
		t.Errorf("notice = %q", got)
	}
	m.Roster.User.Agents["claude"] = config.Agent{UnsetEnv: []string{"ANTHROPIC_API_KEY"}}
	if got := inspect.BillingNotice(m.Roster, "claude"); got != "" {
		t.Errorf("notice with unset_env = %q", got)
	}
}

func TestFakeAgent(t *testing.T) {
	t.Parallel()
	m, fake := newMachine(t), agenttest.Fake(t)
	for _, name := range []string{"claude", "codex"} {
		m.check(os.Symlink(fake, filepath.Join(m.bin, name)))
		if got := m.inspect(name); got.Problem != nil || got.Version != "0.0.0-fake" || got.Login != agent.LoggedIn || !got.Capabilities.Resume {
			t.Errorf("got %+v, %+v", got, got.Problem)
		}
	}
}

func TestFailureClasses(t *testing.T) {
	t.Parallel()
	const sh = "#!/bin/sh\n"
	for _, tt := range []struct {
		name, program string
		mode          os.FileMode
		want          inspect.Class
		says          string
	}{
		{"absent", "", 0, inspect.NotInstalled, "not installed"},
		{"no permission", sh, 0o644, inspect.NotExecutable, "not an executable"},
		{"not a program", "\x00\x01", 0o755, inspect.NotExecutable, "cannot run"},
		{"no interpreter", "#!/usr/bin/env node\n", 0o755, inspect.NotExecutable, "node"},
		{"old", sh + `echo "error: unknown option '$1'" >&2; exit 1`, 0o755, inspect.UnsupportedFlag, "--version"},
		{"offline", sh + "echo getaddrinfo ENOTFOUND >&2; exit 1", 0o755, inspect.NetworkError, "ENOTFOUND"},
		{"crash", sh + `echo "bad $SOME_KEY" >&2; exit 3`, 0o755, inspect.ProbeFailed, "exit status 3: bad [redacted]"},
		{"silent", sh, 0o755, inspect.ProbeFailed, "no version"},
		{"garbage", sh + "echo 1.0", 0o755, inspect.ProbeFailed, "expected JSON"},
		{"flood", sh + "while :; do printf %99999s; done", 0o755, inspect.ProbeFailed, "too much"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, "SOME_KEY="+secret)
			if tt.program != "" {
				m.install("claude", tt.program, tt.mode)
			}
			for range 2 {
				if got := m.inspect("claude"); class(got) != tt.want || !strings.Contains(got.Problem.Message, tt.says) || got.Problem.Hint == "" || got.Cached {
					t.Fatalf("got %+v, %+v; want %s, saying %q", got, got.Problem, tt.want, tt.says)
				}
			}
		})
	}
}

// custom is a program's own adapter.
type custom struct {
	command.Adapter
	probe func(context.Context) (agent.Findings, error)
}

func (custom) Locate([]string) error { return nil }

func (c custom) Probe(ctx context.Context, _ *agent.Request, _ *agent.Host) (agent.Findings, error) {
	return c.probe(ctx)
}

func TestOneFailureHidesNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	release := make(chan struct{})
	m.Roster.Registered = map[string]agent.Adapter{
		"slow":   custom{probe: func(context.Context) (agent.Findings, error) { <-release; return agent.Findings{Version: "2"}, nil }},
		"panics": custom{probe: func(context.Context) (agent.Findings, error) { panic("oops") }},
	}
	var got []string
	for result := range m.Agents(t.Context(), []string{"slow", "panics"}) {
		if got = append(got, fmt.Sprint(result.Name, " ", class(result), result.Version)); len(got) == 1 {
			close(release)
		}
	}
	if want := []string{"panics probe_failed", "slow 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHangingAgent(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.standIn("claude", "--version) /bin/sleep 1000;;")
	for first := range m.Agents(t.Context(), []string{"claude", "codex"}) {
		if first.Name != "codex" {
			t.Errorf("first = %+v", first)
		}
		break // This must end the other probe.
	}
	m.Timeout = 50 * time.Millisecond
	if got := m.inspect("claude"); class(got) != inspect.ProbeFailed || !strings.Contains(got.Problem.Message, "within 50ms") {
		t.Errorf("problem = %+v", got.Problem)
	}
}

func TestCache(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.standIn("claude", claudeStandIn)
	calls := func() string {
		content, _ := os.ReadFile(filepath.Join(m.home, "calls"))
		return string(content)
	}
	setenv := func(entry string) func() { return func() { m.Roster.Env = append(m.Roster.Env, entry) } }
	for _, step := range []struct {
		name    string
		change  func()
		cached  bool
		version string
		login   agent.Login
	}{
		{"first", func() {}, false, "3.2.1", agent.LoggedOut},
		{"again", func() {}, true, "3.2.1", agent.LoggedOut},
		{"another folder", setenv("PWD=/elsewhere"), true, "3.2.1", agent.LoggedOut},
		{"login", func() { m.write(files{".claude/.credentials.json": claudeLogin}) }, false, "3.2.1", agent.LoggedIn},
		{"logout", func() { m.check(os.RemoveAll(filepath.Join(m.home, ".claude"))) }, false, "3.2.1", agent.LoggedOut},
		{"new key", setenv("ANTHROPIC_API_KEY=" + secret), false, "3.2.1", agent.LoggedIn},
		{"upgrade", func() { m.standIn("claude", claudeStandIn+"\n--version) echo 4.0;;") }, false, "4.0", agent.LoggedIn},
		{"after the upgrade", func() {}, true, "4.0", agent.LoggedIn},
		{"damaged cache", func() {
			entries, _ := filepath.Glob(filepath.Join(m.Home, "probes", "*"))
			m.check(os.WriteFile(entries[0], []byte("{"), 0o600))
		}, false, "4.0", agent.LoggedIn},
		{"refresh", func() { m.Refresh = true }, false, "4.0", agent.LoggedIn},
	} {
		step.change()
		before := calls()
		got := m.inspect("claude")
		if got.Cached != step.cached || (calls() == before) != step.cached || got.Version != step.version || got.Login != step.login {
			t.Fatalf("%s: got %+v", step.name, got)
		}
	}
	dir, _, _ := strings.Cut(calls(), "\n")
	if _, err := os.Stat(dir); err == nil || !strings.Contains(dir, "millrun-probe-") {
		t.Errorf("probed in %s, want a folder that is then removed", dir)
	}
}

func TestCommandIsNotRun(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.standIn("script", "")
	m.Roster.User.Agents["script"] = config.Agent{Kind: "command", Command: []string{"script"}}
	got := m.inspect("script")
	if _, err := os.Stat(filepath.Join(m.home, "calls")); err == nil || got.Problem != nil || got.Path == "" || got.Login != agent.LoginUnknown {
		t.Errorf("got %+v; ran: %v", got, err == nil)
	}
}

func TestEndpoint(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, variable string
		status         int
		body           string
		want           inspect.Class
		models         []string
	}{
		{"models", "OWN", 200, `{"data":[{"id":"small"}]}`, "", []string{"small"}},
		{"no key", "UNSET", 200, "", inspect.AuthMissing, nil},
		{"bad key", "OWN", 401, `{"error":"wrong: ` + secret + `"}`, inspect.AuthMissing, nil},
		{"loading", "OWN", 503, `{"error":{"message":"Loading model"}}`, inspect.NetworkError, nil},
		{"no list", "OWN", 404, "", inspect.ProbeFailed, nil},
		{"a web page", "OWN", 200, "<html>", inspect.ProbeFailed, nil},
		{"hangs up", "OWN", 0, "", inspect.NetworkError, nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodGet || r.URL.Path != "/v1/models" || r.Header.Get("Authorization") != "Bearer "+secret {
					t.Errorf("request = %s %s", r.Method, r.URL)
				}
				if tt.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(tt.status)
				_, _ = io.WriteString(w, tt.body)
			}))
			defer server.Close()
			m := newMachine(t, "OWN="+secret)
			m.Roster.User.Agents["local"] = config.Agent{Kind: "openai", BaseURL: server.URL + "/v1", Model: "small", APIKeyEnv: tt.variable}
			got := m.inspect("local")
			if class(got) != tt.want || !slices.Equal(got.Models, tt.models) || got.Billing.Endpoint != server.URL || strings.Contains(fmt.Sprint(got.Problem), secret) {
				t.Errorf("got %+v, %+v; want %q", got, got.Problem, tt.want)
			}
		})
	}
}

func BenchmarkCached(b *testing.B) {
	m := newMachine(b)
	m.standIn("claude", claudeStandIn)
	m.inspect("claude")
	for b.Loop() {
		if !m.inspect("claude").Cached {
			b.Fatal("not cached")
		}
	}
}
