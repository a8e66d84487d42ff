package codex

import (
	"path"
	"slices"
	"strings"
)

// bareCommand returns the script in a line such as /bin/bash -c 'go test', which
// is how Codex reports a command. Any other line comes back as it is.
func bareCommand(line string) string {
	shell, rest, _ := strings.Cut(line, " ")
	flag, word, _ := strings.Cut(rest, " ")
	if !slices.Contains([]string{"sh", "bash", "zsh"}, path.Base(shell)) || flag != "-c" && flag != "-lc" {
		return line
	}
	var script strings.Builder
	var quote byte
	for i := 0; i < len(word); i++ {
		switch c := word[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == ' ': // The script has arguments.
			return line
		case c == '\\' && i+1 < len(word) && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", word[i+1]) >= 0):
			i++
			script.WriteByte(word[i])
		default:
			script.WriteByte(c)
		}
	}
	return script.String()
}
