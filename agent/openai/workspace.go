package openai

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/millrun/millrun/internal/fspath"
)

// maxFile is the largest file that the file tools handle.
const maxFile = 16 << 20

var errTooLarge = errors.New("the file is larger than 16 MiB")

// workspace is the directories that the file tools may reach, the main one first.
type workspace struct {
	roots []*os.Root
}

// place is a path in one of the directories, with no link left in it.
type place struct {
	root *os.Root
	name string
}

func openWorkspace(dirs []string) (*workspace, error) {
	w := new(workspace)
	for _, dir := range dirs {
		dir, err := filepath.EvalSymlinks(dir)
		var root *os.Root
		if err == nil {
			root, err = os.OpenRoot(dir)
		}
		if err != nil {
			w.close()
			return nil, fmt.Errorf("open the workspace: %w", err)
		}
		w.roots = append(w.roots, root)
	}
	return w, nil
}

func (w *workspace) close() {
	for _, root := range w.roots {
		_ = root.Close()
	}
}

// locate finds where path really leads. The root enforces the answer, should a
// link change afterwards.
func (w *workspace) locate(path string) (place, error) {
	full := filepath.Clean(path)
	if !filepath.IsAbs(full) {
		full = filepath.Join(w.roots[0].Name(), full)
	}
	if len(full) > 4096 {
		return place{}, errors.New("the path is too long")
	}
	full, err := resolve(full)
	if err != nil {
		return place{}, err
	}
	for _, root := range w.roots {
		if name, inside := fspath.Relative(root.Name(), full); inside {
			return place{root, name}, nil
		}
	}
	return place{}, fmt.Errorf("%s is outside the workspace", path)
}

// resolve follows the links in a path whose end need not exist.
func resolve(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		parent, err := resolve(filepath.Dir(path))
		return filepath.Join(parent, filepath.Base(path)), err
	}
	return filepath.EvalSymlinks(path)
}

// display is the path by which the model can name p.
func (w *workspace) display(p place) string {
	if p.root == w.roots[0] {
		return filepath.ToSlash(p.name)
	}
	return filepath.Join(p.root.Name(), p.name)
}

// open never waits, even on a FIFO.
func (p place) open() (*os.File, error) {
	return p.root.OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// text returns the content of a regular file that is not binary.
func (p place) text() (string, error) {
	file, err := p.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", p.name)
	case info.Size() > maxFile:
		return "", errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFile))
	if bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is a binary file", p.name)
	}
	return string(data), err
}

// inGit also knows the spellings that macOS and Windows take for .git.
func (p place) inGit() bool {
	for part := range strings.SplitSeq(filepath.ToSlash(filepath.Join(filepath.Base(p.root.Name()), p.name)), "/") {
		if part, _, _ = strings.Cut(part, ":"); strings.EqualFold(strings.TrimRight(part, ". "), ".git") {
			return true
		}
	}
	return false
}

// temporaryBeside names a file that snapshots leave out, should it stay behind.
func temporaryBeside(name string) string {
	return filepath.Join(filepath.Dir(name), ".millrun-"+rand.Text()+".tmp")
}

// replaceFile writes a new file and renames it into place. A crash leaves the
// old content or the new, and no other hard link to the old file is affected.
func replaceFile(root *os.Root, name string, data []byte, mode fs.FileMode) error {
	temp := temporaryBeside(name)
	file, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp)
	}
	return err
}
