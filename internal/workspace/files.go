package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

// A pathSet holds slash-separated paths.
type pathSet map[string]bool

func setOf(paths []string) pathSet {
	set := make(pathSet, len(paths))
	for _, name := range paths {
		set[name] = true
	}
	return set
}

// covers reports whether name, or a folder above it, is in the set.
func (s pathSet) covers(name string) bool {
	for ; len(s) > 0 && name != "."; name = path.Dir(name) {
		if s[name] {
			return true
		}
	}
	return false
}

// parents returns every folder above a path in the set.
func (s pathSet) parents() pathSet {
	parents := pathSet{}
	for name := range s {
		for dir := path.Dir(name); dir != "." && !parents[dir]; dir = path.Dir(dir) {
			parents[dir] = true
		}
	}
	return parents
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// isDir is false for a link to a folder.
func isDir(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// readLine returns a small regular file's trimmed text, or "".
func readLine(name string) string {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > 8<<10 {
		return ""
	}
	data, _ := os.ReadFile(name)
	return strings.TrimSpace(string(data))
}

// fileStamp changes when a file is written. A folder has none.
func fileStamp(name string) string {
	info, err := os.Lstat(name)
	if err != nil || info.IsDir() {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// fileDigest identifies a regular file's mode and content. It is "" for anything else.
func fileDigest(name string) string {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%o %x", info.Mode(), sum.Sum(nil))
}

// writeFile replaces a file so that a crash leaves the old content or the new.
// The temporary name is fixed, so the next write clears what a crash left.
func writeFile(name, content string) error {
	file, err := os.Create(name + ".new")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}

// copyIndex keeps the index's time, by which git knows which files could have
// changed unnoticed within the same second.
func copyIndex(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var content strings.Builder
	if _, err := io.Copy(&content, file); err != nil {
		return err
	}
	if err := writeFile(to, content.String()); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
