package millrun

import (
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// checkID allows only what is safe in a file name, a git ref and a command line.
func checkID(id string) error {
	const longest = 64
	plain := func(c rune) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' }
	allowed := func(c rune) bool { return plain(c) || c == '-' || c == '_' || c == '.' }
	if len(id) > longest || !plain(rune(id[0])) || strings.Contains(id, "..") || strings.TrimFunc(id, allowed) != "" {
		return agent.Errorf(record.InvalidInput, "%q cannot be a run's id", text.Cut(id, 2*longest)).
			WithHint("use up to %d letters, digits, dots, - and _, starting with a letter or digit", longest)
	}
	return nil
}

func checkPrompt(what, prompt string, maxBytes int) error {
	switch {
	case len(prompt) > maxBytes:
		return agent.Errorf(record.InvalidInput, "the %s has %d KiB; the limit is %d KiB", what, len(prompt)>>10, maxBytes>>10).
			WithHint("put long material in a file in the repository, and name it in the %s", what)
	case strings.TrimSpace(prompt) == "":
		return agent.Errorf(record.InvalidInput, "the %s is empty", what).WithHint("say what you want done")
	case !utf8.ValidString(prompt) || strings.ContainsRune(prompt, 0):
		return agent.Errorf(record.InvalidInput, "the %s is not UTF-8 text", what).WithHint("convert it to UTF-8")
	}
	return nil
}

// checkCount refuses a list that is longer than any real one.
func checkCount(what string, count int) error {
	if count > config.MaxList {
		return agent.Errorf(record.InvalidInput, "there are %d %s; the limit is %d", count, what, config.MaxList)
	}
	return nil
}

// directory returns the real path of a directory; "" is the current one.
func directory(path string) (string, error) {
	dir, err := realPath(path)
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return "", agent.Errorf(record.InvalidInput, "%s is not a directory", path)
	}
	return dir, nil
}

// realPath returns the absolute path of something that exists, with no links in it.
func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
