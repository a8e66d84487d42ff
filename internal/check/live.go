package check

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/millrun/millrun/internal/redact"
)

const (
	maxLive = 256 << 10
	liveCut = "\n[further output is not shown]\n"
	// maxEscape is the longest unfinished escape sequence that is waited for.
	maxEscape = 256
)

// live passes on the start of a command's output as it comes, without colour.
type live struct {
	send func(chunk string)
	// stream masks the secrets that colour codes had cut in two.
	stream *redact.Stream
	left   int
	// held is the start of a character or escape sequence that ends in a later chunk.
	held string
}

func (l *live) write(text string) {
	if l.left < 0 {
		return
	}
	text = l.held + text
	end := wholeUpTo(text)
	l.held = text[end:]
	l.show(l.stream.Write(printable(text[:end])))
}

func (l *live) close() {
	if l.left >= 0 {
		l.show(l.stream.Flush())
	}
}

func (l *live) show(text string) {
	if shown := min(len(text), l.left); shown > 0 {
		l.send(strings.ToValidUTF8(text[:shown], "\uFFFD"))
	}
	if l.left -= len(text); l.left < 0 {
		l.send(liveCut)
	}
}

// wholeUpTo returns the length of text without a last, unfinished character or
// escape sequence.
func wholeUpTo(text string) int {
	if i := strings.LastIndexByte(text, ansi.ESC); i >= 0 && len(text)-i < maxEscape {
		if _, _, _, state := ansi.DecodeSequence(text[i:], ansi.NormalState, nil); state != ansi.NormalState {
			return i
		}
	}
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text); i++ {
		if !utf8.FullRuneInString(text[i:]) {
			return i
		}
	}
	return len(text)
}
