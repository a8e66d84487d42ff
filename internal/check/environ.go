package check

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/fspath"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/workspace"
)

// Environ returns env as agents and checks get it in the worktree dir, as it is
// now: call it again after set-up. A nil env means this process's.
//
// A real virtual environment in .venv is activated in place of any other, so
// that `pytest` and `python` are the ones that set-up installed; no snapshot can
// supply that folder. Without one, a Python project's sources go first on
// PYTHONPATH, ahead of any install of the user's own checkout. An existing node_modules/.bin goes last on PATH, so that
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
	} else if sources := pythonSources(dir); sources != "" {
		env = setenv(env, "PYTHONPATH="+joinList(append([]string{sources}, filepath.SplitList(proc.Getenv(env, "PYTHONPATH"))...)))
	}
	if bin := filepath.Join(dir, "node_modules", ".bin"); isDir(bin) && !slices.Contains(path, bin) {
		path = append(path, bin)
	}
	return setenv(env, "PATH="+joinList(path))
}

// pythonSources returns the folder that an installable Python project is
// imported from, or "".
func pythonSources(dir string) string {
	for _, manifest := range []string{"pyproject.toml", "setup.py"} {
		if _, err := os.Stat(filepath.Join(dir, manifest)); err != nil {
			continue
		}
		if src := filepath.Join(dir, "src"); isDir(src) {
			return src
		}
		return dir
	}
	return ""
}

// Relocate returns env with each search path that leads into the user's checkout
// leading into the worktree dir, so that what runs is the worktree's code.
func Relocate(env []string, checkout, dir string) []string {
	for _, name := range []string{"PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH"} {
		var entries []string
		for _, entry := range filepath.SplitList(proc.Getenv(env, name)) {
			if inside, ok := fspath.Relative(checkout, entry); ok {
				entries = append(entries, filepath.Join(dir, inside))
				// Tools that are installed in the checkout are not in the worktree.
				if name != "PATH" {
					continue
				}
			}
			entries = append(entries, entry)
		}
		if len(entries) > 0 {
			env = setenv(env, name+"="+joinList(entries))
		}
	}
	return env
}

func joinList(entries []string) string { return strings.Join(entries, string(filepath.ListSeparator)) }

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

// StrayModules returns a node_modules folder above the Node project in dir, or
// "". Node looks there for whatever the project itself lacks.
func StrayModules(dir string) string {
	if _, err := os.Stat(filepath.Join(dir, "package.json")); err != nil {
		return ""
	}
	for above := filepath.Dir(dir); above != dir; dir, above = above, filepath.Dir(above) {
		if stray := filepath.Join(above, "node_modules"); isDir(stray) {
			return stray
		}
	}
	return ""
}
