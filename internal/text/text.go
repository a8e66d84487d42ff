// Package text reads what people type and makes any text fit to show.
package text

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// Read returns a file's text, without a byte order mark and with LF line ends.
// An error's text reads on from the file's name.
func Read(r io.Reader, maxBytes int) (string, error) {
	decoder := transform.Chain(utf.BOMOverride(transform.Nop), encoding.UTF8Validator)
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(r, decoder), int64(maxBytes)+1))
	read := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
	// What was read ends at the first byte that is not UTF-8.
	before, _, binary := strings.Cut(read, "\x00")
	switch {
	case binary || errors.Is(err, encoding.ErrInvalidUTF8):
		return "", fmt.Errorf("is not UTF-8 text at line %d: save it as UTF-8", 1+strings.Count(before, "\n"))
	case err != nil:
		return "", fmt.Errorf("cannot be read: %w", err)
	case len(content) > maxBytes && maxBytes >= 1<<20:
		return "", fmt.Errorf("is over the limit of %d MiB", maxBytes>>20)
	case len(content) > maxBytes:
		return "", fmt.Errorf("is over the limit of %d KiB", maxBytes>>10)
	}
	return read, nil
}

// Cut shortens s to at most limit bytes, marking the cut with an ellipsis.
func Cut(s string, limit int) string {
	const mark = "…"
	if len(s) <= limit {
		return s
	}
	end := limit - len(mark)
	if end < 0 {
		return ""
	}
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// Inert replaces what a terminal would obey, rather than show, with U+FFFD:
// control characters but newline and tab, and overrides of text direction.
func Inert(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case unicode.IsControl(r), r >= '\u202a' && r <= '\u202e', r >= '\u2066' && r <= '\u2069':
			return utf8.RuneError
		}
		return r
	}, s)
}

// Line returns the first line of s that is not blank, inert and at most limit
// bytes long.
func Line(s string, limit int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return Cut(strings.Join(strings.Fields(Inert(Cut(line, 4*limit))), " "), limit)
}

// Title returns the [Line] that names a ticket: its first, past any front matter
// and without Markdown's marks, with accents composed.
func Title(s string, limit int) string {
	if rest, opens := strings.CutPrefix(strings.TrimSpace(s), "---\n"); opens {
		if matter, body, closes := strings.Cut(rest, "\n---"); closes {
			s = body
			if _, title, named := strings.Cut("\n"+matter, "\ntitle:"); named {
				s = strings.Trim(Line(title, 4*limit), `"'`)
			}
		}
	}
	return Line(norm.NFC.String(strings.Trim(Line(s, 4*limit), "#*- ")), limit)
}

// Lookalike says what is wrong if s starts with one of the characters that word
// processors and web pages put for a quote or a space. Otherwise it returns "".
func Lookalike(s string) string {
	switch r, _ := utf8.DecodeRuneInString(s); {
	case strings.ContainsRune("“”„‘’", r):
		return fmt.Sprintf("a curly quote (%c) in place of a straight one", r)
	case r != ' ' && unicode.Is(unicode.Zs, r):
		return fmt.Sprintf("a no-break or wide space (%U) in place of a plain one", r)
	}
	return ""
}
