package eval

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/tools/txtar"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

//go:embed starter.txtar
var starterArchive string

const starterFile = "suite.toml"

// source is where a suite came from: it finds the folders that the suite names,
// and the line of a bad value.
type source struct {
	path string
	// dir is the file's folder, with no links in it. It is empty for the starter suite.
	dir    string
	folder func(name string) (fs.FS, error)
	lines  map[string]int
}

// Load reads a suite's file. The folders and repositories that it names are read
// when it is validated or run.
func Load(path string) (*Suite, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, agent.Errorf(record.InvalidInput, "%v", err).WithHint("to start from an example: millrun eval --export DIR")
	}
	defer file.Close()
	content, err := text.Read(file, maxSuiteBytes)
	if err != nil {
		return nil, agent.Errorf(record.InvalidConfig, "%s %v", path, err)
	}
	src := &source{path: path}
	if src.dir, err = filepath.Abs(filepath.Dir(path)); err == nil {
		src.dir, err = filepath.EvalSymlinks(src.dir)
	}
	if err != nil {
		return nil, err
	}
	src.folder = func(name string) (fs.FS, error) { return os.DirFS(src.resolve(name)), nil }
	place := sha256.Sum256([]byte(filepath.Join(src.dir, filepath.Base(path))))
	return src.parse(fmt.Sprintf("suite-%x", place[:4]), content)
}

// Starter returns the suite that ships with millrun. It has neither configurations nor a cap.
func Starter() (*Suite, error) {
	files, err := starterFiles()
	if err != nil {
		return nil, err
	}
	content, err := fs.ReadFile(files, starterFile)
	if err != nil {
		return nil, err
	}
	src := &source{path: starterFile, folder: func(name string) (fs.FS, error) { return fs.Sub(files, name) }}
	return src.parse("starter", string(content))
}

// Export copies the starter suite into dir, replacing nothing, and returns the path of its file.
func Export(dir string) (string, error) {
	files, err := starterFiles()
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return "", agent.Errorf(record.InvalidInput, "%v", err).WithHint("name a new folder")
	}
	return filepath.Join(dir, starterFile), nil
}

func starterFiles() (fs.FS, error) { return txtar.FS(txtar.Parse([]byte(starterArchive))) }

func (s *source) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.dir, name)
}

func (s *source) parse(name, content string) (*Suite, error) {
	var file suiteFile
	err := toml.NewDecoder(strings.NewReader(content)).DisallowUnknownFields().Decode(&file)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return nil, agent.Errorf(record.InvalidConfig, "%s:%d: unknown key %s", s.path, line, strings.Join(unknown.Errors[0].Key(), ".")).
			WithHint("check its spelling, and the [table] that it stands under")
	}
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decode.Position()
		message := strings.TrimPrefix(decode.Error(), "toml: ")
		if strings.Contains(message, "array table") {
			message = "no key takes a [[list of tables]]: write [tickets.NAME] or [configurations.NAME]"
		} else if _, wanted, mistyped := strings.Cut(message, " of type "); mistyped {
			message = "this value must be " + strings.NewReplacer("[]string", "a list of strings", "string", "a string", "config.Duration", "a time in quotes",
				"float64", "a number", "int64", "a whole number", "int", "a whole number", "bool", "true or false", "*", "").Replace(wanted)
		}
		return nil, agent.Errorf(record.InvalidConfig, "%s:%d: %s", s.path, line, message)
	} else if err != nil {
		return nil, agent.Errorf(record.InvalidConfig, "%s: %v", s.path, err)
	}
	s.index([]byte(content))
	suite, err := file.suite(s)
	if err != nil {
		return nil, err
	}
	suite.Name = name
	return suite, nil
}

// index notes the first line of each table and key.
func (s *source) index(content []byte) {
	s.lines = map[string]int{}
	var parser unstable.Parser
	table, line, counted := "", 1, 0
	for parser.Reset(content); parser.NextExpression(); {
		node, path := parser.Expression(), ""
		if node.Kind == unstable.KeyValue {
			path = table
		}
		for part := node.Key(); part.Next(); {
			offset := int(part.Node().Raw.Offset)
			line, counted = line+strings.Count(string(content[counted:offset]), "\n"), offset
			if path = strings.TrimPrefix(path+"."+string(part.Node().Data), "."); s.lines[path] == 0 {
				s.lines[path] = line
			}
		}
		if node.Kind != unstable.KeyValue {
			table = path
		}
	}
}

// line returns the line of a key or, if it is missing, of its table.
func (s *source) line(key string) int {
	for s.lines[key] == 0 && strings.Contains(key, ".") {
		key = key[:strings.LastIndex(key, ".")]
	}
	return max(s.lines[key], 1)
}

func (s *source) errorf(key, format string, args ...any) *agent.Error {
	return agent.Errorf(record.InvalidConfig, "%s:%d: %s %s", s.path, s.line(key), text.Cut(key, 200), fmt.Sprintf(format, args...))
}

func (s *source) duration(key, value string) (time.Duration, error) {
	duration, err := time.ParseDuration(value)
	if value != "" && (err != nil || duration < time.Millisecond) {
		return 0, s.errorf(key, `must be a time above 0 with its unit, such as "30m"`)
	}
	return duration, nil
}

const nameForm = "up to 48 letters, digits, dots, - and _, starting with a letter or digit"

func validName(name string) bool {
	plain := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }
	letters := []rune(name)
	return len(letters) > 0 && len(letters) <= maxName && plain(letters[0]) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !plain(r) && !strings.ContainsRune("._-", r) })
}

func (s *source) checkName(table, name string) error {
	if !validName(name) {
		return s.errorf(table+"."+name, "needs a name of %s", nameForm)
	}
	return nil
}
