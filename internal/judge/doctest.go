package judge

import (
	"slices"
	"strings"
)

// A docstring is the token that documents a module, class or function.
type docstring struct {
	token
	// owner is the dotted name of what it documents.
	owner string
}

func docstrings(content string) []docstring {
	s := lex(content, python)
	var found []docstring
	var names []string
	var indents []int
	opens := true
	for _, line := range pythonStatements(s) {
		for len(indents) > 0 && indents[len(indents)-1] >= line.indent {
			names, indents = names[:len(names)-1], indents[:len(indents)-1]
		}
		if last := line.to - 1; opens && last-line.from < 2 && like(s.text(last), `"* '*`) {
			quoted := token{start: s.tokens[line.from].start, end: s.tokens[last].end}
			found = append(found, docstring{quoted, strings.Join(names, ".")})
		}
		keyword := line.from
		if s.text(keyword) == "async" {
			keyword++
		}
		if opens = oneOf(s.text(keyword), "def class"); opens {
			names, indents = append(names, s.text(keyword+1)), append(indents, line.indent)
		}
	}
	return found
}

// examples returns the lines of a docstring that doctest reads.
func examples(doc string) []string {
	var lines []string
	within := false
	for line := range strings.Lines(doc) {
		line = strings.TrimSpace(line)
		if within = line != "" && (within || strings.Contains(line, ">>>")); within {
			lines = append(lines, line)
		}
	}
	return lines
}

// spliceDoctests gives judged the docstrings of judging whose examples it changes.
func spliceDoctests(judging, judged string) []byte {
	twins := map[string][]string{}
	for _, doc := range docstrings(judging) {
		twins[doc.owner] = append(twins[doc.owner], judging[doc.start:doc.end])
	}
	var out []byte
	offset := 0
	for _, doc := range docstrings(judged) {
		if len(twins[doc.owner]) == 0 {
			continue
		}
		twin := twins[doc.owner][0]
		twins[doc.owner] = twins[doc.owner][1:]
		if old := examples(twin); len(old) > 0 && !slices.Equal(old, examples(judged[doc.start:doc.end])) {
			out, offset = append(out, judged[offset:doc.start]+twin...), doc.end
		}
	}
	return append(out, judged[offset:]...)
}
