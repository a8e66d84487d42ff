// Package settings reads the files in which agents keep their logins and
// settings. The files are the agents' own, so one that cannot be read is no
// error: what it would have said stays unknown.
package settings

import (
	"encoding/json/v2"
	"os"

	"github.com/pelletier/go-toml/v2"
)

const maxBytes = 64 << 20

// Read returns a file's content, or nil if it is missing, huge, or something
// that could block, such as a pipe.
func Read(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return nil
	}
	content, _ := os.ReadFile(path)
	return content
}

// JSON decodes a file, and reports whether it is either empty or understood.
func JSON[T any](path string, into *T) bool {
	content := Read(path)
	return len(content) == 0 || json.Unmarshal(content, into) == nil
}

// TOML is like [JSON].
func TOML[T any](path string, into *T) bool { return toml.Unmarshal(Read(path), into) == nil }
