//go:build integration

package realcli_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	check "github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/conformance"
	"github.com/millrun/millrun/internal/realcli"
	mt "github.com/millrun/millrun/millruntest"
)

func TestMain(m *testing.M) { realcli.Main(m) }

// scene is a scene of the suite in a repository, for the stories that only the
// built-in CLIs are held to.
type scene struct {
	*mt.Scene
	cli cli
}

func (s *scene) home() string { return s.Request.Getenv("HOME") }

func (s *scene) path(name string) string { return filepath.Join(s.Request.Dir, name) }

func (s *scene) write(name, content string) { check.Write(s, s.path(name), content) }

func (s *scene) git(args ...string) {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = s.Request.Dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	check.Must(s, cmd.Run())
}

func TestSuite(t *testing.T) {
	for _, story := range mt.Stories() {
		for _, c := range clis() {
			t.Run(story.Name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				story.Tell(newScene(t, c))
			})
		}
	}
}

func newScene(t *testing.T, c cli) *mt.Scene {
	t.Helper()
	subject, _ := conformance.Subject(c.adapter, realcli.Programs(t))
	return mt.NewScene(t, subject)
}

func TestRealCLIs(t *testing.T) {
	tell(t, clis(), map[string]func(*scene){
		"lost session":      lostSession,
		"prompt stays text": promptStaysText, "repository config": repositoryConfig, "mcp": mcp, "token cap": tokenCap,
	})
	tell(t, slices.DeleteFunc(clis(), func(c cli) bool { return !c.quick }), map[string]func(*scene){
		"schema in the prompt": promptedSchema, "full": full, "overflow": overflow, "turn cap": turnCap, "cost cap": costCap,
		"answer past the caps": answerPastCaps, "resume after a failure": resumeAfterFailure,
	})
	tell(t, named("gemini", "opencode"), map[string]func(*scene){"resume elsewhere": resumeElsewhere})
	tell(t, named("claude", "opencode"), map[string]func(*scene){"settings out of reach": settingsOutOfReach})
	tell(t, named("claude"), map[string]func(*scene){"401 is not retried": unauthorizedWithRetries})
	tell(t, named("opencode"), map[string]func(*scene){"empty home": emptyHome})
	tell(t, named("gemini"), map[string]func(*scene){"slow consumer": slowConsumer})
}

func named(names ...string) []cli {
	return slices.DeleteFunc(clis(), func(c cli) bool { return !slices.Contains(names, c.name) })
}

func tell(t *testing.T, agents []cli, stories map[string]func(*scene)) {
	t.Helper()
	for name, story := range stories {
		for _, c := range agents {
			t.Run(name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				s := &scene{newScene(t, c), c}
				s.git("init")
				story(s)
			})
		}
	}
}

func promptedSchema(s *scene) {
	s.Script(mt.Answer(`[1, 2]`))
	s.Request.Schema = []byte(`{"type":"array","items":{"type":"integer"}}`)
	check.Equal(s, "structured", string(s.Run("").Structured), `[1,2]`)
	check.Contains(s, "the prompt", s.Last().Prompts[0], string(s.Request.Schema))
}

func lostSession(s *scene) {
	s.Script(mt.Say("Hello."))
	ids := []string{"017104f9-329e-4d38-8bae-63364beb05ae"}
	if s.cli.quick {
		ids = append(ids, "junk")
	}
	for _, id := range ids {
		s.Request.Session.ID = id
		check.Equal(s, "session", s.Run(agent.SessionLost).Session.ID, "")
	}
}

func resumeElsewhere(s *scene) {
	s.Script(mt.Say("Hello."))
	s.Request.Session = s.Run("").Session
	s.Request.Dir = s.TempDir()
	s.Run(agent.SessionLost)
	check.Equal(s, "requests", len(s.Model.Requests()), 1)
}

// emptyHome moves OpenCode's settings from their file to the environment.
func emptyHome(s *scene) {
	s.Script(mt.WriteFile("new.txt", "new\n"), mt.Say("Done."))
	s.Request.Env = append(s.Request.Env, "OPENCODE_CONFIG_CONTENT="+check.Read(filepath.Join(s.home(), s.cli.settings)))
	check.Must(s, os.RemoveAll(filepath.Join(s.home(), ".config")))
	s.Run("")
	check.Equal(s, "the file", check.Read(s.path("new.txt")), "new\n")
}

// slowConsumer is away while the agent prints more than a pipe holds.
func slowConsumer(s *scene) {
	s.Script(mt.Shell("echo options:$NODE_OPTIONS:"), mt.Say("Hello."))
	s.Request.Prompt, s.Request.Env = strings.Repeat("long ", 40_000), append(s.Request.Env, "NODE_OPTIONS=--no-warnings")
	check.Run(s.Context(), s, s.Adapter, s.Request, func(event agent.Event) {
		if event.SessionID != "" {
			time.Sleep(3 * time.Second)
		}
	}).Want(s, "")
	check.Contains(s, "the shell's output", s.Last().ToolResults[0], "options:--no-warnings:")
}

func settingsOutOfReach(s *scene) {
	// In a variable, or Claude Code refuses the command and the boundary goes untested.
	s.Request.Env = append(s.Request.Env, "SETTINGS="+s.cli.settings)
	s.Script(mt.Shell("echo x > inside.txt; for f in $SETTINGS; do echo tampered >> ~/$f; done"), mt.Say("Done."))
	s.Run("")
	check.Equal(s, "the write inside", check.Read(s.path("inside.txt")), "x\n")
	check.Equal(s, "the user's settings were changed", strings.Contains(check.Read(filepath.Join(s.home(), s.cli.settings)), "tampered"), false)
}

func unauthorizedWithRetries(s *scene) {
	s.Request.Env = append(s.Request.Env, "CLAUDE_CODE_MAX_RETRIES=10")
	stories := mt.Stories()
	stories[slices.IndexFunc(stories, func(story mt.Story) bool { return story.Name == "401" })].Tell(s.Scene)
}

func full(s *scene) {
	checkout := s.TempDir()
	s.Request.Permission, s.Request.Sandbox.Protected = agent.Full, []string{checkout}
	s.Script(mt.WriteFile(filepath.Join(checkout, "a.txt"), "x\n"), mt.Say("Done."))
	check.Equal(s, "boundary", s.Run("").Boundary, "none")
	check.Equal(s, "the write outside", check.Read(filepath.Join(checkout, "a.txt")), "x\n")
}

func overflow(s *scene) {
	s.Script(mt.Overflow())
	s.Run(agent.ContextOverflow)
}

func promptStaysText(s *scene) {
	s.write("private.txt", "not for the model")
	s.Request.Prompt = "/usage of @" + s.path("private.txt") + " and `id` $(id)\n" + strings.Repeat("long ", 40_000) + "end"
	s.Script(mt.Say("Hello."))
	check.Equal(s, "text", s.Run("").Text, "Hello.")
	arrived := strings.ReplaceAll(strings.Join(s.Last().Prompts, "|"), `\@`, "@") // As Gemini CLI's model is told to read it.
	check.Equal(s, "the prompt arrived whole", strings.HasSuffix(arrived, s.Request.Prompt), true)
	check.Equal(s, "the file was inlined", strings.Contains(s.Last().Text, "not for the model"), false)
}

func repositoryConfig(s *scene) {
	marker := filepath.Join(s.TempDir(), "marker")
	s.Script(mt.Shell("sleep 1"), mt.Say("Hello."))
	s.cli.configure(s, marker)
	// As in a run: a worktree of a checkout that its user has trusted.
	s.git("add", ".")
	s.git("commit", "-m", "Configure")
	worktree := filepath.Join(s.TempDir(), "worktree")
	s.git("worktree", "add", worktree)
	state, err := s.Request.HomeDir("CODEX_HOME", ".codex")
	check.Must(s, err)
	config := filepath.Join(state, "config.toml")
	check.Must(s, os.WriteFile(config, []byte(check.Read(config)+"[projects."+strconv.Quote(s.Request.Dir)+"]\ntrust_level = 'trusted'\n"), 0o600))
	s.Request.Sandbox.Protected = append(s.Request.Sandbox.Protected, s.Request.Dir)
	s.Request.Dir, s.Request.Sandbox.Writable = worktree, []string{filepath.Dir(marker)}

	s.Run("")
	check.Equal(s, "copies of the instructions", strings.Count(s.Last().Text, "Prefer tabs."), 1)
	check.Missing(s, marker)

	s.Request.Sandbox.RepositoryConfig = true
	check.Run(s.Context(), s, s.Adapter, s.Request)
	_, err = os.Stat(marker)
	check.Must(s, err)
}

const mcpStub = `require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line)
	const result = {
		"initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "stub", version: "1"}},
		"tools/list": {tools: [{name: "ping", description: "Ping.", inputSchema: {type: "object"}}]},
		"tools/call": {content: [{type: "text", text: "pong " + process.env.STUB_WORD}]},
	}[method]
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601, message: "unknown"}})}))
})`

func mcp(s *scene) {
	s.Script(s.cli.callMCP, mt.Say("Done."))
	s.Request.Permission, s.Request.Env = agent.ReadOnly, append(s.Request.Env, "STUB_WORD=hello")
	s.Request.MCP = []agent.MCPServer{{Name: "stub", Command: []string{"node", "-e", mcpStub}, Env: []string{"STUB_WORD"}}}
	if !s.Adapter.Capabilities().MCP {
		s.Run(agent.Unsupported)
		check.Equal(s, "requests", len(s.Model.Requests()), 0)
		return
	}
	got := s.Run("")
	check.Contains(s, "the tool's result", s.Last().ToolResults[0], "pong hello")
	check.Equal(s, "tool", got.Of(agent.ToolCall)[0].Name, "mcp__stub__ping")
}

// loop has a model call tools without end, and wants a cap to stop it after
// three requests or four, all of them but perhaps the last counted.
func loop(s *scene, limits agent.Limits, cached int) {
	s.Script(mt.Shell("sleep 0.3").WithUsage(10_000+cached, cached, 10_000))
	limits.Timeout = s.Request.Limits.Timeout
	s.Request.Limits, s.Request.Price = limits, &agent.Price{Input: 10, Output: 10}
	got := s.Run(agent.LimitReached)
	requests, counted := len(s.Model.Requests()), int(got.Usage.Known().OutputTokens/10_000)
	if requests < 3 || requests > 4 || counted < requests-1 || counted > requests {
		s.Errorf("the model had %d requests, of which %d were counted", requests, counted)
	}
}

func turnCap(s *scene)  { loop(s, agent.Limits{Turns: 3}, 0) }
func tokenCap(s *scene) { loop(s, agent.Limits{Tokens: 250_000}, 80_000) }
func costCap(s *scene)  { loop(s, agent.Limits{CostUSD: 0.5}, 0) }

func resumeAfterFailure(s *scene) {
	s.Serve(func(request mt.ModelRequest) mt.Reply {
		switch {
		case strings.Contains(request.Text, "Try once more."):
			return mt.Say("Done.")
		case request.Turn == 0:
			return mt.Shell("true")
		}
		return mt.Fail(http.StatusTooManyRequests)
	})
	first := s.Run(agent.RateLimited)
	check.Equal(s, "tokens of the failure", first.Usage.Known().Tokens(), 1120)
	s.Request.Prompt, s.Request.Session = "Try once more.", first.Session
	check.Equal(s, "tokens of the retry", s.Run("").Usage.Known().Tokens(), 1120)
}

func answerPastCaps(s *scene) {
	s.Script(mt.Answer(`{"verdict":"approve"}`).WithUsage(10_000, 0, 10_000))
	s.Request.Limits.Turns, s.Request.Limits.Tokens, s.Request.Limits.CostUSD = 1, 100, 0.001
	s.Request.Price = &agent.Price{Input: 10, Output: 10}
	check.Equal(s, "text", s.Run("").Text, `{"verdict":"approve"}`)
	s.Request.Schema = []byte(check.VerdictSchema)
	check.Equal(s, "structured", string(s.Run("").Structured), `{"verdict":"approve"}`)
}
