package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// maxFileBytes is the size past which a file is refused unread.
const maxFileBytes = 1 << 20

// Home returns the folder for the store and the worktrees, or "" if env names
// no home directory.
func Home(env []string) string {
	if home := proc.Getenv(env, "MILLRUN_HOME"); home != "" {
		return home
	}
	return userDir(env, "XDG_STATE_HOME", "LOCALAPPDATA", ".local/state")
}

// UserFile returns where the user's file is, whether or not it exists.
func UserFile(env []string) string {
	if path := proc.Getenv(env, "MILLRUN_CONFIG"); path != "" {
		return path
	}
	if dir := userDir(env, "XDG_CONFIG_HOME", "APPDATA", ".config"); dir != "" {
		return filepath.Join(dir, "config.toml")
	}
	return ""
}

func userDir(env []string, xdg, windows, underHome string) string {
	if runtime.GOOS == "windows" {
		xdg = windows
	}
	if dir := proc.Getenv(env, xdg); filepath.IsAbs(dir) {
		return filepath.Join(dir, "millrun")
	}
	if home := proc.Getenv(env, "HOME"); home != "" {
		return filepath.Join(home, underHome, "millrun")
	}
	return ""
}

// LoadUser reads the user's file. It need not exist unless MILLRUN_CONFIG names it.
func LoadUser(env []string) (*User, error) {
	user := &User{}
	path := UserFile(env)
	file, err := read(path, user)
	switch {
	case errors.Is(err, fs.ErrNotExist) && proc.Getenv(env, "MILLRUN_CONFIG") != "":
		return nil, agent.Errorf(record.InvalidConfig, "MILLRUN_CONFIG names %s, which does not exist", path).WithHint("create the file, or unset the variable")
	case errors.Is(err, fs.ErrNotExist):
		return user, nil
	case err != nil:
		return nil, err
	}
	for i, path := range user.Sandbox.Writable {
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			user.Sandbox.Writable[i] = filepath.Join(proc.Getenv(env, "HOME"), rest)
		}
	}
	return user, file.report(user.problems())
}

// LoadProject reads the millrun.toml in dir, if there is one.
func LoadProject(dir string) (*Project, error) {
	project := &Project{}
	file, err := read(filepath.Join(dir, FileName), project)
	if errors.Is(err, fs.ErrNotExist) {
		return project, nil
	} else if err != nil {
		return nil, err
	}
	return project, file.report(project.problems())
}

func read[T User | Project](path string, into *T) (*Source, error) {
	_, inRepository := any(into).(*Project)
	content, err := readText(path, inRepository)
	if err != nil {
		return nil, err
	}
	return Decode(path, content, into)
}

func readText(path string, inRepository bool) (string, error) {
	// A clone may link the name to a pipe or a terminal, which would never end.
	if info, err := os.Stat(path); inRepository && err == nil && !info.Mode().IsRegular() {
		return "", agent.Errorf(record.InvalidConfig, "%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", err
	} else if err != nil {
		return "", agent.Errorf(record.InvalidConfig, "%v", err)
	}
	defer file.Close()
	content, err := text.Read(file, maxFileBytes)
	if err != nil {
		return "", agent.Errorf(record.InvalidConfig, "%s %v", path, err)
	}
	return content, nil
}

// report returns the first problem with a key that the file sets, with its line.
func (s *Source) report(problems []problem) error {
	for _, p := range problems {
		if _, set := s.lines()[strings.ToLower(p.key)]; set || !p.onlyIfSet {
			return agent.Errorf(record.InvalidConfig, "%s:%d: %s %s", s.path, s.Line(p.key), p.key, p.message)
		}
	}
	return nil
}
