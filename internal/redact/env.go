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
	// maxPhrase is the length up to which letters and separators count as ordinary words.
	maxPhrase = 20
)

// standIns are the passwords of throwaway services, which ordinary text is full of.
var standIns = []string{"postgres", "postgresql", "password", "changeme", "rabbitmq", "minioadmin", "development", "production", "localhost", "undefined", "disabled", "required", "optional", "placeholder"}

// secretValues returns every spelling of the secrets in env.
func secretValues(env []string) []string {
	var values []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		for _, secret := range secretsIn(name, strings.TrimSpace(value)) {
			values = append(values, spellings(secret)...)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// secretsIn returns a variable's value if that is a secret, or else the secret parts of a URL.
func secretsIn(name, value string) (secrets []string) {
	if suspected := suspicionOf(name); isSecret(suspected, value) && (suspected == certain || !isLabel(value)) {
		return []string{value}
	}
	_, rest, isURL := strings.Cut(value, "://")
	if !isURL {
		return nil
	}
	rest, query, _ := strings.Cut(rest, "?")
	if colon, sign := strings.IndexByte(rest, ':'), strings.LastIndexByte(rest, '@'); colon >= 0 && colon < sign {
		// Where it stands alone, a password that reads as words may be the database's name too.
		if password := rest[colon+1 : sign]; isSecret(possible, password) {
			secrets = append(secrets, password)
		}
	}
	if sign := strings.LastIndexByte(rest, '@'); sign > 0 {
		if user, _, _ := strings.Cut(rest[:sign], ":"); isURLToken(user) {
			secrets = append(secrets, user)
		}
	}
	for parameter := range strings.SplitSeq(query, "&") {
		if key, argument, _ := strings.Cut(parameter, "="); isSecret(suspicionOf(key), argument) {
			secrets = append(secrets, argument)
		}
	}
	return secrets
}

// A suspicion is what a variable's name says about its value.
type suspicion int

const (
	harmless suspicion = iota
	possible           // SORT_KEY, AUTH_SERVICE, TOKEN_TTL
	certain            // DB_PASSWORD, STRIPE_API_KEY
)

func suspicionOf(name string) suspicion {
	name = strings.ToUpper(name)
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'A' || r > 'Z' })
	if len(words) == 0 || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return harmless
	}
	last := words[len(words)-1]
	switch last {
	case "FILE", "PATH", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "HOST", "NAME", "USER", "USERNAME", "ENV", "TYPE", "MODE", "METHOD", "PROVIDER":
		if slices.Contains(words, "WEBHOOK") {
			return possible
		}
		return harmless
	}
	if last == "PASS" || last == "PWD" && len(words) > 1 || endsInSecret(strings.Join(words, "")) {
		return certain
	}
	for _, word := range words {
		if endsInSecret(word) || slices.Contains([]string{"KEY", "KEYS", "PASS", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "WEBHOOK"}, word) {
			return possible
		}
	}
	return harmless
}

func endsInSecret(word string) bool {
	return slices.ContainsFunc([]string{
		"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS",
		"APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "SIGNINGKEY", "ENCRYPTIONKEY", "MASTERKEY",
	}, func(suffix string) bool { return strings.HasSuffix(word, suffix) })
}

// isSecret rules out values whose masking would damage ordinary text: the less
// the name says, the more the value must.
func isSecret(name suspicion, value string) bool {
	if name == harmless || len(value) < minValue || isPath(value) || slices.Contains(standIns, strings.ToLower(value)) {
		return false
	}
	number := strings.Trim(value, digits+".,-") == ""
	words := len(value) <= maxPhrase && run(value, 0, letter|underscore|hyphen|dot) == len(value)
	return name == certain || !number && !words
}

// isLabel reports whether a value is a few words with one small number, such as v2-assets.
func isLabel(value string) bool {
	const mostDigits = 3
	number := strings.IndexAny(value, digits)
	if number < 0 || len(value) > maxPhrase || !strings.ContainsAny(value, "-_.") {
		return false
	}
	const word = letter | underscore | hyphen | dot
	after := run(value, number, digit)
	return after-number <= mostDigits && run(value, 0, word) == number && run(value, after, word) == len(value)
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
