package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// Write is one file's new content.
type Write struct {
	// Path is a slash path from the repository's root.
	Path string
	// Content is nil to delete the file, or an empty folder.
	Content []byte
}

// Archive validates a change and merges it in memory. It returns the merged
// specs, the archived folder and, if the tree has it, the removal of the change's
// own folder. Open tasks do not stop it. The error has the code [Refused], and
// lists each problem with its file and line.
func Archive(tree fs.FS, c *Change, date time.Time) (writes []Write, warnings []Problem, err error) {
	var found, conflicts problems
	writes = c.parse(&found).rehearse(tree, &found, &conflicts)
	if len(found.only(Error)) == 0 { // Otherwise conflicts mostly repeat them.
		found = append(found, conflicts...)
	}
	folder := ArchivePath(c.Name, date)
	if exists(tree, folder) {
		found.errorf(place{path: folder}, "this folder exists already; rename the change")
	}
	for _, file := range slices.Sorted(maps.Keys(c.Files)) {
		writes = append(writes, Write{folder + "/" + file, append([]byte{}, c.Files[file]...)})
	}
	writes = append(writes, c.removal(tree, &found)...)
	if err := found.refusal(c.Name); err != nil {
		return nil, nil, err
	}
	return writes, found.only(Warning), nil
}

// rehearse merges each delta. What fails validation goes to found, and what only
// an archive says goes to conflicts.
func (p *parsedChange) rehearse(tree fs.FS, found, conflicts *problems) []Write {
	var writes []Write
	for _, d := range p.deltas {
		s, err := readSpec(tree, d.capability)
		if err != nil {
			found.errorf(place{path: d.path}, "%v", err)
			continue
		}
		if s != nil {
			d.checkAgainst(s, found)
		}
		writes = append(writes, p.merge(d, s, conflicts)...)
	}
	return writes
}

func (c *Change) removal(tree fs.FS, found *problems) []Write {
	var writes []Write
	err := fs.WalkDir(tree, c.dir(), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			if entries, err := fs.ReadDir(tree, name); err != nil || len(entries) > 0 {
				return err
			}
		} else if _, ok := c.Files[strings.TrimPrefix(name, c.dir()+"/")]; !ok {
			found.errorf(place{path: name}, "this file belongs to another change of the same name, and would be lost; choose another name")
		}
		writes = append(writes, Write{Path: name})
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		found.errorf(c.place(""), "%v", err)
	}
	return writes
}

// ArchivePath returns the folder to which a change is moved on a date.
func ArchivePath(name string, date time.Time) string {
	const layout = time.DateOnly + "-"
	isDated := len(name) >= len(layout) && strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return '0'
		}
		return r
	}, name[:len(layout)]) == "0000-00-00-"
	if !isDated {
		name = date.Format(layout) + name
	}
	return path.Join(archiveDir, name)
}

// FreeName returns name as [Compose] would spell it, with a number added if a
// change in progress has that name, or one that was archived on that date.
func FreeName(tree fs.FS, name string, date time.Time) string {
	name = slug(name)
	free := name
	for n := 2; exists(tree, changesDir+"/"+free) || exists(tree, ArchivePath(free, date)); n++ {
		suffix := fmt.Sprintf("-%d", n)
		free = slug(name[:min(len(name), maxName-len(suffix))]) + suffix
	}
	return free
}
