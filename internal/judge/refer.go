package judge

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// IsSource reports whether a path is named as a program's source is.
func IsSource(name string) bool { return oneOf(strings.ToLower(path.Ext(name)), sourceTypes) }

// IsData reports whether a path is named as neither source nor prose.
func IsData(name string) bool {
	return !IsSource(name) && !like(strings.ToLower(path.Base(name)), "*.md *.rst *.adoc readme* changelog* license* .git*")
}

// Refers reports whether source names a data file, or imports a source file.
func Refers(source []byte, name string) bool {
	word := Subject(name)
	if !IsSource(name) {
		return hasWord(source, path.Base(name)) || path.Ext(name) == ".json" && slices.ContainsFunc([]string{`"`, `'`}, func(quote string) bool {
			return bytes.Contains(source, []byte("/"+word+quote))
		})
	}
	if path.Ext(name) == ".go" {
		return bytes.Contains(source, []byte("/"+word+`"`))
	}
	if !bytes.Contains(source, []byte(word)) {
		return false
	}
	for line := range bytes.Lines(source) {
		if hasWord(line, word) && (mentions(string(line), "import require include from source load") || like(string(bytes.TrimSpace(line)), ".* use* mod*")) {
			return true
		}
	}
	return false
}

// Subject returns the word by which other files know a file.
func Subject(name string) string {
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	if path.Ext(name) == ".go" || IsSource(name) && oneOf(stem, "__init__ index mod") {
		return path.Base(path.Dir(name))
	}
	return stem
}

func hasWord(text []byte, word string) bool {
	for at := 0; word != ""; at++ {
		next := bytes.Index(text[at:], []byte(word))
		if next < 0 {
			break
		}
		at += next
		if end := at + len(word); (at == 0 || !isWord(text[at-1])) && (end == len(text) || !isWord(text[end])) {
			return true
		}
	}
	return false
}

// Asserts reports whether a source file looks like a helper of tests: by its
// name, or since it asserts or uses a test framework.
func Asserts(name string, content []byte) bool {
	if path.Ext(name) == ".go" {
		return bytes.Contains(content, []byte(`"testing"`))
	}
	return path.Ext(name) != ".rs" && (isTooling(name) || like(strings.ToLower(Subject(name)), "testing matchers expectations") ||
		slices.ContainsFunc([]string{"assert", "AssertionError", "expect", "pytest", "unittest"}, func(word string) bool { return hasWord(content, word) }))
}
