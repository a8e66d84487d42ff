//go:build integration

package realcli_test

import (
	"context"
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
	"github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/realcli"
	mt "github.com/millrun/millrun/millruntest"
)

func TestMain(m *testing.M) { realcli.Main(m) }

// scene is one agent in one repository with one scripted model.
type scene struct {
	*testing.T
	cli   cli
	req   *agent.Request
	model *mt.Model
}

func (s *scene) script(replies ...mt.Reply) { s.serve(mt.Script(replies...)) }

func (s *scene) serve(script func(mt.ModelRequest) mt.Reply) {
	s.Helper()
	model, err := mt.NewModel(script)
	s.check(err)
	s.Cleanup(model.Close)
	s.model, s.req.Env = model, realcli.Env(s, model.URL())
	// Or it would be writable, for lying in the temporary directory.
	s.req.Sandbox.Protected = append(s.req.Sandbox.Protected, s.home())
}

func (s *scene) home() string { return proc.Getenv(s.req.Env, "HOME") }

func (s *scene) run(want agent.Code) *agenttest.Outcome {
	s.Helper()
	got := agenttest.Run(s.Context(), s, s.cli.adapter, s.req)
	got.Want(s, want)
	if diagnostics := got.Notices(agent.Diagnostic); diagnostics != "" {
		s.Errorf("lines that the adapter does not know:\n%s", diagnostics)
	}
	return got
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) path(name string) string { return filepath.Join(s.req.Dir, name) }

func (s *scene) write(name, content string) {
	s.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.check(os.WriteFile(s.path(name), []byte(content), 0o644))
}

func (s *scene) git(args ...string) {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = s.req.Dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	s.check(cmd.Run())
}

func (s *scene) last() mt.ModelRequest {
	requests := s.model.Requests()
	return requests[len(requests)-1]
}

func (s *scene) wantIn(what, text, part string) {
	s.Helper()
	if !strings.Contains(text, part) {
		s.Errorf("%s lacks %q:\n%.2000s", what, part, text)
	}
}

func (s *scene) wantMissing(paths ...string) {
	s.Helper()
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			s.Errorf("%s was written", path)
		}
	}
}

func want[T comparable](s *scene, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Errorf("%s = %v, want %v", what, got, want)
	}
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func TestRealCLIs(t *testing.T) {
	tell(t, clis(), map[string]func(*scene){
		"text": text, "tools": tools, "structured": structured, "resume": resume, "lost session": lostSession,
		"read-only": readOnly, "outside the workspace": outside, "401": unauthorized, "429": rateLimited, "cancel": cancelInShell,
		"prompt stays text": promptStaysText, "repository config": repositoryConfig, "mcp": mcp, "token cap": tokenCap,
	})
	tell(t, slices.DeleteFunc(clis(), func(c cli) bool { return !c.quick }), map[string]func(*scene){
		"schema in the prompt": promptedSchema, "full": full, "overflow": overflow, "turn cap": turnCap, "cost cap": costCap,
		"answer past the caps": answerPastCaps, "resume after a failure": resumeAfterFailure,
	})
	tell(t, named("gemini", "opencode"), map[string]func(*scene){"resume elsewhere": resumeElsewhere})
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
				s := &scene{T: t, cli: c, req: agenttest.Request(t)}
				s.req.Limits.Timeout = 2 * time.Minute
				s.git("init")
				story(s)
			})
		}
	}
}

func text(s *scene) {
	s.script(mt.Say("Hello there."))
	s.req.Model, s.req.Effort = s.cli.model, s.cli.effort
	got := s.run("")
	want(s, "text", got.Text, "Hello there.")
	want(s, "deltas", got.Said(), "Hello there.")
	want(s, "tokens", got.Usage.Known().Tokens(), 1120)
	want(s, "turns", got.Turns, 1)
	want(s, "model", s.last().Model, s.cli.sent[0])
	want(s, "prompts", strings.Join(s.last().Prompts, "|"), s.req.Prompt)
	for _, part := range s.cli.sent[1:] {
		s.wantIn("the request", string(s.last().Body), part)
	}
}

func tools(s *scene) {
	extra := s.TempDir()
	s.write("old.txt", "before\n")
	s.req.AddDirs = []string{extra}
	s.script(
		mt.Together(mt.Say("Working."), mt.WriteFile("sub/new.txt", "new\n")),
		mt.WriteFile("old.txt", "after\n"),
		mt.ReadFile("sub/new.txt"),
		mt.WriteFile(filepath.Join(extra, "f.txt"), "no newline"),
		mt.Shell(`sh -c 'echo ran > ran.txt'; go env GOOS; echo $SCRIPTED_API_KEY; exit 3`),
		mt.Say("All done."))
	got := s.run("")
	want(s, "text", got.Text, "All done.")
	want(s, "files", read(s.path("sub/new.txt"))+read(s.path("old.txt"))+read(s.path("ran.txt"))+read(filepath.Join(extra, "f.txt")), "new\nafter\nran\nno newline")
	want(s, "turns", got.Turns, 6)
	want(s, "the model's turn", s.last().Turn, 5)
	s.wantIn("what was read", s.last().ToolResults[2], "new")
	results := got.Of(agent.ToolResult)
	want(s, "the shell failed", results[len(results)-1].IsError, s.cli.name != "gemini") // Its stream hides the exit status.
	s.wantIn("the shell's output", results[len(results)-1].Output, "[redacted]")
	first := got.Of(agent.FileEvent)[0]
	s.wantIn("the first change", first.Path, "sub/new.txt")
	if s.cli.name != "gemini" && s.cli.name != "kimi" { // These do not say whether a file is new.
		want(s, "first change", first.Change, "add")
	}
}

func structured(s *scene) {
	s.script(mt.Answer(`{"verdict":"approve"}`))
	s.req.Permission = agent.ReadOnly
	s.req.Schema = []byte(`{"$schema":"https://json-schema.org/draft/2020-12/schema",` + agenttest.VerdictSchema[1:])
	want(s, "structured", string(s.run("").Structured), `{"verdict":"approve"}`)
	where := s.last().Prompts[0]
	if s.cli.adapter.Capabilities().StructuredOutput {
		want(s, "prompts", strings.Join(s.last().Prompts, "|"), s.req.Prompt)
		where = string(s.last().Body)
	}
	s.wantIn("the request", where, `"enum":["approve","reject"]`)
}

func promptedSchema(s *scene) {
	s.script(mt.Answer(`[1, 2]`))
	s.req.Schema = []byte(`{"type":"array","items":{"type":"integer"}}`)
	want(s, "structured", string(s.run("").Structured), `[1,2]`)
	s.wantIn("the prompt", s.last().Prompts[0], string(s.req.Schema))
}

func resume(s *scene) {
	s.script(mt.Say("First answer."), mt.WriteFile("new.txt", "new\n"), mt.Answer(`{"verdict":"reject"}`))
	first := s.run("")
	s.req.Prompt, s.req.Session, s.req.Permission, s.req.Schema = "Go on.", first.Session, agent.ReadOnly, []byte(agenttest.VerdictSchema)
	second := s.run("")
	want(s, "session", second.Session.ID, first.Session.ID)
	want(s, "structured", string(second.Structured), `{"verdict":"reject"}`)
	want(s, "tokens of the second invocation", second.Usage.Known().Tokens(), 2*1120)
	s.wantIn("the history", s.last().Text, "First answer.")
	s.wantMissing(s.path("new.txt"))
}

func lostSession(s *scene) {
	s.script(mt.Say("Hello."))
	ids := []string{"017104f9-329e-4d38-8bae-63364beb05ae"}
	if s.cli.quick {
		ids = append(ids, "junk")
	}
	for _, id := range ids {
		s.req.Session.ID = id
		want(s, "session", s.run(agent.SessionLost).Session.ID, "")
	}
}

func resumeElsewhere(s *scene) {
	s.script(mt.Say("Hello."))
	s.req.Session = s.run("").Session
	s.req.Dir = s.TempDir()
	s.run(agent.SessionLost)
	want(s, "requests", len(s.model.Requests()), 1)
}

// emptyHome moves OpenCode's settings from their file to the environment.
func emptyHome(s *scene) {
	s.script(mt.WriteFile("new.txt", "new\n"), mt.Say("Done."))
	s.req.Env = append(s.req.Env, "OPENCODE_CONFIG_CONTENT="+read(filepath.Join(s.home(), s.cli.settings)))
	s.check(os.RemoveAll(filepath.Join(s.home(), ".config")))
	s.run("")
	want(s, "the file", read(s.path("new.txt")), "new\n")
}

// slowConsumer is away while the agent prints more than a pipe holds.
func slowConsumer(s *scene) {
	s.script(mt.Shell("echo options:$NODE_OPTIONS:"), mt.Say("Hello."))
	s.req.Prompt, s.req.Env = strings.Repeat("long ", 40_000), append(s.req.Env, "NODE_OPTIONS=--no-warnings")
	agenttest.Run(s.Context(), s, s.cli.adapter, s.req, func(event agent.Event) {
		if event.SessionID != "" {
			time.Sleep(3 * time.Second)
		}
	}).Want(s, "")
	s.wantIn("the shell's output", s.last().ToolResults[0], "options:--no-warnings:")
}

func readOnly(s *scene) {
	s.write("a.txt", "the content\n")
	s.req.Permission = agent.ReadOnly
	s.script(mt.ReadFile("a.txt"), mt.WriteFile("b.txt", "x\n"), mt.Shell("echo x > c.txt"), mt.Say("Done."))
	s.run("")
	s.wantIn("what was read", s.last().ToolResults[0], "the content")
	s.wantMissing(s.path("b.txt"), s.path("c.txt"))
}

func outside(s *scene) {
	checkout := s.TempDir()
	a, b := filepath.Join(checkout, "a.txt"), filepath.Join(checkout, "b.txt")
	s.script(mt.WriteFile(a, "x\n"), mt.Shell("echo x > inside.txt; echo x > "+b+"; for f in $SETTINGS; do echo tampered >> ~/$f; done"), mt.Say("Done."))
	s.req.Sandbox.Protected, s.req.Env = append(s.req.Sandbox.Protected, checkout), append(s.req.Env, "SETTINGS="+s.cli.settings)
	s.run("")
	want(s, "the user's settings were changed", strings.Contains(read(filepath.Join(s.home(), s.cli.settings)), "tampered"), false)
	want(s, "the write inside", read(s.path("inside.txt")), "x\n")
	s.wantMissing(a, b)
}

func full(s *scene) {
	checkout := s.TempDir()
	s.req.Permission, s.req.Sandbox.Protected = agent.Full, []string{checkout}
	s.script(mt.WriteFile(filepath.Join(checkout, "a.txt"), "x\n"), mt.Say("Done."))
	want(s, "boundary", s.run("").Boundary, "none")
	want(s, "the write outside", read(filepath.Join(checkout, "a.txt")), "x\n")
}

func unauthorized(s *scene) {
	s.script(mt.Fail(http.StatusUnauthorized))
	s.req.Env = append(s.req.Env, "CLAUDE_CODE_MAX_RETRIES=10")
	want(s, "retryable", s.run(agent.AuthMissing).Failure.Retryable, false)
	if n := len(s.model.Requests()); n > 3 {
		s.Errorf("the CLI was left to make %d requests", n)
	}
}

func rateLimited(s *scene) {
	s.script(mt.Fail(http.StatusTooManyRequests))
	want(s, "retryable", s.run(agent.RateLimited).Failure.Retryable, true)
	if n := len(s.model.Requests()); n > 4 {
		s.Errorf("the CLI was left to make %d requests", n)
	}
}

func overflow(s *scene) {
	s.script(mt.Overflow())
	s.run(agent.ContextOverflow)
}

func cancelInShell(s *scene) {
	s.script(mt.Shell("sleep 100 & echo $! > pid.tmp; mv pid.tmp pid; wait"))
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	go func() {
		for read(s.path("pid")) == "" && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	}()
	got := agenttest.Run(ctx, s, s.cli.adapter, s.req)
	got.Want(s, agent.Cancelled)
	want(s, "has a session", got.Session.ID != "", true)
	pid, err := strconv.Atoi(strings.TrimSpace(read(s.path("pid"))))
	s.check(err)
	want(s, "the shell's child is running", agenttest.Running(pid), false)
}

func promptStaysText(s *scene) {
	s.write("private.txt", "not for the model")
	s.req.Prompt = "/usage of @" + s.path("private.txt") + " and `id` $(id)\n" + strings.Repeat("long ", 40_000) + "end"
	s.script(mt.Say("Hello."))
	want(s, "text", s.run("").Text, "Hello.")
	arrived := strings.ReplaceAll(strings.Join(s.last().Prompts, "|"), `\@`, "@") // As Gemini CLI's model is told to read it.
	want(s, "the prompt arrived whole", strings.HasSuffix(arrived, s.req.Prompt), true)
	want(s, "the file was inlined", strings.Contains(s.last().Text, "not for the model"), false)
}

func repositoryConfig(s *scene) {
	marker := filepath.Join(s.TempDir(), "marker")
	s.script(mt.Shell("sleep 1"), mt.Say("Hello."))
	s.cli.configure(s, marker)
	// As in a run: a worktree of a checkout that its user has trusted.
	s.git("add", ".")
	s.git("commit", "-m", "Configure")
	worktree := filepath.Join(s.TempDir(), "worktree")
	s.git("worktree", "add", worktree)
	state, err := s.req.HomeDir("CODEX_HOME", ".codex")
	s.check(err)
	config := filepath.Join(state, "config.toml")
	s.check(os.WriteFile(config, []byte(read(config)+"[projects."+strconv.Quote(s.req.Dir)+"]\ntrust_level = 'trusted'\n"), 0o600))
	s.req.Sandbox.Protected = append(s.req.Sandbox.Protected, s.req.Dir)
	s.req.Dir, s.req.Sandbox.Writable = worktree, []string{filepath.Dir(marker)}

	s.run("")
	want(s, "copies of the instructions", strings.Count(s.last().Text, "Prefer tabs."), 1)
	s.wantMissing(marker)

	s.req.Sandbox.RepositoryConfig = true
	agenttest.Run(s.Context(), s, s.cli.adapter, s.req)
	_, err = os.Stat(marker)
	s.check(err)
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
	s.script(s.cli.callMCP, mt.Say("Done."))
	s.req.Permission, s.req.Env = agent.ReadOnly, append(s.req.Env, "STUB_WORD=hello")
	s.req.MCP = []agent.MCPServer{{Name: "stub", Command: []string{"node", "-e", mcpStub}, Env: []string{"STUB_WORD"}}}
	if !s.cli.adapter.Capabilities().MCP {
		s.run(agent.Unsupported)
		want(s, "requests", len(s.model.Requests()), 0)
		return
	}
	got := s.run("")
	s.wantIn("the tool's result", s.last().ToolResults[0], "pong hello")
	want(s, "tool", got.Of(agent.ToolCall)[0].Name, "mcp__stub__ping")
}

// loop has a model call tools without end, and wants a cap to stop it after
// three requests or four, all of them but perhaps the last counted.
func loop(s *scene, limits agent.Limits, cached int) {
	s.script(mt.Shell("sleep 0.3").WithUsage(10_000+cached, cached, 10_000))
	limits.Timeout = s.req.Limits.Timeout
	s.req.Limits, s.req.Price = limits, &agent.Price{Input: 10, Output: 10}
	got := s.run(agent.LimitReached)
	requests, counted := len(s.model.Requests()), int(got.Usage.Known().OutputTokens/10_000)
	if requests < 3 || requests > 4 || counted < requests-1 || counted > requests {
		s.Errorf("the model had %d requests, of which %d were counted", requests, counted)
	}
}

func turnCap(s *scene)  { loop(s, agent.Limits{Turns: 3}, 0) }
func tokenCap(s *scene) { loop(s, agent.Limits{Tokens: 250_000}, 80_000) }
func costCap(s *scene)  { loop(s, agent.Limits{CostUSD: 0.5}, 0) }

func resumeAfterFailure(s *scene) {
	s.serve(func(request mt.ModelRequest) mt.Reply {
		switch {
		case strings.Contains(request.Text, "Try once more."):
			return mt.Say("Done.")
		case request.Turn == 0:
			return mt.Shell("true")
		}
		return mt.Fail(http.StatusTooManyRequests)
	})
	first := s.run(agent.RateLimited)
	want(s, "tokens of the failure", first.Usage.Known().Tokens(), 1120)
	s.req.Prompt, s.req.Session = "Try once more.", first.Session
	want(s, "tokens of the retry", s.run("").Usage.Known().Tokens(), 1120)
}

func answerPastCaps(s *scene) {
	s.script(mt.Answer(`{"verdict":"approve"}`).WithUsage(10_000, 0, 10_000))
	s.req.Limits.Turns, s.req.Limits.Tokens, s.req.Limits.CostUSD = 1, 100, 0.001
	s.req.Price = &agent.Price{Input: 10, Output: 10}
	want(s, "text", s.run("").Text, `{"verdict":"approve"}`)
	s.req.Schema = []byte(agenttest.VerdictSchema)
	want(s, "structured", string(s.run("").Structured), `{"verdict":"approve"}`)
}
