package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/internal/agenttest"
)

func dialects(bin string) map[string]agent.Adapter {
	return map[string]agent.Adapter{"claude": claude.Adapter{Bin: bin}, "codex": codex.Adapter{Bin: bin}}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	adapters := dialects(agenttest.Fake(t))
	for _, tt := range []struct {
		name, env string
		limits    agent.Limits
		prompt    string
		// cancel ends the invocation at its first text.
		cancel bool
		want   agent.Code
		text   string
		// says is a part of the error or of a notice.
		says string
	}{
		{name: "no exit after the result", env: "FAKE_FAULT=no-exit", text: "hi!", says: "did not exit"},
		{name: "exit 1 after success", env: "FAKE_EXIT=1", text: "hi!", says: "exit status 1"},
		{name: "exit 0 without a result", env: "FAKE_FAULT=no-terminal", want: agent.ExecutionFailed},
		{name: "exit 0 with a failed result", env: "FAKE_FAULT=error-result", want: agent.ExecutionFailed, says: "fake failure"},
		{name: "silence after a tool", env: "FAKE_FAULT=hang FAKE_TOOL_OUTPUT=x", limits: agent.Limits{Idle: 2 * time.Second}, want: agent.Stalled},
		{name: "timeout, SIGTERM ignored", env: "FAKE_FAULT=hang,ignore-term,setsid-child", limits: agent.Limits{Timeout: 2 * time.Second}, want: agent.Timeout},
		{name: "cancel", env: "FAKE_FAULT=hang FAKE_TOOL_OUTPUT=x", cancel: true, want: agent.Cancelled},
		{name: "a server is left holding stdout", env: "FAKE_FAULT=setsid-child,hold-stdout", text: "hi!"},
		{name: "a prompt past the limit of an argument", prompt: strings.Repeat("line\n", 1<<18), text: "hi!"},
		{name: "stdin is never read", env: "FAKE_FAULT=no-stdin", prompt: strings.Repeat("line\n", 1<<18), text: "hi!"},
		{name: "a line that is not JSON", env: "FAKE_FAULT=garbage", text: "hi!", says: "this line is not JSON"},
		{name: "invalid UTF-8", env: "FAKE_FAULT=bad-utf8", text: "before \uFFFD\uFFFD\uFFFD after"},
		{name: "split characters", env: "FAKE_FAULT=split-utf8", text: "héllo 世界 🙂"},
		{name: "a flood on stderr", env: "FAKE_FAULT=stderr-flood,no-terminal FAKE_STDERR_MB=16", want: agent.ExecutionFailed, says: "noise"},
	} {
		for dialect, adapter := range adapters {
			t.Run(tt.name+"/"+dialect, func(t *testing.T) {
				t.Parallel()
				req := agenttest.Request(t, strings.Fields(tt.env)...)
				pids, args := filepath.Join(req.Dir, "pids"), filepath.Join(req.Dir, "args")
				req.Env = append(req.Env, "FAKE_TEXT=hi!", "FAKE_LINGER_MS=600000", "FAKE_PIDS="+pids, "FAKE_ARGS="+args)
				req.Limits, req.Prompt = tt.limits, req.Prompt+tt.prompt
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				got := agenttest.Run(ctx, t, adapter, req, func(event agent.Event) {
					if tt.cancel && event.Type == agent.TextDelta {
						cancel()
					}
				})
				got.Want(t, tt.want)
				if got.Text != tt.text || got.Session.ID == "" || (got.Usage.InputTokens == nil && tt.want == "") {
					t.Errorf("result = %+v, want text %q, a session and usage", got.Result, tt.text)
				}
				if said := got.Failure.Message + got.Notices(agent.Warning) + got.Notices(agent.Diagnostic); !strings.Contains(said, tt.says) || len(said) > 4<<10 {
					t.Errorf("said %q, want a short text with %q", said, tt.says)
				}
				if strings.Contains(readFile(t, args), "Do the task") {
					t.Error("the prompt is in an argument")
				}
				for word := range strings.FieldsSeq(readFile(t, pids)) {
					if pid, err := strconv.Atoi(word); err == nil && agenttest.Running(pid) {
						t.Errorf("process %d outlived the invocation", pid)
					}
				}
			})
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestStreamLimits(t *testing.T) {
	t.Parallel()
	adapter := codex.Adapter{Bin: agenttest.Fake(t)}
	replay := func(t *testing.T, lines string) *agenttest.Outcome {
		path := filepath.Join(t.TempDir(), "stream.jsonl")
		if err := os.WriteFile(path, []byte(lines+`{"type":"turn.completed"}`), 0o600); err != nil {
			t.Fatal(err)
		}
		return agenttest.Run(t.Context(), t, adapter, agenttest.Request(t, "FAKE_REPLAY="+path))
	}
	const message = `{"type":"item.completed","item":{"type":"agent_message","text":"hi"}}` + "\r\n"

	t.Run("a line of 64 MiB", func(t *testing.T) {
		got := agenttest.Run(t.Context(), t, adapter, agenttest.Request(t, "FAKE_SIZE=67108864"))
		got.Want(t, "")
		if delta := got.Of(agent.TextDelta)[0]; !delta.Truncated || !got.Truncated || len(got.Text) != agent.MaxAnswer {
			t.Errorf("answer of %d bytes, truncated: %v; delta truncated: %v", len(got.Text), got.Truncated, delta.Truncated)
		}
	})
	t.Run("an earlier message does not stand in for a lost one", func(t *testing.T) {
		replay(t, message+strings.Repeat("x", agent.MaxLine+1)+"\n").Want(t, agent.OutputInvalid)
	})
	t.Run("diagnostics are bounded", func(t *testing.T) {
		got := replay(t, strings.Repeat(`{"type":"new"}`+"\n", 5000)+message)
		got.Want(t, "")
		if n := strings.Count(got.Notices(agent.Diagnostic), "\n"); n != 101 {
			t.Errorf("%d diagnostics, want 100 and a mark", n)
		}
	})
	t.Run("a slow consumer loses nothing", func(t *testing.T) {
		req := agenttest.Request(t, "FAKE_EVENTS=200", "FAKE_TEXT=word\n")
		got := agenttest.Run(t.Context(), t, adapter, req, func(agent.Event) { time.Sleep(10 * time.Millisecond) })
		got.Want(t, "")
		if got.Said() != strings.Repeat("word\n", 200) {
			t.Errorf("got %d bytes of text, want 1000", len(got.Said()))
		}
	})
}
