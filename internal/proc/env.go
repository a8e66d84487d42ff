package proc

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// Getenv returns the value of name in env, where the last entry wins. A nil env
// is this process's environment.
func Getenv(env []string, name string) string {
	if env == nil {
		return os.Getenv(name)
	}
	for _, entry := range slices.Backward(env) {
		if key, value, _ := strings.Cut(entry, "="); sameVariable(key, name) {
			return value
		}
	}
	return ""
}

func sameVariable(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

// childEnv returns a copy of env without millrun's own credentials, and without
// the markers by which an agent concludes that it runs inside another.
func childEnv(env []string, dir string) []string {
	if env == nil {
		env = os.Environ()
	}
	withheld := []string{
		"MILLRUN_TOKEN", "MILLRUN_DATABASE_URL",
		"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SESSION_ID",
		"CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID",
		"GEMINI_CLI", "OPENCODE", "OPENCODE_PID", "PWD",
	}
	kept := slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(withheld, func(name string) bool { return sameVariable(key, name) })
	})
	return append(kept, "PWD="+dir)
}
