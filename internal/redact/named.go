package redact

import (
	"slices"
	"strings"
)

// Secrets that are known only by the name before them. Each rule is anchored on a
// rare part of its name and looks back for the rest, which keeps the scan fast.

func namedShapes() []rule {
	var rules []rule
	for _, kind := range []struct {
		anchors string
		match   func(string, int, int) span
	}{
		{"_access_key _ACCESS_KEY AccessKey", keyAfter("secret")},
		{"-key -Key -KEY", keyAfter("api")},
		{"ssword= SSWORD=", connectionPassword("pa")},
		{"Pwd= pwd= PWD=", connectionPassword("")},
	} {
		for anchor := range strings.FieldsSeq(kind.anchors) {
			rules = append(rules, rule{anchor, kind.match})
		}
	}
	return rules
}

// follows reports whether word, in any case, stands just before s[at].
func follows(s string, at int, word string) bool {
	return at >= len(word) && strings.EqualFold(s[at-len(word):at], word)
}

// afterSeparator skips what code and data put between a name and its value.
func afterSeparator(s string, end int) (start int, assigned bool) {
	const longest = 12
	start = end
	for start < len(s) && start-end < longest && strings.IndexByte(" \t:=>,\"'`\\[]", s[start]) >= 0 {
		start++
	}
	return start, strings.ContainsAny(s[end:start], ":=,")
}

// keyAfter matches the key given to a name whose anchor follows lead.
func keyAfter(lead string) func(string, int, int) span {
	return func(s string, at, end int) span {
		if !follows(s, at, lead) {
			return span{}
		}
		from, assigned := afterSeparator(s, end)
		to := run(s[:min(len(s), from+maxProbe)], from, urlSafe|base64)
		if !assigned || !looksGenerated(s[from:to]) || placeholder(s[from:to]) {
			return span{open: to == len(s)}
		}
		to = run(s, to, urlSafe|base64)
		return span{from, to, to == len(s)}
	}
}

// looksGenerated tells a key from a name in code, which seldom has more than one
// number in it, and is short if it has.
func looksGenerated(s string) bool {
	const long = 32
	numbers := 0
	for i := range len(s) {
		if has(s[i], digit) && (i == 0 || !has(s[i-1], digit)) {
			numbers++
		}
	}
	return len(s) >= minValue && numbers >= 2 || len(s) >= long && (numbers > 0 || strings.ContainsAny(s, "+/"))
}

// connectionPassword matches the value in Server=db;Password=value;Pooling=true,
// where the name's anchor follows lead.
func connectionPassword(lead string) func(string, int, int) span {
	return func(s string, at, end int) span {
		name := at - len(lead)
		if !follows(s, at, lead) || !startsWord(s, name) || follows(s, name, ".") || follows(s, name, "_") || follows(s, name, "$") {
			return span{}
		}
		to := end
		for to < len(s) && to-end < 2*maxProbe && !endsPassword(s, to) {
			to++
		}
		got, value := span{open: to == len(s)}, s[end:to]
		inList := follows(s, name, ";") || follows(s, name, "; ") && has(s[name], capital)
		// With no pair before it, a bare word is more likely a variable.
		alone := to < len(s) && s[to] == ';' && run(value, 0, letter|underscore|dot) < len(value)
		if (inList || alone) && !standsForPassword(value) {
			got.from, got.to = end, to
		}
		return got
	}
}

// endsPassword reports whether s[at] ends a value, in plain text or in JSON.
func endsPassword(s string, at int) bool {
	if s[at] == '\\' {
		return at+1 < len(s) && strings.IndexByte(`nrt"`, s[at+1]) >= 0
	}
	return s[at] <= ' ' || strings.IndexByte(";\"'`", s[at]) >= 0
}

// standsForPassword reports whether a value is code, a template or a path.
func standsForPassword(value string) bool {
	const shortest = 4
	if len(value) < shortest || placeholder(value) || isPath(value) || strings.Trim(value, "*.x") == "" {
		return true
	}
	first, last := value[0], value[len(value)-1]
	if strings.IndexByte(")]}>", last) >= 0 || first == '%' && last == '%' || first == '$' && run(value, 1, letter|underscore) == len(value) {
		return true
	}
	return run(value, 0, letter|underscore|dot) == len(value) && slices.ContainsFunc([]string{"password", "passwd", "pass", "pwd", "null"}, func(word string) bool {
		return follows(value, len(value), word)
	})
}
