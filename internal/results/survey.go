package results

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// A survey is what a worktree holds that bears on results.
type survey struct {
	// reports are the XML files, of which any may be a JUnit report.
	reports map[string]fs.FileInfo
	crates  []string
}

func surveyTree(dir string) survey {
	s := survey{reports: map[string]fs.FileInfo{}}
	skipped := []string{".git", "node_modules", ".venv", "testdata", "fixtures", "__pycache__", ".fingerprint", "incremental"}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains(skipped, entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular():
		case entry.Name() == "Cargo.toml":
			s.crates = append(s.crates, path.Dir(name))
		case strings.HasSuffix(name, ".xml"):
			if info, err := entry.Info(); err == nil {
				s.reports[name] = info
			}
		}
		return nil
	})
	return s
}

// removeGradleReports leaves Gradle's test tasks out of date. It knows their
// folders by the binary results, which nobody commits.
func (s survey) removeGradleReports(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	for name := range s.reports {
		if strings.Contains("/"+name, "/build/test-results/") {
			if _, err := root.Stat(path.Join(path.Dir(name), "binary")); err == nil {
				_ = root.Remove(name) // One that stays is stale, and is not read.
			}
		}
	}
}
