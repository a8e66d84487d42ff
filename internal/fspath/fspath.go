// Package fspath says whether a path lies in a folder. It reads only the names,
// so a caller that must not be led out by a link resolves both first.
package fspath

import "path/filepath"

// Relative returns path as seen from dir, and whether it is dir or lies in it.
// An absolute path never lies in a relative folder, nor the reverse.
func Relative(dir, path string) (name string, inside bool) {
	name, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(name) {
		return "", false
	}
	return name, true
}

// Holds reports whether path is dir or lies in it.
func Holds(dir, path string) bool {
	_, inside := Relative(dir, path)
	return inside
}
