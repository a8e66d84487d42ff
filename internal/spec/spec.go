// Package spec reads, validates and merges OpenSpec's specs and changes, as
// OpenSpec 1.13.2 does with its default schema, but refuses where that would
// lose text silently.
//
// Everything reads an [fs.FS] rooted at the repository. Only [Apply], [Update]
// and [Recover] touch a real folder.
package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
)

// Refused is the code of an error that lists what is wrong with a change.
const Refused agent.Code = "SPEC_REFUSED"

// Dir is the folder that holds everything of OpenSpec's.
const Dir = "openspec"

const (
	specsDir   = Dir + "/specs"
	changesDir = Dir + "/changes"
	archiveDir = changesDir + "/archive"
	specFile   = "spec.md"

	maxFileBytes   = 32 << 20
	maxChangeBytes = 128 << 20
)

// Level says how much a [Problem] matters.
type Level string

const (
	// Error fails validation and stops an archive.
	Error Level = "error"
	// Warning fails only strict validation.
	Warning Level = "warning"
	// Info never fails validation. It tells what an archive would say.
	Info Level = "info"
)

// Problem is one finding, in a file named from the repository's root.
type Problem struct {
	Level Level  `json:"level"`
	Path  string `json:"path"`
	// Line counts from 1. It is 0 if the problem is with the whole file.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// String returns "path:line: message".
func (p Problem) String() string {
	if p.Line == 0 {
		return p.Path + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.Path, p.Line, p.Message)
}

// place is where a line came from.
type place struct {
	path   string
	number int
}

type problems []Problem

func (ps *problems) addf(level Level, at place, format string, args ...any) {
	*ps = append(*ps, Problem{level, at.path, at.number, fmt.Sprintf(format, args...)})
}

func (ps *problems) errorf(at place, format string, args ...any) { ps.addf(Error, at, format, args...) }

func (ps *problems) warnf(at place, format string, args ...any) {
	ps.addf(Warning, at, format, args...)
}

func (ps problems) only(level Level) problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Level != level })
}

// refusal lists the errors, and is nil if there is none.
func (ps problems) refusal(change string) error {
	const most = 50
	failures := ps.only(Error)
	if len(failures) == 0 {
		return nil
	}
	var list strings.Builder
	for _, failure := range failures[:min(most, len(failures))] {
		list.WriteString("\n  " + failure.String())
	}
	if len(failures) > most {
		fmt.Fprintf(&list, "\n  and %d more", len(failures)-most)
	}
	return agent.Errorf(Refused, "change %s cannot be archived:%s", change, list.String())
}

// Present reports whether the tree has an openspec folder.
func Present(tree fs.FS) bool {
	info, err := fs.Stat(tree, Dir)
	return err == nil && info.IsDir()
}

func exists(tree fs.FS, name string) bool {
	_, err := fs.Lstat(tree, name)
	return err == nil
}

// readFile returns a regular file's content, which is never nil.
func readFile(tree fs.FS, name string) ([]byte, error) {
	info, err := fs.Lstat(tree, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a link or otherwise not a regular file", name)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileBytes>>20)
	}
	content, err := fs.ReadFile(tree, name)
	if content == nil {
		content = []byte{}
	}
	return content, err
}

// readDocument is readFile that refuses Markdown in UTF-16, in which OpenSpec
// would find no heading and no task, and say nothing.
func readDocument(tree fs.FS, name string) ([]byte, error) {
	content, err := readFile(tree, name)
	if before, _, wide := bytes.Cut(content, []byte{0}); wide && path.Ext(name) == ".md" {
		return nil, fmt.Errorf("%s is not UTF-8 text at line %d: save it as UTF-8, which is all that OpenSpec reads", name, 1+bytes.Count(before, []byte("\n")))
	}
	return content, err
}

func specPath(capability string) string { return path.Join(specsDir, capability, specFile) }

// capabilities lists the main specs without reading any.
func capabilities(tree fs.FS) ([]string, error) {
	var names []string
	err := fs.WalkDir(tree, specsDir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Name() == specFile && !entry.IsDir() && path.Dir(name) != specsDir:
			names = append(names, strings.TrimPrefix(path.Dir(name), specsDir+"/"))
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// changeNames lists the changes that are not archived.
func changeNames(tree fs.FS) ([]string, error) {
	entries, err := fs.ReadDir(tree, changesDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != path.Base(archiveDir) && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names, nil
}

func listed(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}
