// Package redact masks secrets in text before it is stored, streamed or shown:
// known token shapes, and the values of secret-looking variables.
package redact

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"
)

const (
	mask = "[redacted]"
	// anchorLen is how many leading bytes of a rule the scan looks for.
	anchorLen = 3
	indexBits = 14
)

// A rule recognises one kind of secret.
type rule struct {
	// prefix is at least anchorLen bytes long.
	prefix string
	// match judges the prefix that stands at s[at:end].
	match func(s string, at, end int) span
}

// A span is the text to mask. It is empty if a rule did not match.
type span struct {
	from, to int
	// open says that more text could change the verdict.
	open bool
}

func (s span) found() bool { return s.to > s.from }

// Masker replaces secrets with "[redacted]". It is safe for concurrent use.
type Masker struct {
	// index maps the hash of an anchor to its rules in buckets; 0 is none.
	index   [1 << indexBits]uint16
	buckets [][]rule
	secrets []string
	longest int
	// initials has the bytes that some rule starts with.
	initials [256]bool
}

// latest spares each of many runs an index of its own, which is most of its memory.
var latest atomic.Pointer[Masker]

// New returns a masker for the known token shapes and the secrets in env,
// given as KEY=value. A nil env means this process's.
func New(env []string) *Masker {
	if env == nil {
		env = os.Environ()
	}
	secrets := secretValues(env)
	if m := latest.Load(); m != nil && slices.Equal(m.secrets, secrets) {
		return m
	}
	m := &Masker{buckets: make([][]rule, 1), secrets: secrets}
	defer latest.Store(m)
	for _, r := range shapes() {
		m.add(r)
	}
	for _, value := range secrets {
		m.add(rule{value, func(_ string, at, end int) span { return span{from: at, to: end} }})
	}
	return m
}

func (m *Masker) add(r rule) {
	slot := &m.index[hash(anchorAt(r.prefix, 0))]
	if *slot == 0 {
		*slot = uint16(len(m.buckets))
		m.buckets = append(m.buckets, nil)
	}
	m.buckets[*slot] = append(m.buckets[*slot], r)
	m.initials[r.prefix[0]] = true
	m.longest = max(m.longest, len(r.prefix))
}

// String returns s with its secrets masked. It allocates only if there is one.
func (m *Masker) String(s string) string { return m.maskRange(s, 0, len(s)) }

// maskRange masks s[start:end], with the rest of s as context.
func (m *Masker) maskRange(s string, start, end int) string {
	var out strings.Builder
	for next := start; ; {
		at, secret := m.find(s, next)
		if at >= end {
			break
		}
		next = at + 1
		if secret.found() {
			if out.Cap() == 0 {
				out.Grow(end - start)
			}
			out.WriteString(s[start:secret.from])
			out.WriteString(mask)
			start, next = secret.to, secret.to
		}
	}
	if out.Len() == 0 {
		return s[start:end]
	}
	out.WriteString(s[start:end])
	return out.String()
}

func (m *Masker) hasSecret(s string) bool {
	for at := -1; at < len(s); {
		var secret span
		if at, secret = m.find(s, at+1); secret.found() {
			return true
		}
	}
	return false
}

// find returns the first position from at where a rule matches or is still
// open, or len(s).
func (m *Masker) find(s string, at int) (int, span) {
	for ; ; at++ {
		if at = m.skip(s, at); at+anchorLen > len(s) {
			return len(s), span{}
		}
		if secret := m.judge(s, at); secret.found() || secret.open {
			return at, secret
		}
	}
}

// skip advances to the next possible anchor. This loop sets the package's speed.
func (m *Masker) skip(s string, at int) int {
	index := &m.index
	for ; at+8 <= len(s); at += 6 {
		b := s[at : at+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if index[hash(uint32(w))]|index[hash(uint32(w>>8))]|index[hash(uint32(w>>16))]|
			index[hash(uint32(w>>24))]|index[hash(uint32(w>>32))]|index[hash(uint32(w>>40))] != 0 {
			break
		}
	}
	for at+anchorLen <= len(s) && index[hash(anchorAt(s, at))] == 0 {
		at++
	}
	return at
}

// judge returns the longest match among the rules anchored at s[at].
func (m *Masker) judge(s string, at int) span {
	var best span
	open := false
	for _, r := range m.buckets[m.index[hash(anchorAt(s, at))]] {
		if !strings.HasPrefix(s[at:], r.prefix) {
			open = open || strings.HasPrefix(r.prefix, s[at:])
			continue
		}
		got := r.match(s, at, at+len(r.prefix))
		open = open || got.open
		if got.found() && got.to > best.to {
			best = got
		}
	}
	// The part that a rule leaves readable, such as a URL's user, may be a secret too.
	if lead := at + anchorLen; best.from > lead && m.hasSecret(s[lead:best.from]) {
		best.from = lead
	}
	best.open = open
	return best
}

func anchorAt(s string, at int) uint32 {
	return uint32(s[at]) | uint32(s[at+1])<<8 | uint32(s[at+2])<<16
}

// hash ignores the top byte of w: the multiplier's low byte is zero.
func hash(w uint32) uint32 { return w * 0x9E377900 >> (32 - indexBits) }
