package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	minValue = 8
	// maxWord is the length up to which plain letters count as an ordinary word.
	maxWord = 12
)

// secretValues returns every spelling of the secrets in env.
func secretValues(env []string) []string {
	var values []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if value = strings.TrimSpace(value); secretName(name) && secretValue(value) {
			values = append(values, spellings(value)...)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func secretName(name string) bool {
	name = strings.ToUpper(name)
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'A' || r > 'Z' })
	if len(words) == 0 {
		return false
	}
	switch words[len(words)-1] {
	case "FILE", "PATH", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "HOST", "NAME", "USER", "USERNAME", "ENV", "TYPE", "MODE", "METHOD", "PROVIDER":
		return slices.Contains(words, "WEBHOOK")
	}
	return slices.ContainsFunc(words, func(word string) bool {
		switch word {
		case "KEY", "KEYS", "PASS", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "WEBHOOK":
			return true
		case "PWD":
			return len(words) > 1
		}
		return slices.ContainsFunc([]string{"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY"},
			func(suffix string) bool { return strings.HasSuffix(word, suffix) })
	})
}

// secretValue rules out values whose masking would damage ordinary text.
func secretValue(value string) bool {
	if len(value) < minValue || strings.Trim(value, digits+".,-") == "" || isPath(value) {
		return false
	}
	word := strings.Trim(value, upper) == "" || has(value[0], letter) && strings.Trim(value[1:], lower) == ""
	return !word || len(value) > maxWord
}

func isPath(value string) bool {
	if value[0] == '/' {
		// One base64 key in 64 begins with a slash.
		key := len(value) >= 32 && run(value, 0, base64) == len(value) && strings.Count(value, "/") < 4 && looksRandom(value)
		return !key
	}
	return value[1:3] == `:\` || slices.ContainsFunc([]string{"~/", "./", "../"}, func(start string) bool { return strings.HasPrefix(value, start) })
}

// spellings returns value as it is and as the usual JSON encoders write it,
// also when that JSON is itself inside a JSON string.
func spellings(value string) []string {
	escaped := escape(value)
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(escaped)) {
		if unit < utf8.RuneSelf {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	all := []string{value}
	for _, once := range []string{escaped, escapeHTML(escaped), ascii.String(), strings.ReplaceAll(escaped, "/", `\/`)} {
		all = append(all, once, escape(once), escapeHTML(escape(once)))
	}
	return all
}

func escapeHTML(escaped string) string {
	var out bytes.Buffer
	json.HTMLEscape(&out, []byte(escaped))
	return out.String()
}
