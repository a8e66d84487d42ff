package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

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

// source is a file's text, kept to find the line of a bad value.
type source struct {
	path         string
	text         []byte
	inRepository bool
}

func read[T User | Project](path string, into *T) (source, error) {
	_, inRepository := any(into).(*Project)
	// A clone may link the name to a pipe or a terminal, which would never end.
	if info, err := os.Stat(path); inRepository && err == nil && !info.Mode().IsRegular() {
		return source{}, agent.Errorf(record.InvalidConfig, "%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return source{}, err
	} else if err != nil {
		return source{}, agent.Errorf(record.InvalidConfig, "%v", err)
	}
	defer file.Close()
	content, err := text.Read(file, maxFileBytes)
	if err != nil {
		return source{}, agent.Errorf(record.InvalidConfig, "%s %v", path, err)
	}
	s := source{path, []byte(content), inRepository}
	if err := toml.NewDecoder(bytes.NewReader(s.text)).DisallowUnknownFields().Decode(into); err != nil {
		return s, s.explain(err)
	}
	return s, nil
}

// explain puts the decoder's error in the file's terms rather than Go's.
func (s source) explain(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return s.unknownKey(&unknown.Errors[0])
	}
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return agent.Errorf(record.InvalidConfig, "%s: %v", s.path, err)
	}
	line, column := decode.Position()
	rest := s.lineText(line)
	rest = rest[min(max(column-1, 0), len(rest)):]
	// The decoder has no position for a list inside a list.
	line = max(line, s.keyLines()[strings.ToLower(strings.Join(decode.Key(), "."))])
	message := strings.TrimPrefix(decode.Error(), "toml: ")
	if lookalike := text.Lookalike(rest); lookalike != "" {
		message = lookalike
	} else if strings.HasPrefix(message, "invalid escape") {
		message += ": double a backslash, or use single quotes"
	} else if _, goType, ok := strings.Cut(message, " of type "); ok {
		message = "this value must be " + describe(goType)
	} else if strings.HasPrefix(message, "cannot store an array table") {
		message = "no key takes a [[list of tables]]: use single brackets, or key = value"
	} else if strings.HasPrefix(message, "cannot store a table") {
		message = "this is not a [table]: write it as key = value"
	}
	return agent.Errorf(record.InvalidConfig, "%s:%d: %s", s.path, line, message).WithHint("%s", s.line(line))
}

func (s source) unknownKey(at *toml.DecodeError) error {
	line, _ := at.Position()
	key := at.Key()
	table := strings.ToLower(key[0]) // The decoder ignores case.
	if s.inRepository && slices.Contains([]string{"agents", "prices", "sandbox", "mcp"}, table) {
		return agent.Errorf(record.InvalidConfig, "%s:%d: %s is allowed only in your user file, not in a repository", s.path, line, table).
			WithHint("move it to ~/.config/millrun/config.toml, or the file that MILLRUN_CONFIG names")
	}
	hint := "check its spelling, and that it stands above any [table] that it does not belong to"
	if table == "prices" {
		hint = `the keys are input, cached and output; a model's name with a dot goes in quotes, such as [prices."gpt-5.5"]`
	}
	return agent.Errorf(record.InvalidConfig, "%s:%d: unknown key %s", s.path, line, strings.Join(key, ".")).WithHint("%s", hint)
}

func describe(goType string) string {
	switch goType {
	case "[]string":
		return `a list of strings, such as ["one", "two"]`
	case "string":
		return "a string in quotes"
	case "config.Duration":
		return durationForm
	case "int", "int64":
		return "a whole number, without quotes"
	case "float64", "*float64":
		return "a number, without quotes"
	case "bool", "*bool":
		return "true or false"
	}
	return "a [table]"
}

func (s source) line(number int) string {
	return fmt.Sprintf("%d | %s", number, text.Cut(s.lineText(number), 200))
}

func (s source) lineText(number int) string {
	lines := strings.Split(string(s.text), "\n")
	return lines[min(max(number, 1), len(lines))-1]
}

// report returns the first problem with a key that the file sets, with its line.
func (s source) report(problems []problem) error {
	lines := s.keyLines()
	for _, p := range problems {
		key := strings.ToLower(p.key)
		if _, set := lines[key]; p.onlyIfSet && !set {
			continue
		}
		// A key that is missing is reported at its table.
		for lines[key] == 0 && strings.Contains(key, ".") {
			key = key[:strings.LastIndex(key, ".")]
		}
		return agent.Errorf(record.InvalidConfig, "%s:%d: %s %s", s.path, lines[key], p.key, p.message)
	}
	return nil
}

// keyLines maps each dotted key in the file, in lower case, to its line.
func (s source) keyLines() map[string]int {
	lines := map[string]int{}
	var parser unstable.Parser
	parser.Reset(s.text)
	var visit func(prefix []string, node *unstable.Node) []string
	visit = func(prefix []string, node *unstable.Node) []string {
		path := slices.Clone(prefix)
		for part := node.Key(); part.Next(); {
			path = append(path, string(part.Node().Data))
			if key := strings.ToLower(strings.Join(path, ".")); lines[key] == 0 {
				lines[key] = parser.Shape(part.Node().Raw).Start.Line
			}
		}
		if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
			for child := node.Value().Children(); child.Next(); {
				visit(path, child.Node())
			}
		}
		return path
	}
	var table []string
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(table, node)
		} else {
			table = visit(nil, node)
		}
	}
	return lines
}
