//go:build unix

package command_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/command"
	"github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/proc"
)

func script(text string) command.Adapter {
	return command.Adapter{Command: []string{"/bin/sh", "-c", text}}
}

func TestCommand(t *testing.T) {
	t.Parallel()
	const prompt = "it's `id` and $(id)\n"
	for _, tt := range []struct {
		name, script string
		want         agent.Code
		text, says   string
	}{
		{name: "the prompt stays text", script: "cat", text: prompt},
		{name: "silence is success", script: "true"},
		{name: "failure", script: "printf half; echo broke >&2; exit 3", want: agent.ExecutionFailed, text: "half", says: "status 3 before it finished: broke"},
		{name: "a split character", script: `printf '\303'; sleep 0.1; printf '\251 \377'`, text: "é \uFFFD"},
		{name: "stderr is activity", script: "for i in 1 2 3 4 5 6; do echo . >&2; sleep 0.5; done"},
		{name: "no nesting marker, and a true PWD", script: `test -z "$CLAUDECODE" && test "$PWD" -ef .`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			req := agenttest.Request(t, "PATH=/usr/bin:/bin", "CLAUDECODE=1", "PWD=/")
			req.Prompt, req.Limits.Idle = prompt, 2500*time.Millisecond
			got := agenttest.Run(t.Context(), t, script(tt.script), req)
			got.Want(t, tt.want)
			if got.Text != tt.text || got.Said() != tt.text || !strings.Contains(got.Failure.Message, tt.says) || got.Usage != agent.UnknownUsage() {
				t.Errorf("got %+v, deltas %q, error %q", got.Result, got.Said(), got.Failure.Message)
			}
		})
	}
}

func TestBoundary(t *testing.T) {
	t.Parallel()
	for permission, want := range map[agent.Permission]string{
		agent.ReadOnly:       "granted",
		agent.WorkspaceWrite: "workspace extra granted",
		agent.Full:           "workspace extra granted protected",
	} {
		t.Run(string(permission), func(t *testing.T) {
			t.Parallel()
			req := agenttest.Request(t)
			req.Permission, req.AddDirs = permission, []string{t.TempDir()}
			req.Sandbox = agent.Sandbox{Writable: []string{t.TempDir()}, Protected: []string{t.TempDir()}}
			dirs := []string{req.Dir, req.AddDirs[0], req.Sandbox.Writable[0], req.Sandbox.Protected[0]}
			adapter := script(`for dir; do echo x > "$dir/file"; done; true`)
			adapter.Command = append(append(adapter.Command, "sh"), dirs...)
			got := agenttest.Run(t.Context(), t, adapter, req)
			if proc.Confinement() == "none" {
				if permission == agent.ReadOnly {
					got.Want(t, agent.Unsupported)
					return
				}
				want = "workspace extra granted protected"
			}
			got.Want(t, "")
			var written []string
			for i, name := range []string{"workspace", "extra", "granted", "protected"} {
				if _, err := os.Stat(filepath.Join(dirs[i], "file")); err == nil {
					written = append(written, name)
				}
			}
			if strings.Join(written, " ") != want || (got.Boundary == "none") != strings.Contains(want, "protected") {
				t.Errorf("wrote to %v under boundary %s, want %s", written, got.Boundary, want)
			}
		})
	}
}
