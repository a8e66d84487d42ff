package redact

import (
	"bytes"
	"encoding/json"
	"strings"
	"unsafe"
)

// JSON masks the secrets in every string of raw, which stays valid JSON if it
// was. It returns raw itself when there are none.
func (m *Masker) JSON(raw []byte) []byte {
	// The view does not outlive this call, and saves copying every event.
	text := unsafe.String(unsafe.SliceData(raw), len(raw))
	if !m.hasSecret(text) {
		return raw
	}
	out := make([]byte, 0, len(raw))
	previous := ""
	for {
		start := strings.IndexByte(text, '"')
		if start < 0 {
			return append(out, text...)
		}
		end := literalEnd(text, start)
		literal := text[start:end]
		out = append(out, text[:start]...)
		out = append(out, m.maskLiteral(literal, previous)...)
		previous, text = literal, text[end:]
	}
}

// maskLiteral masks a quoted string, given the one before it: a header's name
// and its value are separate strings.
func (m *Masker) maskLiteral(literal, previous string) string {
	header := headerNamed(previous)
	if header == "" && !m.hasSecret(literal) {
		return literal
	}
	var value string
	if json.Unmarshal([]byte(literal), &value) != nil {
		return m.String(literal)
	}
	return `"` + escape(strings.TrimPrefix(m.String(header+value), header)) + `"`
}

// headerNamed returns, for a quoted name that announces a secret, text that does so to the rules.
func headerNamed(literal string) string {
	switch end := len(literal) - len(`"`); {
	case follows(literal, end, "authorization"):
		return "Authorization: "
	case follows(literal, end, "api-key"), follows(literal, end, "secret_access_key"), follows(literal, end, "SecretAccessKey"):
		return "api-key: "
	}
	return ""
}

// literalEnd returns the position after the string that opens at text[start].
func literalEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// escape returns s as it stands between the quotes of a JSON string.
func escape(s string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return string(out.Bytes()[1 : out.Len()-len("\"\n")])
}
