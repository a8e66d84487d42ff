package judge

import (
	"path"
	"strings"
)

// SkipCondition returns the text of the conditions on which some source from a
// file is skipped. It leaves out reasons, titles and all else, and is empty for
// a skip that is bare, or whose condition is a constant.
func SkipCondition(name, body string) string {
	lang := javaScript
	switch path.Ext(name) {
	case ".py":
		lang = python
	case ".rs":
		lang = rust
	case ".go", ".java", ".kt":
		lang = jvm
	}
	s := lex(body, lang)
	var conditions []string
	upTo := func(from int, stops string) (end int) {
		for end = from; end < len(s.tokens) && !oneOf(s.text(end), stops); {
			end = s.after(end)
		}
		return end
	}
	note := func(from, to int) {
		if !like(strings.ToLower(s.joined(from, to)), `true false 0 1 (true) condition=true "* '*`) || to-from > 1 && like(s.text(from), `"* '*`) {
			conditions = append(conditions, s.span(from, to))
		}
	}
	for i := range s.tokens {
		switch word := strings.ToLower(s.text(i)); {
		case !isWord(word[0]) || oneOf(s.text(i-1), "def func fn void fun"):
		case like(word, "skipif skipunless runif cfg cfg_attr assumetrue assumefalse importorskip") && s.text(i+1) == "(",
			word == "skip" && s.text(i+1) == ":":
			note(i+2, upTo(i+2, ", ) }"))
		case like(word, "enabledon* disabledon* enabledif* disabledif*") && s.text(i+1) == "(":
			note(i+2, s.after(i+1)-1)
		case word == "if":
			end := upTo(i+1, "{ :")
			if lang == javaScript {
				end = s.after(i + 1)
			}
			const reach = 6 // As in "{ return t.skip".
			if mentions(s.joined(end, end+reach), "skip") {
				note(i+1, end)
			}
		case like(word, "skip_* skipon* skipif* skipunless* requires* needs* *_only only_*") && (s.text(i+1) == "(" || s.text(i-1) == "@"):
			note(i, i+1) // A helper, whose name is all that there is to read.
		}
	}
	return strings.Join(conditions, " ")
}
