package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/agent/command"
	"github.com/millrun/millrun/internal/agenttest"
)

// inline is an adapter that runs in this process.
type inline func(context.Context, *agent.Request, *agent.Host) (agent.Result, error)

func (inline) Capabilities() agent.Capabilities {
	return agent.Capabilities{Usage: true, ReadOnly: true}
}
func (inline) Locate([]string) error { return nil }
func (f inline) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	return f(ctx, req, host)
}

func TestAdmit(t *testing.T) {
	t.Parallel()
	missing := command.Adapter{Command: []string{"no-such-program"}}
	for _, tt := range []struct {
		name    string
		adapter agent.Adapter
		req     agent.Request
		want    agent.Code
	}{
		{"no prompt or directory is needed", inline(nil), agent.Request{}, ""},
		{"permission", inline(nil), agent.Request{Permission: "root"}, agent.InvalidRequest},
		{"negative limit", inline(nil), agent.Request{Limits: agent.Limits{Turns: -1}}, agent.InvalidRequest},
		{"schema", inline(nil), agent.Request{Schema: []byte(`{"type":7}`)}, agent.InvalidRequest},
		{"a session that reads as a flag", codex.Adapter{}, agent.Request{Session: agent.Session{ID: "--last"}}, agent.InvalidRequest},
		{"MCP name", codex.Adapter{}, agent.Request{MCP: []agent.MCPServer{{Name: "a.b", Command: []string{"x"}}}}, agent.InvalidRequest},
		{"resume", missing, agent.Request{Session: agent.Session{ID: "s"}}, agent.Unsupported},
		{"model", missing, agent.Request{Model: "m"}, agent.Unsupported},
		{"effort", missing, agent.Request{Effort: "low"}, agent.Unsupported},
		{"unknown effort", claude.Adapter{}, agent.Request{Effort: "huge"}, agent.Unsupported},
		{"MCP", missing, agent.Request{MCP: []agent.MCPServer{{Name: "a", Command: []string{"x"}}}}, agent.Unsupported},
		{"tokens without usage", missing, agent.Request{Limits: agent.Limits{Tokens: 1}}, agent.Unsupported},
		{"dollars without usage", missing, agent.Request{Limits: agent.Limits{CostUSD: 1}, Price: &agent.Price{}}, agent.Unsupported},
		{"dollars without a price", inline(nil), agent.Request{Limits: agent.Limits{CostUSD: 1}}, agent.Unsupported},
		{"dollars with a price", inline(nil), agent.Request{Limits: agent.Limits{CostUSD: 1}, Price: &agent.Price{}}, ""},
		{"no command", command.Adapter{}, agent.Request{Permission: agent.Full}, agent.Unavailable},
		{"command not installed", missing, agent.Request{Permission: agent.Full}, agent.Unavailable},
		{"claude not installed", claude.Adapter{}, agent.Request{}, agent.Unavailable},
		{"codex not installed", codex.Adapter{}, agent.Request{}, agent.Unavailable},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tt.req.Env = []string{"PATH=" + t.TempDir()}
			if err := agent.Admit(tt.adapter, &tt.req); (err != nil || tt.want != "") && !errors.Is(err, tt.want) {
				t.Errorf("Admit = %v, want code %q", err, tt.want)
			}
		})
	}
}

func TestTimeLimits(t *testing.T) {
	t.Parallel()
	text := agent.Event{Type: agent.TextDelta, Text: "word\n"}
	call := agent.Event{Type: agent.ToolCall, ID: "1", Name: "shell", Message: "make\nmore"}
	retry := agent.Event{Type: agent.Status, Level: agent.Warning, Message: "retrying"}
	for _, tt := range []struct {
		name    string
		first   []agent.Event
		repeat  []agent.Event // Every 30 s.
		consume time.Duration
		want    agent.Code
		after   time.Duration
		says    string
	}{
		{name: "silence", want: agent.Stalled, after: time.Minute, says: "no output"},
		{name: "retries are no progress", repeat: []agent.Event{retry}, want: agent.Stalled, after: time.Minute, says: "then retrying"},
		{name: "an open tool has longer", first: []agent.Event{call}, want: agent.Stalled, after: 3 * time.Minute, says: "shell: make"},
		{name: "a closed one has not", first: []agent.Event{call, {Type: agent.ToolResult, ID: "1"}}, want: agent.Stalled, after: time.Minute, says: "result"},
		{name: "progress lasts until the timeout", repeat: []agent.Event{text}, want: agent.Timeout, after: time.Hour, says: "text from the model"},
		{name: "a slow consumer is no stall", first: []agent.Event{retry}, consume: 10 * time.Minute, want: agent.Stalled, after: 11 * time.Minute},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				req, start := agenttest.Request(t), time.Now()
				req.Limits = agent.Limits{Idle: time.Minute, Timeout: time.Hour}
				got := agenttest.Run(t.Context(), t, inline(func(ctx context.Context, _ *agent.Request, host *agent.Host) (agent.Result, error) {
					for events := tt.first; ctx.Err() == nil; events = tt.repeat {
						for _, event := range events {
							host.Emit(event)
						}
						select {
						case <-ctx.Done():
						case <-time.After(30 * time.Second):
						}
					}
					return agent.Result{}, ctx.Err()
				}), req, func(event agent.Event) {
					if event.Type == agent.Status {
						time.Sleep(tt.consume)
					}
				})
				got.Want(t, tt.want)
				if took := time.Since(start); (took - tt.after).Abs() > 5*time.Second {
					t.Errorf("ended after %v, want %v", took, tt.after)
				}
				if !strings.Contains(got.Failure.Message, tt.says) || got.Failure.Hint == "" {
					t.Errorf("error = %q, want %q and a hint", &got.Failure, tt.says)
				}
			})
		})
	}
}

func TestCaps(t *testing.T) {
	t.Parallel()
	// Each of five turns uses 100 tokens, which cost $1; all but the last call a tool.
	worker := inline(func(ctx context.Context, _ *agent.Request, host *agent.Host) (agent.Result, error) {
		for turn := int64(1); ; turn++ {
			if host.Turn(); ctx.Err() != nil {
				return agent.Result{}, ctx.Err()
			}
			host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(agent.TokenUsage(100*turn, 0, 0))})
			if turn == 5 {
				return agent.Result{Text: "done"}, nil
			}
			host.Emit(agent.Event{Type: agent.ToolCall})
		}
	})
	for _, tt := range []struct {
		limits agent.Limits
		want   agent.Code
		turns  int
	}{
		{agent.Limits{Turns: 2}, agent.LimitReached, 2},
		{agent.Limits{Tokens: 250}, agent.LimitReached, 3},
		{agent.Limits{CostUSD: 1.5}, agent.LimitReached, 2},
		{agent.Limits{Turns: 5, Tokens: 450, CostUSD: 4.5}, "", 5},
	} {
		req := agenttest.Request(t)
		req.Limits, req.Price = tt.limits, &agent.Price{Input: 10_000}
		got := agenttest.Run(t.Context(), t, worker, req)
		got.Want(t, tt.want)
		if got.Turns != tt.turns || got.Usage.Known().CostUSD != float64(tt.turns) || (got.Usage.CostSource == agent.CostEstimated) != (tt.want == "") {
			t.Errorf("under %+v: %d turns using %+v, want %d", tt.limits, got.Turns, got.Usage, tt.turns)
		}
	}
}

func TestSecretsAndSizes(t *testing.T) {
	t.Parallel()
	const secret = "zq8Kd93mfPw7Lx2v"
	atCut := strings.Repeat("é", agent.MaxContent/2-5) + secret + strings.Repeat("é", agent.MaxContent)
	got := agenttest.Run(t.Context(), t, inline(func(_ context.Context, _ *agent.Request, host *agent.Host) (agent.Result, error) {
		for _, event := range []agent.Event{
			{Type: agent.TextDelta, Text: "it is " + secret[:8]},
			{Type: agent.Status, Message: secret + "\xff"},
			{Type: agent.TextDelta, Text: secret[8:] + "."},
			{Type: agent.ToolCall, Message: secret, Input: []byte(`{"a":"` + secret + "\xff\"}")},
			{Type: agent.ToolCall, Input: []byte(`{"` + secret)},
			{Type: agent.FileEvent, Path: secret},
			{Type: agent.ToolResult, Output: atCut},
			{Type: agent.RunFinished},
		} {
			host.Emit(event)
		}
		return agent.Result{Text: secret}, agent.Errorf(agent.ProviderError, "%s", secret).WithHint("%s", secret)
	}), agenttest.Request(t, "MY_TOKEN="+secret))
	all, err := json.Marshal(got)
	if err != nil || !utf8.Valid(all) || strings.Contains(string(all), secret[:6]) || strings.Contains(string(all), secret[8:]) {
		t.Errorf("the outcome leaks or is malformed (%v): %.2000s", err, all)
	}
	if said := got.Said(); said != "it is [redacted]." {
		t.Errorf("deltas = %q", said)
	}
	if cut := got.Of(agent.ToolResult)[0]; !cut.Truncated || len(cut.Output) > agent.MaxContent || !utf8.ValidString(cut.Output) {
		t.Errorf("a long output came as %d bytes, truncated: %v", len(cut.Output), cut.Truncated)
	}
	if n := len(got.Of(agent.RunFinished)); n != 1 {
		t.Errorf("%d run_finished events, want 1", n)
	}
}

func TestSchemaGoesIntoThePrompt(t *testing.T) {
	t.Parallel()
	req := agenttest.Request(t)
	req.Schema = []byte(agenttest.VerdictSchema)
	got := agenttest.Run(t.Context(), t, inline(func(_ context.Context, got *agent.Request, _ *agent.Host) (agent.Result, error) {
		if !strings.HasSuffix(got.Prompt, agenttest.VerdictSchema+"\n\n"+req.Prompt) {
			t.Errorf("prompt = %q", got.Prompt)
		}
		return agent.Result{Text: `So: {"verdict": "reject", "notes": null}`}, nil
	}), req)
	if string(got.Structured) != `{"verdict":"reject"}` {
		t.Errorf("structured = %s (%v)", got.Structured, &got.Failure)
	}
}

func TestNothingIsLaunched(t *testing.T) {
	t.Parallel()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	agenttest.Run(cancelled, t, inline(nil), agenttest.Request(t)).Want(t, agent.Cancelled)
	agenttest.Run(t.Context(), t, inline(nil), &agent.Request{Prompt: " ", Dir: t.TempDir()}).Want(t, agent.InvalidRequest)
	agenttest.Run(t.Context(), t, inline(nil), &agent.Request{Prompt: "hi", Dir: "."}).Want(t, agent.InvalidRequest)
}
