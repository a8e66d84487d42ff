package cli

import (
	"encoding/json"
	"io"
	"os"

	"golang.org/x/term"
)

// writeJSON prints the final document: indented, or as one more line of a stream.
func writeJSON[T any](a *app, document T) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	if a.stream == "" {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(document)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func write(w io.Writer, s string) error {
	_, err := io.WriteString(w, s)
	return err
}

// wantsDocuments reports whether standard output is for a program to read.
func (a *app) wantsDocuments() bool { return a.json || a.stream != "" }

// writeExamination prints what a command found: as JSON, or else in words.
func writeExamination[T any](a *app, found T, words func(T) string) error {
	if a.wantsDocuments() {
		return writeJSON(a, found)
	}
	return write(a.stdout, words(found))
}
