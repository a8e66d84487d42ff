package judge

import (
	"strconv"
	"strings"
)

// A language is a set of rules for comments and strings.
type language int

const (
	javaScript language = iota
	python
	rust
	// jvm is Java, Kotlin and Groovy.
	jvm
)

// A token is a word, a string, or one other character.
type token struct {
	start, end, line int
	// closer is the index of the bracket that closes this one.
	closer int
}

// A source is a file's tokens, without its comments.
type source struct {
	content string
	tokens  []token
}

// text returns a token, or "" if there is none at i.
func (s *source) text(i int) string {
	if i < 0 || i >= len(s.tokens) {
		return ""
	}
	return s.content[s.tokens[i].start:s.tokens[i].end]
}

// after returns the index that follows a token, or the group that it opens.
func (s *source) after(i int) int {
	if i >= len(s.tokens) {
		return i + 1
	}
	return max(i, s.tokens[i].closer) + 1
}

// span returns the text from one token up to another.
func (s *source) span(from, to int) string {
	if to = min(to, len(s.tokens)); from >= to {
		return ""
	}
	return s.content[s.tokens[from].start:s.tokens[to-1].end]
}

// joined is span without spaces and comments.
func (s *source) joined(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		text.WriteString(s.text(i))
	}
	return text.String()
}

// literal returns the value of a JavaScript string with nothing computed in it.
func (s *source) literal(i int) (string, bool) {
	text := s.text(i)
	if len(text) < 3 || !strings.ContainsAny(text[:1], "'\"`") || text[len(text)-1] != text[0] || text[0] == '`' && strings.Contains(text, "${") {
		return "", false
	}
	inner := strings.NewReplacer(`\\`, `\\`, `\'`, `'`, "\\`", "`", `\"`, `\"`, `"`, `\"`, "\n", `\n`, `\x`, `\u00`).Replace(text[1 : len(text)-1])
	value, err := strconv.Unquote(`"` + inner + `"`)
	return value, err == nil
}

func isWord(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func lex(content string, lang language) *source {
	s := &source{content: content}
	var open []int
	line := 1
	for i := 0; i < len(content); {
		rest := content[i:]
		size := blank(rest, lang)
		if size == 0 {
			size = min(len(rest), s.tokenSize(i, lang))
			switch rest[0] {
			case '(', '[', '{':
				open = append(open, len(s.tokens))
			case ')', ']', '}':
				if len(open) > 0 {
					s.tokens[open[len(open)-1]].closer, open = len(s.tokens), open[:len(open)-1]
				}
			}
			s.tokens = append(s.tokens, token{start: i, end: i + size, line: line})
		}
		line += strings.Count(rest[:size], "\n")
		i += size
	}
	return s
}

// blank returns the size of the space or comment that text begins with.
func blank(text string, lang language) int {
	switch {
	case text[0] <= ' ':
		return 1
	case lang == python && text[0] == '#', lang != python && strings.HasPrefix(text, "//"):
		line, _, _ := strings.Cut(text, "\n")
		return len(line)
	case lang != python && strings.HasPrefix(text, "/*"):
		for i, depth := 2, 1; i+1 < len(text); i++ {
			if pair := text[i : i+2]; pair == "*/" {
				if depth--; depth == 0 {
					return i + 2
				}
				i++
			} else if pair == "/*" && lang == rust {
				depth++
				i++
			}
		}
		return len(text)
	}
	return 0
}

func (s *source) tokenSize(at int, lang language) int {
	text := s.content[at:]
	switch c := text[0]; {
	case isWord(c):
		size := 1
		for size < len(text) && isWord(text[size]) {
			size++
		}
		if lang == rust && oneOf(text[:size], "r br cr") {
			if fenced := strings.TrimLeft(text[size:], "#"); strings.HasPrefix(fenced, `"`) {
				_, rest, _ := strings.Cut(fenced[1:], `"`+text[size:len(text)-len(fenced)])
				return len(text) - len(rest)
			}
		}
		return size
	case c == '\'' && lang == rust:
		if letters := []rune(text[:min(len(text), 8)]); len(letters) < 3 || letters[1] != '\\' && letters[2] != '\'' {
			return 1 // A lifetime.
		}
		return quotedSize(text, "'", "\n")
	case c == '\'' && lang == javaScript && at > 0 && isWord(s.content[at-1]):
		return 1 // An apostrophe in JSX.
	case (lang == python || lang == jvm) && (strings.HasPrefix(text, `"""`) || strings.HasPrefix(text, "'''")):
		return quotedSize(text, text[:3], "")
	case c == '"' && lang == rust:
		return quotedSize(text, `"`, "")
	case c == '`' && lang == javaScript:
		return templateSize(text)
	case c == '"' || c == '\'' || c == '`':
		return quotedSize(text, text[:1], "\n")
	case c == '/' && lang == javaScript && (len(s.tokens) == 0 || oneOf(s.text(len(s.tokens)-1), "( , = : [ ! & | ? { ; > return")):
		return patternSize(text)
	}
	return 1
}

// quotedSize measures a string, which ends early at any character of stop.
func quotedSize(text, quote, stop string) int {
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case strings.HasPrefix(text[i:], quote):
			return i + len(quote)
		case strings.IndexByte(stop, text[i]) >= 0:
			return i
		}
	}
	return len(text)
}

func templateSize(text string) int {
	// Each entry is the character that would close a template or a brace.
	closers := []byte{'`'}
	for i := 1; i < len(text); i++ {
		switch c, inCode := text[i], closers[len(closers)-1] == '}'; {
		case c == '\\':
			i++
		case c == closers[len(closers)-1]:
			if closers = closers[:len(closers)-1]; len(closers) == 0 {
				return i + 1
			}
		case c == '{' && (inCode || text[i-1] == '$' && text[i-2] != '\\'):
			closers = append(closers, '}')
		case c == '`':
			closers = append(closers, '`')
		case inCode && (c == '"' || c == '\''):
			i += quotedSize(text[i:], text[i:i+1], "\n") - 1
		}
	}
	return len(text)
}

// patternSize measures a regular expression, or the slash if there is none.
func patternSize(text string) int {
	const maxPattern = 500
	inClass := false
	for i := 1; i < min(len(text), maxPattern) && text[i] != '\n'; i++ {
		switch text[i] {
		case '\\':
			i++
		case '[', ']':
			inClass = text[i] == '['
		case '/':
			if !inClass {
				return i + 1
			}
		}
	}
	return 1
}
