//go:build integration

// Package realcli lets tests drive the pinned agent CLIs, which
// scripts/install-agents installs, against a scripted model. The CLIs get a
// made-up key, a temporary home and nothing of the caller's environment but the
// way to Go and git.
package realcli

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/conformance"
	"github.com/millrun/millrun/millruntest"
)

// Key is the made-up API key that every CLI is given.
const Key = millruntest.Key

// Env returns a whole environment in which every pinned CLI talks to the model
// at modelURL.
func Env(tb testing.TB, modelURL string) []string {
	tb.Helper()
	home := tb.TempDir()
	scripted, err := conformance.PointAt(modelURL, home)
	if err != nil {
		tb.Fatal(err)
	}
	return slices.Concat(Programs(tb), scripted, []string{"HOME=" + home, "TMPDIR=" + tb.TempDir()})
}

// Programs returns the variables that lead to the pinned CLIs, Go and git. A CLI
// that is not installed fails the test.
func Programs(tb testing.TB) []string {
	tb.Helper()
	bin, tools := pinned(tb), tb.TempDir()
	// Links, since the directories that hold these may hold other agents too.
	for _, name := range []string{"go", "git"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(tools, name))
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	env := []string{"PATH=" + strings.Join([]string{bin, tools, "/usr/bin", "/bin"}, string(os.PathListSeparator))}
	for _, name := range []string{"claude", "codex", "gemini", "opencode", "kimi"} {
		env = append(env, strings.ToUpper(name)+"_BIN="+filepath.Join(bin, name))
	}
	return env
}

// pinned returns the directory of the installed CLIs.
func pinned(tb testing.TB) string {
	tb.Helper()
	_, source, _, _ := runtime.Caller(0)
	bin := filepath.Join(filepath.Dir(source), "..", "..", ".tools", "agents", "bin")
	for _, name := range []string{"node", "claude", "codex", "gemini", "opencode", "kimi"} {
		if _, err := exec.LookPath(filepath.Join(bin, name)); err != nil {
			tb.Fatalf("%v\nrun scripts/install-agents", err)
		}
	}
	return bin
}
