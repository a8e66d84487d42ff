// Package fstree removes the folders that tools have worked in.
package fstree

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Remove is os.RemoveAll for trees with read-only folders, such as Go's
// module cache. It follows no link.
func Remove(name string) error {
	if os.RemoveAll(name) == nil {
		return nil
	}
	// Whatever this cannot mend, the second removal reports.
	_ = filepath.WalkDir(name, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700)
		}
		return nil
	})
	return os.RemoveAll(name)
}
