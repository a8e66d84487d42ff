package check

import (
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/text"
)

// maxRawLine leaves room for the colour codes and paths that tidy removes.
const maxRawLine = 4 * maxLine

// output takes a command's output, of any size, in bounded memory.
type output struct {
	mu     sync.Mutex
	masker *redact.Masker
	stream *redact.Stream
	// roots are the worktree's names, each ending in a separator.
	roots []string

	live    live
	partial string
	excerpt excerpt
	// listen, if set, gets each tidied line.
	listen func(line string)
}

func newOutput(masker *redact.Masker, dir string, send func(chunk string)) *output {
	o := &output{masker: masker, stream: masker.Stream(), live: live{send: send, stream: masker.Stream(), left: maxLive}}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) {
		for _, root := range []string{resolved, filepath.Clean(dir)} {
			o.roots = append(o.roots, "file://"+filepath.ToSlash(root)+"/", root+string(filepath.Separator))
		}
	}
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.take(o.stream.Write(string(p)))
	return len(p), nil
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.take(o.stream.Flush())
	o.live.close()
	if o.partial != "" {
		o.endLine()
	}
}

func (o *output) take(text string) {
	o.live.write(text)
	for text != "" {
		line, rest, whole := strings.Cut(text, "\n")
		o.partial += line[:min(len(line), maxRawLine-len(o.partial))]
		if whole {
			o.endLine()
		}
		text = rest
	}
}

func (o *output) endLine() {
	line := o.tidy(o.partial)
	o.partial = ""
	o.excerpt.add(line)
	if o.listen != nil {
		o.listen(line)
	}
}

// tidy returns a line as a terminal would leave it, with relative paths.
func (o *output) tidy(line string) string {
	if !plainASCII(line) {
		line = strings.TrimRight(line, "\r")
		line = printable(line[strings.LastIndexByte(line, '\r')+1:])
		// A secret that colour codes had cut in two is now whole.
		line = o.masker.String(line)
	}
	for _, root := range o.roots {
		line = strings.ReplaceAll(line, root, "")
	}
	return text.Cut(strings.TrimRight(line, " \t"), maxLine)
}

// printable returns text as UTF-8, without escape sequences, and without control
// characters but tabs and line ends.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

func plainASCII(s string) bool {
	for i := range len(s) {
		if (s[i] < ' ' || s[i] > '~') && s[i] != '\t' {
			return false
		}
	}
	return true
}
