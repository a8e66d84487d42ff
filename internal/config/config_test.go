package config

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/millrun/millrun/record"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func user(t *testing.T, content string) (*User, error) {
	t.Helper()
	return LoadUser([]string{"HOME=" + os.TempDir(), "MILLRUN_CONFIG=" + write(t, "user.toml", content)})
}

func project(t *testing.T, content string) *Project {
	t.Helper()
	loaded, err := LoadProject(filepath.Dir(write(t, FileName, content)))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryKey(t *testing.T) {
	got, err := user(t, `
agent = "claude"
checks = ["npm test"]
setup = ["npm ci"]
copy = [".env"]
roles.developer = {agent = "codex", model = "m", effort = "high", stronger_model = "big", fallback = ["claude"]}
limits = {attempts = 2, timeout = "1h", idle = "90s", check_timeout = "5m", turns = 9, tokens = 1_000, cost_usd = 5}
review = {min_score = 80, min_security = 90, min_aspect = 60}
gates = {approve_before = ["plan", "archive"], low_confidence = "proceed"}
sandbox = {writable = ["~/cache"], repository_config = true}
mcp.docs = {command = ["serve"], env = ["TOKEN"], roles = ["run"]}
agents.local = {kind = "openai", base_url = "http://127.0.0.1:1/v1", model = "m", effort = "low", api_key_env = "KEY"}
agents.claude = {command = ["claude-next"], unset_env = ["KEY"]}
[prices."gpt-5.5"]
input = 2
cached = 0.5
output = 8
`)
	if err != nil {
		t.Fatal(err)
	}
	same(t, got, &User{
		Agent: "claude", Checks: []string{"npm test"}, Setup: []string{"npm ci"}, Copy: []string{".env"},
		Roles:  map[string]Role{"developer": {"codex", "m", "high", "big", []string{"claude"}}},
		Limits: Limits{2, "1h", "90s", "5m", 9, 1000, 5}, Review: Review{80, 90, 60}, Gates: Gates{[]string{"plan", "archive"}, "proceed"},
		Sandbox: Sandbox{[]string{filepath.Join(os.TempDir(), "cache")}, true},
		MCP:     map[string]MCPServer{"docs": {[]string{"serve"}, []string{"TOKEN"}, []string{"run"}}},
		Prices:  map[string]Price{"gpt-5.5": {new(2.0), new(0.5), new(8.0)}},
		Agents: map[string]Agent{
			"local":  {Kind: "openai", BaseURL: "http://127.0.0.1:1/v1", Model: "m", Effort: "low", APIKeyEnv: "KEY"},
			"claude": {Command: []string{"claude-next"}, UnsetEnv: []string{"KEY"}},
		},
	})
}

func TestMistakesNameFileAndLine(t *testing.T) {
	for _, tt := range []struct{ content, want string }{
		{"\nchekcs = []", "2: unknown key chekcs"},
		{"[limits]\nchecks = []", "2: unknown key limits.checks"},
		{"[roles.developer]\nflavour = 'm'", "2: unknown key roles.developer.flavour"},
		{"\n[roles.tester]", "2: roles.tester is not a role"},
		{"\nchecks = 'npm test'", "2: this value must be a list of strings"},
		{"\nchecks = [1]", "2: this value must be a string"},
		{"\nchecks = [['npm', 'test']]", "2: this value must be a string"},
		{"\nagent = ['a']", "2: this value must be a string"},
		{"\nagent = true", "2: this value must be a string"},
		{"\nagent = 2026-01-01", "2: this value must be a string"},
		{"\nlimits = 3", "2: this value must be a [table]"},
		{"\nroles = ['a']", "2: this value must be a [table]"},
		{"\nroles.developer = 'codex'", "2: this value must be a [table]"},
		{"\n[checks]\na = 1", "2: this is not a [table]"},
		{"\n[agent]\nkind = 'x'", "2: this is not a [table]"},
		{"\n[[agents]]\nkind = 'x'", "2: no key takes a [[list of tables]]"},
		{"[limits]\nattempts = '3'", "2: this value must be a whole number"},
		{"[limits]\nattempts = 1.5", "2: this value must be a whole number"},
		{"[limits]\ncost_usd = '5'", "2: this value must be a number"},
		{"[limits]\ntimeout = 30", "2: this value must be a time with its unit"},
		{"[sandbox]\nrepository_config = 'yes'", "2: this value must be true or false"},
		{"[limits]\ntimeout = '30'", "2: limits.timeout must be above 0"},
		{"[limits]\nattempts = 0", "2: limits.attempts must be from 1 to 100"},
		{"[Limits]\nAttempts = 0", "2: limits.attempts must be from 1 to 100"},
		{"\nlimits = {cost_usd = nan}", "2: limits.cost_usd must be above 0"},
		{"[review]\nmin_score = 69", "2: review.min_score must be from 70 to 100"},
		{"[gates]\napprove_before = ['merge']", `2: gates.approve_before is "merge"`},
		{"[gates]\nlow_confidence = 'guess'", `2: gates.low_confidence is "guess"`},
		{"\nchecks = ['']", "2: checks has a command that cannot be run"},
		{"\ncopy = ['../x']", `2: copy has "../x"`},
		{"agent = 'a'\nagent = 'b'", "2: "},
		{"\nagent = ", "2: "},
		{"\n[agents.mine]", "2: agents.mine.kind is missing"},
		{"\n[agents.mine]\nkind = 'command'", "2: agents.mine.command is missing"},
		{"[agents.openai]\nbase_url = 'localhost'", "2: agents.openai.base_url must be"},
		{"[agents.openai]\nbase_url = 'http://127.0.0.1'\napi_key_env = 'not-a-name'", "3: agents.openai.api_key_env must be the name"},
		{"[prices.gpt-5]\ninput = 1\noutput = 1\n[prices.\"gpt-5.5\"]\ninput = 1", "4: prices.gpt-5.5 needs input and output"},
		{"\n[prices.gpt-5.5]\ninput = 1", `in quotes, such as [prices."gpt-5.5"]`},
		{"[sandbox]\nwritable = ['cache']", `2: sandbox.writable has "cache"`},
		{"\n[mcp.docs]\ncommand = ['x']", "2: mcp.docs.roles is missing"},
	} {
		_, err := user(t, tt.content)
		if !errors.Is(err, record.InvalidConfig) || !strings.Contains(err.Error(), "user.toml:") || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%q gave %v\nwant user.toml:%s", tt.content, err, tt.want)
		}
	}
}

func TestARepositoryCannotWidenAccess(t *testing.T) {
	for _, content := range []string{
		"[agents.x]\nkind = 'claude'", "prices.m.input = 1", "sandbox = {writable = ['/']}", "[mcp.x]", "[Sandbox]\nwritable = []",
	} {
		_, err := LoadProject(filepath.Dir(write(t, FileName, "\n"+content)))
		if !errors.Is(err, record.InvalidConfig) || !strings.Contains(err.Error(), FileName+":2: ") || !strings.Contains(err.Error(), "only in your user file") {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestFilesFromAnyEditor(t *testing.T) {
	const content = "\ufeff# é\r\nchecks = ['é']\r\n"
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(content)))
	same(t, project(t, content).Checks, []string{"é"})
	same(t, project(t, string(wide)).Checks, []string{"é"})
}

func TestMissingFiles(t *testing.T) {
	dir := t.TempDir()
	_, noUser := LoadUser([]string{"HOME=" + dir})
	_, noProject := LoadProject(dir)
	_, named := LoadUser([]string{"MILLRUN_CONFIG=" + filepath.Join(dir, "absent")})
	if noUser != nil || noProject != nil || !errors.Is(named, record.InvalidConfig) {
		t.Errorf("got %v, %v and %v; want only the file that was named to be missed", noUser, noProject, named)
	}
}

func TestPrecedence(t *testing.T) {
	home := project(t, `checks = ["home"]
setup = ["home"]
limits = {attempts = 5, turns = 7}
roles.developer = {agent = "claude", model = "opus", fallback = ["local"]}
roles.reviewer = {agent = "codex", model = "gpt"}`)
	repository := project(t, "checks = []\nlimits = {attempts = 4, idle = '1s'}\nreview.min_score = 90")
	flags := &Project{Agent: "codex", Limits: Limits{Attempts: 2, Timeout: DurationOf(time.Minute)}}
	layers := Layers{home, repository, flags}
	same(t, layers.Workflow(), &record.Settings{
		Permission: "workspace-write",
		Checks:     []string{}, Setup: []string{"home"}, Limits: record.Limits{Attempts: 2, Turns: 7, IdleMS: 1000, TimeoutMS: 60_000},
		Floors: record.Floors{Score: 90, Security: 75, Aspect: 60}, Gates: record.Gates{LowConfidence: "ask"},
	})
	same(t, layers.Role("developer"), record.Role{Agent: "codex", Fallback: []string{"local"}})
	same(t, layers.Role("reviewer"), record.Role{Agent: "codex", Model: "gpt"})
	same(t, Layers{project(t, "")}.Workflow().Checks, nil)
}

func TestOptionsAreValidated(t *testing.T) {
	for options, want := range map[*Project]error{
		{}: nil, {Limits: Limits{Attempts: -1}}: record.InvalidInput, {Limits: Limits{Idle: DurationOf(-time.Second)}}: record.InvalidInput,
	} {
		if err := options.Validate(); !errors.Is(err, want) {
			t.Errorf("Validate(%+v) = %v, want %v", options.Limits, err, want)
		}
	}
}
