// Package gittest makes git repositories for tests, apart from the settings of
// whoever runs them.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Env returns an environment with a temporary home and a git identity. Its PATH
// has only git, go and the basic shell tools, so no installed agent is found.
func Env(t testing.TB) []string {
	t.Helper()
	home := t.TempDir()
	return append(settings(), "HOME="+home, "USERPROFILE="+home, "PATH="+toolPath(t))
}

func settings() []string {
	env := []string{
		"GORACE=atexit_sleep_ms=0", // Or, under the race detector, each command of ours would linger for a second.
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	for _, name := range []string{"SystemRoot", "PATHEXT", "TEMP", "TMPDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// toolPath links the tools into a folder of their own, since theirs may hold
// agents too. Windows programs need their own folders.
func toolPath(t testing.TB) string {
	t.Helper()
	dirs := []string{t.TempDir()}
	for name := range strings.FieldsSeq("git go sh bash env awk cat mktemp chmod cp echo false grep head ln ls mkdir mv printf rm sed sleep tail test touch tr true wc") {
		path, err := exec.LookPath(name)
		switch {
		case err != nil:
		case runtime.GOOS == "windows":
			dirs = append(dirs, filepath.Dir(path))
		default:
			if err := os.Symlink(path, filepath.Join(dirs[0], name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return strings.Join(slices.Compact(dirs), string(filepath.ListSeparator))
}

// New returns a repository on the branch main, with one commit holding files.
func New(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	Write(t, dir, files)
	Git(t, dir, "init", "--quiet", "--template=", "--initial-branch=main")
	Git(t, dir, "add", "--all", "--force")
	Git(t, dir, "commit", "--quiet", "--allow-empty", "--message=Start")
	return dir
}

// Write writes files, named by slash-separated paths, under dir. One that
// begins with #! is executable.
func Write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			t.Fatal(err)
		}
	}
}

// Git runs git in dir and returns its output without the final newline. A
// failure ends the test.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(settings(), "GIT_CONFIG_GLOBAL="+os.DevNull, "PATH="+os.Getenv("PATH"))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimRight(string(out), "\n")
}
