package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

var (
	// ErrNotFound means that there is no such program.
	ErrNotFound = errors.New("program not found")
	// ErrNotExecutable means that the program exists but cannot be started.
	ErrNotExecutable = errors.New("not an executable program")
)

// LookPath returns the absolute path of a program. A name with a slash is
// relative to dir; any other is searched for in env's PATH. Relative entries of
// PATH are passed over, so that a workspace cannot stand in for an installed
// program. The error matches [ErrNotFound] or [ErrNotExecutable].
func LookPath(name, dir string, env []string) (string, error) {
	var candidates []string
	switch {
	case filepath.IsAbs(name):
		candidates = []string{name}
	case name == "":
	case filepath.Base(name) != name:
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		candidates = []string{path}
	default:
		for _, folder := range searchPath(env) {
			candidates = append(candidates, filepath.Join(folder, name))
		}
	}
	failure := fmt.Errorf("%s: %w", name, ErrNotFound)
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err == nil {
			return path, nil
		}
		if errors.Is(err, fs.ErrPermission) && exists(candidate) || errors.Is(err, syscall.EISDIR) {
			failure = fmt.Errorf("%s: %w", candidate, ErrNotExecutable)
		}
	}
	return "", failure
}

func searchPath(env []string) []string {
	return slices.DeleteFunc(filepath.SplitList(Getenv(env, "PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
