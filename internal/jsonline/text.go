package jsonline

import (
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	fastutf8 "github.com/segmentio/asm/utf8"
)

// plainRun returns how many bytes at the start of s stand for themselves in a
// JSON string. It looks at eight at a time.
func plainRun(s []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(s); n += 8 {
		b := s[n : n+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A subtraction sets a byte's high bit where it is a control, a quote or a backslash.
		if special := ((w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) &^ w & highs; special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(s) && s[n] >= ' ' && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}

// shortEscapes are the letters that follow a backslash, and shortMeanings what each stands for.
const (
	shortEscapes  = "nt\"\\rbf/"
	shortMeanings = "\n\t\"\\\r\b\f/"
	hexDigits     = "0123456789abcdef"
)

// place is strings.IndexByte for a few bytes, of which the first are the likeliest.
func place(few string, b byte) int {
	for i := range len(few) {
		if few[i] == b {
			return i
		}
	}
	return -1
}

// ValidText returns text with each run of invalid UTF-8 replaced.
func ValidText(text string) string {
	// Many times faster than the standard library's, outside ASCII. It only reads.
	if fastutf8.Valid(unsafe.Slice(unsafe.StringData(text), len(text))) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// AppendQuote appends valid UTF-8 as a JSON string.
func AppendQuote(line, text []byte) []byte {
	line = append(line, '"')
	for rest := text; ; {
		n := plainRun(rest)
		if line = append(line, rest[:n]...); n == len(rest) {
			break
		}
		if i := place(shortMeanings, rest[n]); i >= 0 {
			line = append(line, '\\', shortEscapes[i])
		} else {
			line = append(line, '\\', 'u', '0', '0', hexDigits[rest[n]>>4], hexDigits[rest[n]&0xf])
		}
		rest = rest[n+1:]
	}
	return append(line, '"')
}

// text reads a string whose opening quote has been taken. The result is valid
// until the next call. Invalid UTF-8 and half a surrogate pair are irregular.
func (d *decoder) text() (text []byte, ok bool) {
	rest, unescaped := d.rest, d.scratch[:0]
	for {
		n := plainRun(rest)
		switch {
		case n < len(rest) && rest[n] == '"':
			if text, d.rest = rest[:n], rest[n+1:]; len(unescaped) > 0 {
				text = append(unescaped, text...)
				d.scratch = text
			}
			return text, fastutf8.Valid(text)
		case n+1 >= len(rest) || rest[n] != '\\':
			return nil, false
		case cap(unescaped) < len(d.rest):
			unescaped = make([]byte, 0, len(d.rest)) // It is still empty, and never grows after this.
		}
		unescaped, rest = append(unescaped, rest[:n]...), rest[n:]
		if i := place(shortEscapes, rest[1]); i >= 0 {
			unescaped, rest = append(unescaped, shortMeanings[i]), rest[2:]
			continue
		}
		r := codeUnit(rest)
		if utf16.IsSurrogate(r) {
			rest = rest[len(`\u0000`):]
			if r = utf16.DecodeRune(r, codeUnit(rest)); r == utf8.RuneError {
				return nil, false
			}
		}
		if r < 0 {
			return nil, false
		}
		unescaped, rest = utf8.AppendRune(unescaped, r), rest[len(`\u0000`):]
	}
}

// codeUnit returns the value of the \u escape that s begins with, or -1.
func codeUnit(s []byte) (unit rune) {
	if len(s) < len(`\u0000`) || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	for _, digit := range s[2:6] {
		switch lower := digit | 0x20; {
		case '0' <= digit && digit <= '9':
			unit = unit<<4 | rune(digit-'0')
		case 'a' <= lower && lower <= 'f':
			unit = unit<<4 | rune(lower-'a'+10)
		default:
			return -1
		}
	}
	return unit
}
