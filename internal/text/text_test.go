package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestRead(t *testing.T) {
	const notText = "is not UTF-8 text at line 1: save it as UTF-8"
	for _, tt := range []struct{ name, file, want string }{
		{"empty", "", ""},
		{"line ends", "a\r\nb\rc\n", "a\nb\nc\n"},
		{"a byte order mark", "\xef\xbb\xbfé", "é"},
		{"UTF-16, little end first", "\xff\xfe\xe9\x00\r\x00\n\x00", "é\n"},
		{"UTF-16, big end first", "\xfe\xff\x00\xe9", "é"},
		{"UTF-16 without a mark", "a\x00b\x00", notText},
		{"Latin-1", "caf\xe9 ", notText},
		{"Latin-1 further down", "a\r\nb\rcaf\xe9\nd", "is not UTF-8 text at line 3: save it as UTF-8"},
		{"Latin-1 after a mark", "\xef\xbb\xbfcaf\xe9 ", notText},
		{"at the limit", strings.Repeat("é", 512), strings.Repeat("é", 512)},
		{"over the limit", strings.Repeat("é", 513), "is over the limit of 1 KiB"},
	} {
		got, err := Read(strings.NewReader(tt.file), 1024)
		if err != nil {
			got = err.Error()
		}
		if got != tt.want {
			t.Errorf("%s: Read = %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestCut(t *testing.T) {
	const whole = "aé日🙂z"
	for limit := range len(whole) + 2 {
		got := Cut(whole, limit)
		if len(got) > limit || !utf8.ValidString(got) || !strings.HasPrefix(whole, strings.TrimSuffix(got, "…")) || (got == whole) != (limit >= len(whole)) {
			t.Errorf("Cut(%q, %d) = %q", whole, limit, got)
		}
	}
}

func TestInertAndLine(t *testing.T) {
	if got, want := Inert("a\x1b[2J\r\n\tb\u202e\u009b"), "a\ufffd[2J\n\tb\ufffd\ufffd"; got != want {
		t.Errorf("Inert = %q, want %q", got, want)
	}
	if got, want := Line("\n \n one\t two \a three\nfour", 15), "one two \ufffd …"; got != want {
		t.Errorf("Line = %q, want %q", got, want)
	}
}
