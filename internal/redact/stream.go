package redact

import (
	"slices"
	"strings"
)

const (
	// maxHeld is more than any real token or private key needs.
	maxHeld = 16 << 10
	// lookBehind is the context that the rules read before an anchor.
	lookBehind = 8
)

// Stream masks text that arrives in chunks. It is for one goroutine.
type Stream struct {
	masker *Masker
	// text is a little released context, then from start on what is held back.
	text  string
	start int
}

// Stream returns a new stream.
func (m *Masker) Stream() *Stream { return &Stream{masker: m} }

// Write returns the masked text that is safe to release. It holds back only a
// tail that could be the start of a secret, of at most 16 KiB or the length of
// the longest secret variable.
func (s *Stream) Write(chunk string) string {
	const opening = lookBehind + anchorLen - 1
	text := chunk
	// Joining copies the chunk, which is needless if nothing is held and no rule would look back.
	if s.start < len(s.text) || len(chunk) < opening || s.masker.skip(chunk[:opening], 0) < lookBehind {
		text = s.text + chunk
	} else {
		s.start = 0
	}
	end, clean := s.masker.settled(text, s.start)
	if len(text)-end > max(maxHeld, s.masker.longest) {
		end, clean = len(text), false
	}
	out := text[s.start:end]
	if !clean {
		out = s.masker.maskRange(text, s.start, end)
	}
	s.start = min(end, lookBehind)
	s.text = text[end-s.start:]
	return out
}

// Flush returns what was held back, masked, and starts the stream afresh.
func (s *Stream) Flush() string {
	out := s.masker.maskRange(s.text, s.start, len(s.text))
	s.text, s.start = "", 0
	return out
}

// settled returns how far no later text can change the masking of s, and
// whether that part is free of secrets.
func (m *Masker) settled(s string, start int) (end int, clean bool) {
	clean = true
	for {
		at, secret := m.find(s, start)
		if secret.open {
			return at, clean
		}
		if !secret.found() {
			break
		}
		start, clean = secret.to, false
	}
	for at := max(start, len(s)-anchorLen+1); at < len(s); at++ {
		if !m.initials[s[at]] {
			continue
		}
		for _, rules := range m.buckets {
			if slices.ContainsFunc(rules, func(r rule) bool { return r.prefix[0] == s[at] && strings.HasPrefix(r.prefix, s[at:]) }) {
				return at, clean
			}
		}
	}
	return len(s), clean
}
