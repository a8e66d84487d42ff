//go:build unix

package gemini_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/gemini"
	"github.com/millrun/millrun/internal/agenttest"
)

func TestARefusedFolderShowsItsReason(t *testing.T) {
	bin := filepath.Join(t.TempDir(), "gemini")
	agenttest.Must(t, os.WriteFile(bin, []byte("#!/bin/sh\necho \"not trusted, despite $*\" >&2; exit 55\n"), 0o700))
	got := agenttest.Run(t.Context(), t, gemini.Adapter{Bin: bin}, agenttest.Request(t))
	got.Want(t, agent.ExecutionFailed)
	for _, part := range []string{"exit status 55", "not trusted", "--skip-trust"} {
		agenttest.Contains(t, "the error", got.Failure.Message, part)
	}
}
