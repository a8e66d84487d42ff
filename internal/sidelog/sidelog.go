// Package sidelog follows the logs that an agent keeps for itself, for what its
// stream leaves out. Their formats are private, so a log that is missing or
// cannot be read is simply empty.
package sidelog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
)

// maxLine bounds the lines that are of interest.
const maxLine = 64 << 10

// Follower reads files as they grow. The zero value follows none.
type Follower struct {
	offsets map[string]int64
}

// Find adds the files below root that match a slash-separated pattern.
func (f *Follower) Find(root, pattern string) {
	found, _ := fs.Glob(os.DirFS(root), pattern) // A bad pattern matches nothing.
	if f.offsets == nil {
		f.offsets = map[string]int64{}
	}
	for _, name := range found {
		f.offsets[filepath.Join(root, name)] += 0
	}
}

// Skip passes over what the files hold now.
func (f *Follower) Skip() {
	for path := range f.offsets {
		if info, err := os.Stat(path); err == nil {
			f.offsets[path] = info.Size()
		}
	}
}

// Lines yields the new whole lines that contain marker. Each is valid only
// until the next.
func (f *Follower) Lines(marker string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for path := range f.offsets {
			if !f.read(path, []byte(marker), yield) {
				return
			}
		}
	}
}

func (f *Follower) read(path string, marker []byte, yield func([]byte) bool) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	log := bufio.NewReaderSize(io.NewSectionReader(file, f.offsets[path], info.Size()-f.offsets[path]), maxLine)
	for {
		line, err := log.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return true
		}
		f.offsets[path] += int64(len(line))
		if err == nil && bytes.Contains(line, marker) && !yield(line) {
			return false
		}
	}
}
