package workspace

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// FS returns a read-only view of a tree, given its [Repo.Files]. Reading a file
// for the first time costs one process; everything else costs none. A symbolic link is not
// followed and reads as its target's name. A submodule is an empty folder.
func (r *Repo) FS(ctx context.Context, tree string, files []File) fs.FS {
	return &treeFS{files: files, read: func(file File) ([]byte, error) {
		if content, ok := r.blobs.get(file.Blob); ok {
			return content, nil
		}
		var content bytes.Buffer
		_, err := r.run(ctx, call{args: []string{"cat-file", "blob", "--end-of-options", tree + ":" + file.Path}, stdout: &content})
		if err == nil {
			r.blobs.put(file.Blob, content.Bytes())
		}
		return content.Bytes(), err
	}}
}

// blobCache spares reading the same files again for every tree of a run.
type blobCache struct {
	mu       sync.Mutex
	contents map[string][]byte
	size     int
}

func (c *blobCache) get(blob string) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	content, ok := c.contents[blob]
	return content, ok
}

func (c *blobCache) put(blob string, content []byte) {
	const most = 8 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size += len(content); c.contents == nil || c.size > most {
		c.contents, c.size = map[string][]byte{}, len(content)
	}
	c.contents[blob] = content
}

type treeFS struct {
	files []File
	read  func(File) ([]byte, error)
}

// from returns the files whose paths sort at or after name.
func (t *treeFS) from(name string) []File {
	i, _ := slices.BinarySearchFunc(t.files, name, func(f File, name string) int { return strings.Compare(f.Path, name) })
	return t.files[i:]
}

func (t *treeFS) find(op, name string) (entry, error) {
	if !fs.ValidPath(name) {
		return entry{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	if rest := t.from(name); len(rest) > 0 && rest[0].Path == name {
		return entry{rest[0]}, nil
	}
	if rest := t.from(name + "/"); name == "." || len(rest) > 0 && strings.HasPrefix(rest[0].Path, name+"/") {
		return entry{File{Path: name}}, nil
	}
	return entry{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
}

func (t *treeFS) Stat(name string) (fs.FileInfo, error) {
	e, err := t.find("stat", name)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (t *treeFS) Open(name string) (fs.File, error) {
	e, err := t.find("open", name)
	if err != nil {
		return nil, err
	}
	if e.IsDir() {
		return &openDir{entry: e, children: t.children(name)}, nil
	}
	content, err := t.read(e.file)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return openFile{e, bytes.NewReader(content)}, nil
}

// ReadDir keeps a glob from opening, and so reading, every file to see if it is a folder.
func (t *treeFS) ReadDir(name string) ([]fs.DirEntry, error) {
	e, err := t.find("readdir", name)
	if err != nil {
		return nil, err
	}
	if !e.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: fs.ErrInvalid}
	}
	children := t.children(name)
	slices.SortFunc(children, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return children, nil
}

func (t *treeFS) children(dir string) []fs.DirEntry {
	prefix := dir + "/"
	if dir == "." {
		prefix = ""
	}
	var children []fs.DirEntry
	for rest := t.from(prefix); len(rest) > 0 && strings.HasPrefix(rest[0].Path, prefix); {
		child := rest[0]
		rest = rest[1:]
		if name, _, nested := strings.Cut(child.Path[len(prefix):], "/"); nested {
			child = File{Path: prefix + name}
			rest = t.from(child.Path + string('/'+1))
		}
		children = append(children, fs.FileInfoToDirEntry(entry{child}))
	}
	return children
}

// An entry describes a file or, with no mode, a folder.
type entry struct{ file File }

func (e entry) Name() string               { return path.Base(e.file.Path) }
func (e entry) Size() int64                { return e.file.Size }
func (e entry) ModTime() time.Time         { return time.Time{} }
func (e entry) IsDir() bool                { return e.Mode().IsDir() }
func (e entry) Sys() any                   { return nil }
func (e entry) Stat() (fs.FileInfo, error) { return e, nil }
func (e entry) Close() error               { return nil }

func (e entry) Mode() fs.FileMode {
	switch e.file.Mode {
	case "", modeGitlink:
		return fs.ModeDir | 0o555
	case modeSymlink:
		return fs.ModeSymlink | 0o444
	case modeExecutable:
		return 0o555
	}
	return 0o444
}

type openFile struct {
	entry
	io.ReadSeeker
}

type openDir struct {
	entry
	children []fs.DirEntry
}

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.file.Path, Err: fs.ErrInvalid}
}

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.children) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.children) {
		n = len(d.children)
	}
	next := d.children[:n:n]
	d.children = d.children[n:]
	return next, nil
}
