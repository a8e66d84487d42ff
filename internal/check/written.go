package check

import (
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/millrun/millrun/internal/judge"
)

// fixturesWritten returns the first of the fixtures under dir that were modified after a time.
func fixturesWritten(dir string, since time.Time) []string {
	const most = 1000
	var names []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case len(names) == most:
			return fs.SkipAll
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", ".venv", "target", "__pycache__"}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil && info.ModTime().After(since) && judge.IsFixture(name) {
				names = append(names, name)
			}
		}
		return nil
	})
	return names
}
