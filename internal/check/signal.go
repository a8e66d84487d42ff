package check

import (
	"slices"
	"strings"
)

// A strength says how surely a line explains a failure.
type strength int

const (
	// verdict is a test runner's or a compiler's own report.
	verdict strength = iota
	// location names a file and a line.
	location
	// suspicion has a word that passing programs log too.
	suspicion
	strengths
)

// A signal is a telling line, with how many lines around it belong to it.
type signal struct {
	strength      strength
	before, after int
}

func classify(line string) (signal, bool) {
	text := strings.TrimLeft(line, " \t")
	switch {
	case isProgress(text):
		return signal{}, false
	case hasAnyPrefix(text, "--- FAIL"): // With -v, go test prints the reason first.
		return signal{verdict, 4, 8}, true
	case hasAnyPrefix(text, "not ok ", "● ", "✖ ", "FAIL  "): // TAP, Jest, node:test, Vitest
		return signal{verdict, 0, 22}, true
	case hasAnyPrefix(text, "panic: ", "fatal error: ", "WARNING: DATA RACE", "Traceback (most", "error[E", "AssertionError", "* What went wrong"),
		strings.HasPrefix(text, "thread '") && strings.Contains(text, "panicked at"):
		return signal{verdict, 0, 12}, true
	case strings.HasPrefix(line, "E   "): // pytest
		return signal{verdict, 3, 2}, true
	case hasAnyPrefix(line, "FAILED ", "FAIL\t", "FAIL: ", "___"), strings.HasSuffix(text, " FAILED"):
		return signal{verdict, 0, 1}, true
	case strings.HasPrefix(line, "[ERROR] ") && containsAny(text, ".java:", ".kt:", "Test."), containsAny(text, "<<< FAILURE!", "<<< ERROR!"): // Maven
		return signal{verdict, 0, 3}, true
	case hasLocation(text):
		if containsAny(text, ": error:", "): error ", ": fatal error:", " - error ") || hasColumn(text) && !strings.Contains(text, "warning") {
			return signal{verdict, 0, 3}, true
		}
		return signal{location, 0, 2}, true
	case hasAnyPrefix(line, "error: "), strings.HasSuffix(firstWord(text), "Error:"):
		return signal{location, 3, 6}, true
	case containsAny(text, "rror", "ERROR", "FAIL", "fail", "xception", "xpected", "not found"):
		return signal{suspicion, 1, 2}, true
	}
	return signal{}, false
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

// hasLocation reports whether text opens with file.ext:12: or file.ext(12,3).
func hasLocation(text string) bool {
	word := firstWord(text)
	i := strings.IndexAny(word, ":(")
	dot := strings.LastIndexByte(word[:max(i, 0)], '.')
	return dot > 0 && i+1 < len(word) && !isDigit(word[dot+1]) && isDigit(word[i+1])
}

// hasColumn tells a compiler's file:12:3: from a test log's file:12:.
func hasColumn(text string) bool { return strings.Count(firstWord(text), ":") == 3 }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// isProgress reports whether a runner is only saying that all is well so far.
func isProgress(line string) bool {
	text := strings.TrimLeft(line, " \t")
	return hasAnyPrefix(text, "=== RUN", "=== PAUSE", "=== CONT", "--- PASS", "ok ", "PASS ", "✓", "✔", "# Subtest:", "duration_ms:", "[INFO]") ||
		strings.HasSuffix(text, "... ok")
}

// isLibraryFrame reports whether a line is a stack frame outside the project.
func isLibraryFrame(line string) bool {
	text := strings.TrimLeft(line, " \t")
	return strings.HasSuffix(text, ")") && strings.Contains(text, "(node:") ||
		strings.HasPrefix(text, "at ") && containsAny(text, "node:", "node_modules", "at org.junit.", "at java.base/", "at org.apache.maven.", "/rustc/")
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
