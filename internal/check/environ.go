package check

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/workspace"
)

// Environ returns env as agents and checks get it in the worktree dir, as it is
// now: call it again after set-up. A nil env means this process's.
//
// A real virtual environment in .venv is activated in place of any other, so
// that `pytest` and `python` are the ones that set-up installed; no snapshot can
// supply that folder. An existing node_modules/.bin goes last on PATH, so that
// `jest` is found but no dependency can stand in for an installed program.
func Environ(dir string, env []string) []string {
	if env == nil {
		env = os.Environ()
	}
	env = setenv(workspace.CleanEnv(env), "PWD="+dir)
	path := filepath.SplitList(proc.Getenv(env, "PATH"))

	venv := filepath.Join(dir, ".venv")
	if _, err := os.Stat(filepath.Join(venv, "pyvenv.cfg")); err == nil && isDir(venv) {
		if active := proc.Getenv(env, "VIRTUAL_ENV"); active != "" {
			path = slices.DeleteFunc(path, func(entry string) bool { return entry == venvPrograms(active) })
		}
		path = slices.Insert(path, 0, venvPrograms(venv))
		env = setenv(env, "VIRTUAL_ENV="+venv)
	}
	if bin := filepath.Join(dir, "node_modules", ".bin"); isDir(bin) && !slices.Contains(path, bin) {
		path = append(path, bin)
	}
	return setenv(env, "PATH="+strings.Join(path, string(filepath.ListSeparator)))
}

func venvPrograms(venv string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(venv, "Scripts")
	}
	return filepath.Join(venv, "bin")
}

// isDir is false for a link to a folder.
func isDir(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// setenv returns a copy of env with the NAME=value entries in place of others
// of those names.
func setenv(env []string, entries ...string) []string {
	env = slices.Clone(env)
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		env = append(unsetenv(env, name), entry)
	}
	return env
}

func unsetenv(env []string, names ...string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name)
		}
		return slices.Contains(names, name)
	})
}
