// Package instructions reads what a repository tells agents, such as its
// AGENTS.md. Agents that are told to ignore a repository's hooks and settings
// ignore these files too, so their adapters pass them on.
package instructions

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxSize bounds all the files together.
const maxSize = 128 << 10

// Dirs returns the directories from the root of dir's repository down to dir.
// Outside a repository that is dir alone.
func Dirs(dir string) []string {
	var dirs []string
	for at := filepath.Clean(dir); ; at = filepath.Dir(at) {
		dirs = slices.Insert(dirs, 0, at)
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return dirs
		}
		if at == filepath.Dir(at) {
			return dirs[len(dirs)-1:]
		}
	}
}

// Read returns, for each of [Dirs], the first of names that it holds, followed
// by the files which that one imports with @path. It reads nothing outside the
// repository, whatever a link or an import says.
func Read(dir string, names ...string) string {
	dirs := Dirs(dir)
	root, err := os.OpenRoot(dirs[0])
	if err != nil {
		return ""
	}
	defer root.Close()
	r := reader{root: root, seen: map[string]bool{}}
	for _, at := range dirs {
		for _, name := range names {
			if r.add(filepath.Join(".", strings.TrimPrefix(at, dirs[0]), name)) {
				break
			}
		}
	}
	return strings.ToValidUTF8(r.text.String(), "\uFFFD")
}

type reader struct {
	root *os.Root
	seen map[string]bool
	text strings.Builder
}

// add reports whether path is a readable file.
func (r *reader) add(path string) bool {
	room := maxSize - r.text.Len()
	if r.seen[path] || room <= 0 {
		return true
	}
	if info, err := r.root.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := r.root.Open(path)
	if err != nil {
		return false
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(room)))
	_ = file.Close()
	if err != nil {
		return false
	}
	r.seen[path] = true
	if len(content) == room {
		content = append(content, "\n[cut here: read the file for the rest]"...)
	}
	fmt.Fprintf(&r.text, "<repository-instructions file=%q>\n%s\n</repository-instructions>\n\n", filepath.ToSlash(path), content)
	for word := range strings.FieldsSeq(string(content)) {
		if imported, ok := strings.CutPrefix(word, "@"); ok {
			r.add(filepath.Join(filepath.Dir(path), strings.TrimRight(imported, ".,;:)")))
		}
	}
	return true
}
