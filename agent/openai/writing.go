package openai

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// change is what happened to a file, in the terms of a file event.
type change struct{ path, kind string }

// Content and New are pointers so that a forgotten one does not erase text.
type writeArgs struct {
	Path    string  `json:"path"`
	Content *string `json:"content"`
}

type editArgs struct {
	Path string  `json:"path"`
	Old  string  `json:"old"`
	New  *string `json:"new"`
}

func (w *workspace) write(args writeArgs) (change, error) {
	if args.Path == "" || args.Content == nil {
		return change{}, errors.New("path and content are required")
	}
	p, err := w.locate(args.Path)
	if err != nil {
		return change{}, err
	}
	return w.store(p, *args.Content)
}

func (w *workspace) edit(args editArgs) (change, error) {
	if args.Path == "" || args.Old == "" || args.New == nil {
		return change{}, errors.New("path, old and new are required, and old may not be empty")
	}
	p, err := w.locate(args.Path)
	if err != nil {
		return change{}, err
	}
	text, err := p.text()
	if err != nil {
		return change{}, err
	}
	old, replacement := args.Old, *args.New
	// Models write \n whatever the file uses.
	if strings.Contains(text, "\r\n") && strings.Count(text, "\n") == strings.Count(text, "\r\n") {
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		old, replacement = crlf.Replace(old), crlf.Replace(replacement)
	}
	switch first := strings.Index(text, old); {
	case first < 0:
		return change{}, fmt.Errorf("old does not occur in %s; read the file and copy the text exactly", args.Path)
	case first != strings.LastIndex(text, old):
		return change{}, fmt.Errorf("old occurs more than once in %s; include more of the text around it", args.Path)
	}
	return w.store(p, strings.Replace(text, old, replacement, 1))
}

func (w *workspace) store(p place, content string) (change, error) {
	if p.inGit() {
		return change{}, errors.New(".git may not be written")
	}
	done, mode := change{w.display(p), "update"}, fs.FileMode(0o666)
	switch info, err := p.root.Lstat(p.name); {
	case errors.Is(err, fs.ErrNotExist):
		done.kind = "add"
	case err != nil:
		return change{}, err
	case !info.Mode().IsRegular():
		return change{}, fmt.Errorf("%s is not a regular file", p.name)
	default:
		mode = info.Mode().Perm()
	}
	if err := p.root.MkdirAll(filepath.Dir(p.name), 0o777); err != nil {
		return change{}, err
	}
	err := replaceFile(p.root, p.name, []byte(content), mode)
	if err == nil && done.kind == "update" {
		err = p.root.Chmod(p.name, mode) // the umask may have narrowed it
	}
	return done, err
}
