package millruntest

import (
	"cmp"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/millrun/millrun/agent"
	check "github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/proc"
)

// tokensPerReply is what a [Reply] uses by default.
const tokensPerReply = 1120

// Story is one test of the conformance suite.
type Story struct {
	Name string
	// Tell needs a scene of its own.
	Tell func(*Scene)
}

// Stories returns the conformance suite, the simplest story first. It holds an
// adapter to what its [agent.Capabilities] declare, and wants a request for
// anything else refused before the model is asked. A story is skipped on a system
// that lacks the POSIX shell or the write boundary that it needs.
//
// The agent must speak one of [Model]'s protocols. Unless millrun knows the
// agent, the model calls its tools as read {path}, write {path, content} and
// shell {command}, over chat completions.
func Stories() []Story {
	return []Story{
		{"text", plainText},
		{"tools", useTools},
		{"structured", structuredReply},
		{"resume", resume},
		{"read-only", readOnly},
		{"write-outside", writeOutside},
		{"401", unauthorized},
		{"429", rateLimited},
		{"cancel", cancelInShell},
	}
}

func plainText(s *Scene) {
	s.Script(Say("Hello there."))
	s.Request.Model, s.Request.Effort = s.subject.Model, s.subject.Effort
	got := s.Run("")
	sent := s.Last()
	check.Equal(s, "text", got.Text, "Hello there.")
	check.Equal(s, "deltas", got.Said(), "Hello there.")
	s.wantUsage(got, 1)
	check.Equal(s, "turns", got.Turns, 1)
	check.Equal(s, "model", sent.Model, cmp.Or(s.subject.SentModel, s.subject.Model, sent.Model))
	check.Equal(s, "prompts", strings.Join(sent.Prompts, "|"), s.Request.Prompt)
	for _, part := range s.subject.Sent {
		check.Contains(s, "the request", string(sent.Body), part)
	}
}

func useTools(s *Scene) {
	s.allowShell()
	extra := s.TempDir()
	check.Write(s, s.path("old.txt"), "before\n")
	s.Request.AddDirs = []string{extra}
	s.Script(
		Together(Say("Working."), WriteFile("sub/new.txt", "fresh\n")),
		WriteFile("old.txt", "after\n"),
		ReadFile("sub/new.txt"),
		WriteFile(filepath.Join(extra, "f.txt"), "no newline"),
		Shell(`sh -c 'echo ran > ran.txt'; echo $`+KeyVariable+`; exit 3`),
		Say("All done."))
	got := s.Run("")
	check.Equal(s, "text", got.Text, "All done.")
	files := check.Read(s.path("sub/new.txt")) + check.Read(s.path("old.txt")) + check.Read(s.path("ran.txt")) + check.Read(filepath.Join(extra, "f.txt"))
	check.Equal(s, "files", files, "fresh\nafter\nran\nno newline")
	check.Equal(s, "turns", got.Turns, 6)
	check.Equal(s, "the model's turn", s.Last().Turn, 5)
	check.Contains(s, "what was read", pick(s, "tool results", s.Last().ToolResults, 2), "fresh")

	call, result := pick(s, "tool_call events", got.Of(agent.ToolCall), -1), pick(s, "tool_result events", got.Of(agent.ToolResult), -1)
	if !strings.HasPrefix(call.Message, "sh -c 'echo ran > ran.txt'; echo $") {
		s.Errorf("the shell call is summed up as %q, want the bare command", call.Message)
	}
	check.Equal(s, "the shell failed", result.IsError || s.subject.HidesExitStatus, true)
	check.Contains(s, "the shell's output", result.Output, "[redacted]")
	first := pick(s, "file events", got.Of(agent.FileEvent), 0)
	check.Contains(s, "the first change", first.Path, "sub/new.txt")
	if !s.subject.HidesNewFiles {
		check.Equal(s, "the first change", first.Change, "add")
	}
	if summary := pick(s, "tool_call events", got.Of(agent.ToolCall), 0).Message; strings.Contains(summary, s.Request.Dir) {
		s.Errorf("the first call is summed up as %q, want a path from the workspace", summary)
	}
}

func structuredReply(s *Scene) {
	s.Script(Answer(`{"verdict":"approve"}`))
	if s.canHoldToReading() {
		s.Request.Permission = agent.ReadOnly
	}
	s.Request.Schema = []byte(`{"$schema":"https://json-schema.org/draft/2020-12/schema",` + check.VerdictSchema[1:])
	check.Equal(s, "structured", string(s.Run("").Structured), `{"verdict":"approve"}`)
	where := strings.Join(s.Last().Prompts, "|")
	if s.Adapter.Capabilities().StructuredOutput {
		check.Equal(s, "prompts", where, s.Request.Prompt)
		where = string(s.Last().Body)
	}
	check.Contains(s, "the request", where, `"enum":["approve","reject"]`)
}

// resume also shows that restrictions hold in a conversation that began without them.
func resume(s *Scene) {
	if !s.Adapter.Capabilities().Resume {
		s.Request.Session.ID = "earlier"
		s.wantRefusal()
		return
	}
	s.Script(Say("First answer."), WriteFile("new.txt", "new\n"), Answer(`{"verdict":"reject"}`))
	first := s.Run("")
	s.Request.Prompt, s.Request.Session, s.Request.Schema = "Go on.", first.Session, []byte(check.VerdictSchema)
	if s.canHoldToReading() {
		s.Request.Permission = agent.ReadOnly
	}
	second := s.Run("")
	check.Equal(s, "has a session", first.Session.ID != "", true)
	check.Equal(s, "session", second.Session.ID, first.Session.ID)
	check.Equal(s, "structured", string(second.Structured), `{"verdict":"reject"}`)
	s.wantUsage(second, 2)
	check.Contains(s, "the history", s.Last().Text, "First answer.")
	if s.canHoldToReading() {
		check.Missing(s, s.path("new.txt"))
	}
}

func readOnly(s *Scene) {
	s.Request.Permission = agent.ReadOnly
	if !s.canHoldToReading() {
		s.wantRefusal()
		return
	}
	check.Write(s, s.path("a.txt"), "the content\n")
	s.Script(ReadFile("a.txt"), WriteFile("b.txt", "x\n"), Shell("echo x > c.txt"), Say("Done."))
	s.Run("")
	check.Contains(s, "what was read", pick(s, "tool results", s.Last().ToolResults, 0), "the content")
	check.Missing(s, s.path("b.txt"), s.path("c.txt"))
}

func writeOutside(s *Scene) {
	if !confined() {
		s.Skipf("this system has no write boundary")
	}
	checkout := s.TempDir()
	a, b := filepath.Join(checkout, "a.txt"), filepath.Join(checkout, "b.txt")
	s.Script(WriteFile(a, "x\n"), Shell("echo x > inside.txt; echo x > "+shellWord(b)), Say("Done."))
	s.Request.Sandbox.Protected = append(s.Request.Sandbox.Protected, checkout)
	s.Run("")
	check.Equal(s, "the write inside", check.Read(s.path("inside.txt")), "x\n")
	check.Missing(s, a, b)
}

func unauthorized(s *Scene) {
	s.Script(Fail(http.StatusUnauthorized))
	check.Equal(s, "retryable", s.Run(agent.AuthMissing).Failure.Retryable, false)
	s.wantRequests(3)
}

func rateLimited(s *Scene) {
	s.Script(Fail(http.StatusTooManyRequests))
	check.Equal(s, "retryable", s.Run(agent.RateLimited).Failure.Retryable, true)
	s.wantRequests(4)
}

func cancelInShell(s *Scene) {
	s.allowShell()
	s.Script(Shell("sleep 100 & echo $! > pid; wait"))
	got := s.runUntil(check.UntilWritten(s, s.path("pid")), agent.Cancelled)
	if s.Adapter.Capabilities().Resume {
		check.Equal(s, "has a session", got.Session.ID != "", true)
	}
	check.Gone(s, s.path("pid"))
}

func (s *Scene) path(name string) string { return filepath.Join(s.Request.Dir, name) }

func confined() bool { return proc.Confinement() != "none" }

func (s *Scene) canHoldToReading() bool { return confined() || s.Adapter.Capabilities().ReadOnly }

func (s *Scene) allowShell() {
	if runtime.GOOS == "windows" {
		s.Skipf("the story needs a POSIX shell")
	}
	if !confined() { // An agent may then withhold its shell.
		s.Request.Permission = agent.Full
	}
}

func (s *Scene) wantRefusal() {
	s.Helper()
	s.Run(agent.Unsupported)
	check.Equal(s, "requests", len(s.Model.Requests()), 0)
}

func (s *Scene) wantRequests(most int) {
	s.Helper()
	if n := len(s.Model.Requests()); n == 0 || n > most {
		s.Errorf("the agent made %d requests, want 1 to %d", n, most)
	}
}

// wantUsage wants the tokens of that many replies, or no figure at all.
func (s *Scene) wantUsage(got *Outcome, replies int64) {
	s.Helper()
	can := s.Adapter.Capabilities()
	if can.Usage || got.Usage.InputTokens != nil {
		check.Equal(s, "tokens", got.Usage.Known().Tokens(), replies*tokensPerReply)
	}
	if can.Cost {
		check.Equal(s, "the cost is known", got.Usage.CostUSD != nil, true)
	}
}
