package spec

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const byteOrderMark = "\uFEFF"

// line is one line of Markdown. It keeps its place through a merge, so that a
// problem in the merged spec is reported where it can be put right.
type line struct {
	place
	text string
	// fenced includes the fence's own two lines.
	fenced bool
	// commented says that the line starts inside an HTML comment.
	commented bool
}

// readLines splits a file, and reports any fence that hides more than it should.
func readLines(path string, content []byte, found *problems) []line {
	text := strings.TrimPrefix(string(content), byteOrderMark)
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	lines := make([]line, 0, strings.Count(text, "\n")+1)
	var (
		fence             string
		opened            place
		hiding, commented bool
	)
	for text := range strings.SplitSeq(text, "\n") {
		l := line{place: place{path, len(lines) + 1}, text: text, fenced: true, commented: commented}
		marks, info := fenceMarks(text)
		switch {
		case fence == "" && marks == "":
			l.fenced, commented = false, endsInComment(l)
		case fence == "":
			fence, opened, hiding = marks, l.place, false
		case strings.HasPrefix(marks, fence) && info == "":
			fence = ""
		case strings.HasPrefix(marks, fence) && hiding:
			found.errorf(opened, "this code fence is still open where line %d starts another, so it hides the requirement between them; close it", l.number)
			hiding = false
		default:
			hiding = hiding || line{text: text}.requirementName() != ""
		}
		lines = append(lines, l)
	}
	if fence != "" {
		found.errorf(opened, "this code fence is never closed, so it hides everything after it; close it with %s", fence)
	}
	return lines
}

func fenceMarks(text string) (marks, info string) {
	text = trim(text)
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return "", ""
	}
	info = strings.TrimLeft(text, text[:1])
	return text[:len(text)-len(info)], info
}

func endsInComment(l line) bool {
	opens, closes := strings.LastIndex(l.text, "<!--"), strings.LastIndex(l.text, "-->")
	if opens > closes && strings.Count(l.text[:opens], "`")%2 == 0 {
		return true
	}
	return l.commented && closes < 0
}

// isSpace is white space as JavaScript has it, since the bytes must match OpenSpec's.
func isSpace(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }

func trim(s string) string { return strings.TrimFunc(s, isSpace) }

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// fold makes names equal that are near misses of each other.
func fold(name string) string { return strings.ToLower(norm.NFC.String(oneLine(name))) }

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix) {
		return s[len(prefix):], true
	}
	return s, false
}

// headingName trims a name, and takes off the marks that may close a heading.
func headingName(s string) string {
	s = trim(s)
	if open := strings.TrimRight(s, "#"); strings.HasSuffix(open, " ") || strings.HasSuffix(open, "\t") {
		return trim(open)
	}
	return s
}

func (l line) blank() bool { return trim(l.text) == "" }

// heading returns the level, which is 0 for any other line, and the title.
func (l line) heading() (level int, title string) {
	title = strings.TrimLeft(l.text, "#")
	level = len(l.text) - len(title)
	if l.fenced || level == 0 || level > 6 || strings.TrimLeftFunc(title, isSpace) == title {
		return 0, ""
	}
	return level, trim(title)
}

func (l line) level() int {
	level, _ := l.heading()
	return level
}

// requirementName is empty unless the line starts a requirement.
func (l line) requirementName() string {
	rest, ok := strings.CutPrefix(l.text, "###")
	if !ok || l.fenced {
		return ""
	}
	if rest, ok = cutPrefixFold(trim(rest), "Requirement:"); !ok {
		return ""
	}
	return headingName(rest)
}

// part is a heading with the lines under it.
type part []line

func (p part) head() line { return p[0] }

func (p part) body() []line { return p[1:] }

func (p part) title() string {
	_, title := p.head().heading()
	return title
}

// split cuts lines ahead of each one that starts a part.
func split(lines []line, starts func(line) bool) (lead []line, parts []part) {
	end := len(lines)
	for i := end - 1; i >= 0; i-- {
		if starts(lines[i]) {
			parts, end = append(parts, lines[i:end:end]), i
		}
	}
	slices.Reverse(parts)
	return lines[:end:end], parts
}

func sections(lines []line) (lead []line, parts []part) {
	return split(lines, func(l line) bool { return l.level() == 2 })
}

func isHeading(l line) bool { return l.level() > 0 }

func isRequirement(l line) bool { return l.requirementName() != "" }

// until returns the lines ahead of the first that stops.
func until(lines []line, stops func(line) bool) []line {
	if i := slices.IndexFunc(lines, stops); i >= 0 {
		return lines[:i:i]
	}
	return lines
}

func hasText(lines []line) bool {
	return slices.ContainsFunc(lines, func(l line) bool { return !l.blank() })
}

// trimEnd returns a copy of lines without the white space at its end.
func trimEnd(lines []line) []line {
	for len(lines) > 0 && lines[len(lines)-1].blank() {
		lines = lines[:len(lines)-1]
	}
	lines = slices.Clone(lines)
	if last := len(lines) - 1; last >= 0 {
		lines[last].text = strings.TrimRightFunc(lines[last].text, isSpace)
	}
	return lines
}

// trimLines is trimEnd for both ends.
func trimLines(lines []line) []line {
	lines = trimEnd(lines[len(until(lines, func(l line) bool { return !l.blank() })):])
	if len(lines) > 0 {
		lines[0].text = strings.TrimLeftFunc(lines[0].text, isSpace)
	}
	return lines
}

func join(lines []line) string {
	texts := make([]string, len(lines))
	for i, l := range lines {
		texts[i] = l.text
	}
	return strings.Join(texts, "\n")
}
