package eval

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"golang.org/x/tools/txtar"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

//go:embed starter.txtar
var starterArchive string

const starterFile = "suite.toml"

// source is where a suite came from: it finds the folders that the suite names,
// and the line of a bad value.
type source struct {
	*config.Source

	path string
	// dir is the file's folder, with no links in it. It is empty for the starter suite.
	dir    string
	folder func(name string) (fs.FS, error)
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
	var err error
	if s.Source, err = config.Decode(s.path, content, &file); err != nil {
		return nil, err
	}
	suite, err := file.suite(s)
	if err != nil {
		return nil, err
	}
	suite.Name = name
	return suite, nil
}

func (s *source) errorf(key, format string, args ...any) *agent.Error {
	return agent.Errorf(record.InvalidConfig, "%s:%d: %s %s", s.path, s.Line(key), text.Cut(key, 200), fmt.Sprintf(format, args...))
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
