package codex

import (
	"testing"
	"time"
)

func TestResetTime(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 2, 13, 0, 0, 0, time.UTC)
	for message, want := range map[string]time.Time{
		"or try again at 3:01 PM.":             time.Date(2027, 1, 2, 15, 2, 0, 0, time.UTC),
		"Try again at Jan 3rd, 2027 12:30 AM.": time.Date(2027, 1, 3, 0, 31, 0, 0, time.UTC),
		"Try again later.":                     {},
	} {
		if got := resetTime(message, now); !got.Equal(want) {
			t.Errorf("resetTime(%q) = %v, want %v", message, got, want)
		}
	}
}
