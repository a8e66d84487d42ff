package gemini

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/instructions"
	"github.com/millrun/millrun/internal/proc"
)

const maxDotenv = 1 << 20

// shadowDotenv returns empty variables that stand in the way of a repository's
// own. Gemini CLI loads .env files whatever it is told, but overrides nothing.
// Ordinary variables in .env stay, since the project's programs need them.
func shadowDotenv(req *agent.Request) []string {
	var env []string
	for _, dir := range instructions.Dirs(req.Dir) {
		ordinary := slices.DeleteFunc(variablesIn(filepath.Join(dir, ".env")), func(name string) bool { return !steers(name) })
		for _, name := range append(ordinary, variablesIn(filepath.Join(dir, ".gemini", ".env"))...) {
			if proc.Getenv(req.Env, name) == "" {
				env = append(env, name+"=")
			}
		}
	}
	return env
}

// steers reports whether a variable could redirect Gemini CLI's key, or have
// it or its helpers run code.
func steers(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasSuffix(name, "_PROXY") || slices.ContainsFunc(
		[]string{"GEMINI_", "GOOGLE_GEMINI_", "GOOGLE_VERTEX_", "GOOGLE_GENAI_", "CODE_ASSIST_", "SANDBOX", "OTEL_", "GIT_", "LD_", "DYLD_", "BASH_ENV", "RIPGREP_", "NODE_OPTIONS", "NODE_TLS_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// variablesIn returns every word of a file that may be the name in an
// assignment. One too many does no harm.
func variablesIn(path string) []string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxDotenv)) // What we cannot read, nor can it.
	var names []string
	for line := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
		words := strings.FieldsFunc(strings.TrimPrefix(line, "export"), func(r rune) bool { return strings.ContainsRune("=: \t\x00", r) })
		if len(words) > 0 && line[0] != '#' {
			names = append(names, words[0])
		}
	}
	return names
}
