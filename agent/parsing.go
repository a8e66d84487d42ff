package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Answer gathers an answer that arrives in pieces. It keeps only as much as
// [Run] needs to cut the answer to [MaxAnswer] and say so.
type Answer struct{ text []byte }

// Add appends a piece.
func (a *Answer) Add(piece string) {
	a.text = append(a.text, piece[:min(len(piece), MaxAnswer+2*maskMargin-len(a.text))]...)
}

// Reset drops the text so far, which turned out to be commentary.
func (a *Answer) Reset() { a.text = a.text[:0] }

func (a *Answer) String() string { return string(a.text) }

// CallSubject returns what a tool call is about, such as its command or its
// path, if its input uses one of the usual names.
func CallSubject(input []byte) string {
	var fields struct {
		Command   string `json:"command"`
		Pattern   string `json:"pattern"`
		SnakePath string `json:"file_path"`
		CamelPath string `json:"filePath"`
		Path      string `json:"path"`
		URL       string `json:"url"`
		Query     string `json:"query"`
	}
	_ = DecodeLine(input, &fields) // Any other input has no subject.
	return cmp.Or(fields.Command, fields.Pattern, fields.SnakePath, fields.CamelPath, fields.Path, fields.URL, fields.Query)
}

// Relative shortens a path in the workspace to start from there, for a person
// to read. Any other text comes back as it is.
func (r *Request) Relative(path string) string {
	return cmp.Or(strings.TrimPrefix(path, filepath.Clean(r.Dir)+string(filepath.Separator)), path)
}

// ExpectedWrite returns the file_event for a write that an agent has announced,
// if it does not say whether the file is new. A tool that is quicker than its
// announcement makes an addition look like an update.
func (r *Request) ExpectedWrite(path string) Event {
	if !filepath.IsAbs(path) && (path == "" || !os.IsPathSeparator(path[0])) {
		path = filepath.Join(r.Dir, path)
	}
	if _, err := os.Lstat(path); err != nil {
		return Event{Type: FileEvent, Path: path, Change: "add"}
	}
	return Event{Type: FileEvent, Path: path, Change: "update"}
}
