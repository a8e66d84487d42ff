package redact

import "strings"

const (
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
	// maxProbe bounds the look at a doubtful token, which keeps the scan linear.
	maxProbe = 64
)

// A class is a set of bytes.
type class uint8

const (
	small class = 1 << iota
	capital
	digit
	underscore
	hyphen
	dot
	base64Sign

	letter  = small | capital
	alnum   = letter | digit
	urlSafe = alnum | underscore | hyphen
	base64  = alnum | base64Sign
)

func classOf(b byte) class {
	switch {
	case 'a' <= b && b <= 'z':
		return small
	case 'A' <= b && b <= 'Z':
		return capital
	case '0' <= b && b <= '9':
		return digit
	case b == '_':
		return underscore
	case b == '-':
		return hyphen
	case b == '.':
		return dot
	case b == '+' || b == '/' || b == '=':
		return base64Sign
	}
	return 0
}

func has(b byte, c class) bool { return classOf(b)&c != 0 }

// run returns the end of the bytes of class c that start at s[at].
func run(s string, at int, c class) int {
	for at < len(s) && has(s[at], c) {
		at++
	}
	return at
}

func looksRandom(s string) bool {
	var seen class
	for i := range len(s) {
		seen |= classOf(s[i])
	}
	return seen&alnum == alnum
}

// startsWord reports whether s[at] begins a word. An escape (\n, \u0020, %3D)
// or a colour code before it ends in a letter or digit but is no word.
func startsWord(s string, at int) bool {
	back := func(n int) byte {
		if at < n {
			return 0
		}
		return s[at-n]
	}
	return !has(back(1), alnum) || back(2) == '\\' || back(3) == '%' || back(6) == '\\' && back(5) == 'u' ||
		back(1) == 'm' && (has(back(2), digit) || back(2) == '[')
}

func shapes() []rule {
	rules := []rule{
		{"sk-", plainKey},
		{"eyJ", webToken},
		{"-----BEGIN ", privateKey},
		{"://", urlPassword},
		{"Authorization", authorization},
		{"authorization", authorization},
		{"AUTHORIZATION", authorization},
	}
	for _, kind := range []struct {
		prefixes string
		body     class
		length   int
	}{
		{"sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or-v1-", urlSafe, 16}, // Anthropic, OpenAI, OpenRouter
		{"ghp_ gho_ ghu_ ghs_ ghr_", alnum, 20},                           // GitHub
		{"github_pat_", alnum | underscore, 30},
		{"glpat- gldt- glrt- glptt- glcbt-", urlSafe, 20},          // GitLab
		{"AKIA ASIA", capital | digit, 16},                         // AWS
		{"AIza GOCSPX- ya29.", urlSafe, 24},                        // Google
		{"xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", urlSafe, 16}, // Slack
		{"hooks.slack.com/services/", base64, 30},
		{"sk_live_ sk_test_ rk_live_ rk_test_ whsec_", alnum, 16}, // Stripe
		{"npm_ hf_", alnum, 30},                                   // npm, Hugging Face
		{"pypi-AgE", urlSafe, 30},
		{"gsk_ xai-", alnum, 40}, // Groq, xAI
	} {
		match := token(kind.body, kind.length)
		for prefix := range strings.FieldsSeq(kind.prefixes) {
			rules = append(rules, rule{prefix, match})
		}
	}
	return append(rules, namedShapes()...)
}

// token matches a prefix followed by at least length bytes of class body.
func token(body class, length int) func(string, int, int) span {
	return func(s string, at, end int) span {
		to := run(s[:min(len(s), end+maxProbe)], end, body)
		if to-end >= length && (startsWord(s, at) || looksRandom(s[end:to])) {
			to = run(s, to, body)
			return span{at, to, to == len(s)}
		}
		return span{open: to == len(s)}
	}
}

// plainKey matches sk-…, which also ends many words and begins some names.
func plainKey(s string, at, end int) span {
	if !startsWord(s, at) {
		return span{}
	}
	to := run(s[:min(len(s), end+maxProbe)], end, urlSafe)
	if run(s, end, alnum)-end >= 20 || to-end >= 20 && looksRandom(s[end:to]) {
		to = run(s, to, urlSafe)
		return span{at, to, to == len(s)}
	}
	return span{open: to == len(s)}
}

// webToken matches a JWT: three base64url parts, the first a JSON object.
func webToken(s string, at, end int) span {
	if !startsWord(s, at) {
		return span{}
	}
	for _, limit := range [...]int{16 * maxProbe, maxHeld} {
		next := run(s[:min(len(s), end+limit)], end, urlSafe)
		if next == len(s) || next-end < 8 || s[next] != '.' {
			return span{open: next == len(s)}
		}
		end = next + 1
	}
	to := run(s, end, urlSafe)
	return span{at, to, to == len(s)}
}

// privateKey matches a PEM block, also when its lines are numbered, quoted or
// cut short. A header with no key material after it is ordinary code.
func privateKey(s string, at, end int) span {
	const (
		maxLabel = 40
		maxGap   = 200
		minLine  = 32
	)
	label, _, closed := strings.Cut(s[end:min(len(s), end+maxLabel)], "-----")
	if !closed || !strings.Contains(label, "PRIVATE KEY") {
		return span{open: !closed && len(s) < end+maxLabel}
	}
	body := end + len(label) + len("-----")
	footer := "-----END " + label + "-----"
	to := body
	for i := body; i < len(s) && i-to <= maxGap; {
		if strings.HasPrefix(s[i:], footer) {
			between := s[body:i]
			if to == body && (len(between) < minValue || strings.Trim(between, lower+upper+digits+"+/=\\\r\n ") != "") {
				return span{}
			}
			return span{from: at, to: i + len(footer)}
		}
		next := run(s, i, base64)
		if next-i >= minLine {
			to = next
		}
		i = max(next, i+1)
	}
	got := span{open: len(s)-to <= maxGap+len(footer)}
	if to > body {
		got.from, got.to = at, to
	}
	return got
}

// urlPassword matches the password of scheme://user:password@host, and a token in
// the user's place.
func urlPassword(s string, _, end int) span {
	const maxAuthority = 2048
	stop := end
	for stop < len(s) && stop-end < maxAuthority && s[stop] > ' ' && strings.IndexByte("/?#\"'`<>\\,", s[stop]) < 0 {
		stop++
	}
	got := span{open: stop == len(s)}
	authority := s[end:stop]
	colon, sign := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if colon >= 0 && colon < sign && !placeholder(authority[colon+1:sign]) {
		got.from, got.to = end+colon+1, end+sign
	}
	if user, _, _ := strings.Cut(authority[:max(sign, 0)], ":"); isURLToken(user) {
		got.from, got.to = end, end+sign
	}
	return got
}

// isURLToken reports whether a URL's user is a token rather than someone's name.
func isURLToken(user string) bool {
	const shortest = 16
	return len(user) >= shortest && run(user, 0, urlSafe) == len(user) && looksGenerated(user)
}

// placeholder reports whether code or documentation stands where a secret would.
func placeholder(s string) bool {
	return s == "" || s == mask || s == "%s" || s == "%v" || s[0] == '{' || strings.HasPrefix(s, "${") ||
		strings.Trim(strings.TrimPrefix(s, "$"), upper+"_") == "" && (s[0] == '$' || strings.Contains(s, "_"))
}

// authorization matches the credentials of an Authorization header.
func authorization(s string, _, end int) span {
	start, assigned := afterSeparator(s, end)
	space := run(s, start, letter)
	if space == len(s) {
		return span{open: true}
	}
	scheme := s[start:space]
	known := strings.EqualFold(scheme, "bearer") || strings.EqualFold(scheme, "basic") || strings.EqualFold(scheme, "token")
	if !known || s[space] != ' ' || !assigned {
		return span{}
	}
	from := space + 1
	to := run(s, from, urlSafe|base64|dot)
	got := span{open: to == len(s)}
	if to-from >= minValue && !placeholder(s[from:to]) {
		got.from, got.to = from, to
	}
	return got
}
