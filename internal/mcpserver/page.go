package mcpserver

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
)

const pageSize = 16 << 10

// offset counts bytes into a text.
type offset int

var errPageFull = errors.New("the page is full")

// pager keeps one page of what is written to it, and then refuses more, so that a
// text of any size costs no more memory than that.
type pager struct {
	skip int
	// kept has one byte more than a page if the text goes on.
	kept []byte
}

func (p *pager) Write(data []byte) (int, error) {
	skipped := min(p.skip, len(data))
	taken := min(len(data)-skipped, pageSize+1-len(p.kept))
	p.skip -= skipped
	if p.kept = append(p.kept, data[skipped:skipped+taken]...); p.full() {
		return skipped + taken, errPageFull
	}
	return len(data), nil
}

func (p *pager) full() bool { return len(p.kept) > pageSize }

func (p *pager) linef(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// field adds a labelled value, unless it is empty.
func (p *pager) field(label, value string) {
	if value != "" {
		p.linef("%s: %s", label, value)
	}
}

func (p *pager) numbered(label string, items []string) {
	for i, item := range items {
		p.linef("%s %d: %s", label, i+1, item)
	}
}

// page ends at the end of a line or, failing that, of a character.
func (p *pager) page() string {
	if !p.full() {
		return string(p.kept)
	}
	end := bytes.LastIndexByte(p.kept[:pageSize], '\n') + 1
	if end < pageSize/2 {
		for end = pageSize; end > pageSize-utf8.UTFMax && !utf8.RuneStart(p.kept[end]); {
			end--
		}
	}
	return string(p.kept[:end])
}
