// Package check detects a project's set-up and checks, and runs them.
package check

import (
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const (
	operators  = "&|;<>`\n"
	maxCommand = 64 << 10
)

// Split cuts one command line into words. Quotes group words; a backslash
// escapes a quote, a space, an operator or itself, and is otherwise kept.
// Nothing is expanded, and unquoted shell syntax is refused. Leading NAME=value
// words are returned too: they are the command's environment.
func Split(line string) ([]string, error) {
	if len(line) > maxCommand {
		return nil, agent.Errorf(record.InvalidConfig, "the command %.40q… is over the limit of %d KiB", line, maxCommand>>10).WithHint("put it in a script")
	}
	line = strings.TrimSpace(line)
	var (
		words  []string
		word   strings.Builder
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == 0:
			return nil, agent.Errorf(record.InvalidConfig, "the command %q holds a NUL character", line)
		case c == '\\' && i+1 < len(line) && escapable(line[i+1], quote):
			i++
			word.WriteByte(line[i])
		case c == quote:
			quote = 0
		case quote != 0:
			word.WriteByte(c)
		case c == '\'' || c == '"':
			quote = c
		case strings.IndexByte(operators, c) >= 0 || strings.HasPrefix(line[i:], "$("):
			return nil, agent.Errorf(record.InvalidConfig, "the command %q has shell syntax at %.8q, but runs without a shell", line, line[i:]).
				WithHint("write separate checks, or name a shell: sh -c %s", quoted(line))
		case text.Lookalike(line[i:]) != "":
			return nil, agent.Errorf(record.InvalidConfig, "the command %q has %s", line, text.Lookalike(line[i:])).
				WithHint("type it again; if the character is meant, put its word in straight quotes")
		case c == ' ' || c == '\t':
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, agent.Errorf(record.InvalidConfig, "the command %q has an unclosed quote", line).WithHint("add the closing %c", quote)
	}
	words = append(words, word.String())
	if _, args := cutAssignments(words); len(args) == 0 || args[0] == "" {
		return nil, agent.Errorf(record.InvalidConfig, "the command %q names no program", line).WithHint("write a command, such as `npm test`")
	}
	return words, nil
}

func escapable(c, quote byte) bool {
	switch quote {
	case '\'':
		return false
	case '"':
		return strings.IndexByte("\"\\$`", c) >= 0
	}
	return strings.IndexByte(operators+"\"'\\$ ()*", c) >= 0
}

// cutAssignments separates the leading NAME=value words from the command.
func cutAssignments(words []string) (env, args []string) {
	i := slices.IndexFunc(words, func(word string) bool {
		name, _, found := strings.Cut(word, "=")
		return !found || name == "" || strings.Trim(name, nameCharacters) != ""
	})
	if i < 0 {
		return words, nil
	}
	return words[:i], words[i:]
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// quoted returns word so that [Split] reads it back as one word.
func quoted(word string) string {
	if word != "" && strings.Trim(word, nameCharacters+"./-") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
