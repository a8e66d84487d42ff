//go:build unix

package agent_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
)

func TestAProcessThatTheAdapterForgotIsEnded(t *testing.T) {
	t.Parallel()
	ended := make(chan struct{})
	forgetful := inline(func(ctx context.Context, _ *agent.Request, host *agent.Host) (agent.Result, error) {
		out, in := io.Pipe()
		go func() {
			defer close(ended)
			_, _ = host.Exec(context.WithoutCancel(ctx), agent.Process{Args: []string{"sh", "-c", "echo; exec sleep 3600"}, Stdout: in})
		}()
		_, err := out.Read(make([]byte, 1))
		return agent.Result{Text: "done"}, err
	})
	if _, err := agent.Run(t.Context(), forgetful, &agent.Request{Prompt: "p", Dir: t.TempDir()}, nil); err != nil {
		t.Fatal(err)
	}
	<-ended
}

func TestAPanicFailsOnlyTheInvocation(t *testing.T) {
	t.Parallel()
	broken := inline(func(context.Context, *agent.Request, *agent.Host) (agent.Result, error) { panic("boom") })
	_, err := agent.Run(t.Context(), broken, &agent.Request{Prompt: "p", Dir: t.TempDir()}, nil)
	if !errors.Is(err, agent.ExecutionFailed) || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
}

func TestMaskingCannotBreakAValidatedAnswer(t *testing.T) {
	t.Parallel()
	telling := inline(func(context.Context, *agent.Request, *agent.Host) (agent.Result, error) {
		return agent.Result{Text: `{"k":"withheld-value"}`}, nil
	})
	result, err := agent.Run(t.Context(), telling, &agent.Request{
		Prompt: "p", Dir: t.TempDir(), Withheld: []string{"MY_TOKEN=withheld-value"},
		Schema: []byte(`{"type":"object","properties":{"k":{"pattern":"^[a-z-]+$"}}}`),
	}, nil)
	if !errors.Is(err, agent.OutputInvalid) || result.Text != `{"k":"[redacted]"}` {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestAnEndlessStreamIsCut(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("masks 512 MiB")
	}
	talker := inline(func(_ context.Context, _ *agent.Request, host *agent.Host) (agent.Result, error) {
		text := strings.Repeat(" ", agent.MaxContent)
		for range 2 * agent.MaxStream / agent.MaxContent {
			host.Emit(agent.Event{Type: agent.TextDelta, Text: text})
		}
		return agent.Result{Text: "done"}, nil
	})
	var size, warnings int
	_, err := agent.Run(t.Context(), talker, &agent.Request{Prompt: "p", Dir: t.TempDir()}, func(event agent.Event) {
		if size += len(event.Text); event.Level == agent.Warning {
			warnings++
		}
	})
	if err != nil || size > agent.MaxStream || warnings != 1 {
		t.Errorf("got %d bytes, %d warnings, %v", size, warnings, err)
	}
}
