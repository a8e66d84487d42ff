package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxMatch bounds one line of a search's result.
const maxMatch = 400

type readArgs struct {
	Path   string `json:"path"`
	Offset count  `json:"offset"`
	Limit  count  `json:"limit"`
}

// count is a whole number, which small models often send as a string.
type count int

func (c *count) UnmarshalJSON(value []byte) error {
	text := strings.Trim(string(value), `"`)
	if text == "" || text == "null" {
		return nil
	}
	n, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	*c = count(n)
	return err
}

func (w *workspace) read(args readArgs) (output, error) {
	if args.Path == "" {
		return output{}, errors.New("path is required")
	}
	p, err := w.locate(args.Path)
	if err != nil {
		return output{}, err
	}
	text, err := p.text()
	if err != nil {
		return output{}, err
	}
	var out page
	first, number := max(args.Offset, 1), count(0)
	for line := range strings.Lines(text) {
		switch number++; {
		case number < first:
		case number == first && len(line) > maxOutput:
			out.add(withoutLastWord(line[:maxOutput]))
			return out.cutShort("line %d is too long; the next is at offset %d", number, number+1), nil
		case args.Limit > 0 && number-first >= args.Limit, !out.add(line):
			return out.cutShort("continue at offset %d", number), nil
		}
	}
	if first > max(number, 1) {
		return output{}, fmt.Errorf("%s has only %d lines", args.Path, number)
	}
	return out.whole(), nil
}

type listArgs struct {
	Path string `json:"path"`
}

func (w *workspace) list(args listArgs) (output, error) {
	p, err := w.locate(args.Path)
	if err != nil {
		return output{}, err
	}
	dir, err := p.open()
	if err != nil {
		return output{}, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(0)
	if err != nil {
		return output{}, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	var out page
	for i, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		if !out.add(name + "\n") {
			return out.cutShort("%d more entries", len(entries)-i), nil
		}
	}
	return out.whole(), nil
}

type searchArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func (w *workspace) search(ctx context.Context, args searchArgs) (output, error) {
	if args.Pattern == "" {
		return output{}, errors.New("pattern is required")
	}
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil { // such as "main(", which was meant literally
		if pattern, err = regexp.Compile(regexp.QuoteMeta(args.Pattern)); err != nil {
			return output{}, err
		}
	}
	start, err := w.locate(args.Path)
	if err != nil {
		return output{}, err
	}
	var out page
	var full bool
	top, tooLarge := filepath.ToSlash(start.name), 0
	err = fs.WalkDir(start.root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil, err != nil && name == top:
			return cmp.Or(ctx.Err(), err)
		case entry.IsDir() && name != top && isGenerated(entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		file := place{start.root, filepath.FromSlash(name)}
		text, err := file.text()
		if errors.Is(err, errTooLarge) {
			tooLarge++
		}
		if full = !addMatches(&out, pattern, w.display(file), text); full {
			return fs.SkipAll
		}
		return nil
	})
	switch {
	case err != nil:
		return output{}, err
	case full:
		return out.cutShort("more lines match; narrow the pattern or the path"), nil
	case tooLarge > 0:
		return out.cutShort("%d files were too large to search", tooLarge), nil
	}
	return output{text: cmp.Or(out.text.String(), "No line matches.")}, nil
}

// isGenerated names the directories that are searched only when asked for.
func isGenerated(name string) bool {
	return slices.Contains([]string{".git", "node_modules", ".venv", "__pycache__"}, name)
}

// addMatches reports whether they all fitted.
func addMatches(out *page, pattern *regexp.Regexp, path, text string) bool {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimRight(line, "\r\n"); pattern.MatchString(line) {
			line = clip(line, maxMatch)
			if !out.add(fmt.Sprintf("%s:%d:%s\n", path, number, line)) {
				return false
			}
		}
	}
	return true
}
