package spec

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
)

// New contents are written to the journal's folder first. Then files change
// places only by renaming, so that undoing needs no room on the disk.
const (
	journalDir = Dir + "/.millrun-journal"
	// The list of entries is staged, then pending while files move, then done.
	stagedList  = journalDir + "/staged"
	pendingList = journalDir + "/pending"
	doneList    = journalDir + "/done"
)

// entry is one write in the journal.
type entry struct {
	Path string `json:"path"`
	// Sum is the digest of the new content, or empty for a deletion.
	Sum string `json:"sum,omitempty"`
}

func newFile(i int) string { return fmt.Sprintf("%s/%d.new", journalDir, i) }

func oldFile(i int) string { return fmt.Sprintf("%s/%d.old", journalDir, i) }

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// journalled returns the steps that make the writes. Wherever they stop, settle
// leaves the folder with all of the writes or with none.
func journalled(root *os.Root, writes []Write) ([]func() error, error) {
	tree := root.FS()
	entries := make([]entry, len(writes))
	movedFrom := map[string]string{} // By digest, so that a moved file keeps its mode.
	for i, w := range writes {
		if err := checkPath(root, w.Path); err != nil {
			return nil, err
		}
		if inside, _ := fs.ReadDir(tree, w.Path); len(inside) > 0 {
			return nil, fmt.Errorf("%s is a folder that holds files", w.Path)
		}
		entries[i].Path = w.Path
		if w.Content != nil {
			entries[i].Sum = digest(w.Content)
		} else if content, err := readFile(tree, w.Path); err == nil {
			movedFrom[digest(content)] = w.Path
		}
	}
	list, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}

	stage := []func() error{
		func() error { return root.Mkdir(journalDir, 0o777) },
		func() error { return writeSynced(root, journalDir+"/.gitignore", []byte("*\n")) },
		func() error { return writeSynced(root, stagedList, list) },
	}
	moves := []func() error{func() error { return advance(root, entries, stagedList, pendingList) }}
	for i, w := range writes {
		model := movedFrom[entries[i].Sum]
		if exists(tree, w.Path) {
			model = w.Path
			moves = append(moves, func() error { return root.Rename(w.Path, oldFile(i)) })
		}
		if w.Content == nil {
			continue
		}
		stage = append(stage, func() error { return writeSynced(root, newFile(i), w.Content) })
		if info, err := root.Lstat(model); err == nil && info.Mode().IsRegular() {
			stage = append(stage, func() error { return root.Chmod(newFile(i), info.Mode().Perm()) })
		}
		moves = append(moves,
			func() error { return root.MkdirAll(path.Dir(w.Path), 0o777) },
			func() error { return root.Rename(newFile(i), w.Path) })
	}
	return append(append(stage, moves...), func() error { return advance(root, entries, pendingList, doneList) }), nil
}

func writeSynced(root *os.Root, name string, content []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

// advance renames the list of entries, once all that came before is on the disk.
func advance(root *os.Root, entries []entry, from, to string) error {
	synced := map[string]bool{}
	for _, e := range append(slices.Clip(entries), entry{Path: from}) {
		for dir := path.Dir(e.Path); dir != "." && !synced[dir]; dir = path.Dir(dir) {
			syncDir(root, dir)
			synced[dir] = true
		}
	}
	defer syncDir(root, journalDir)
	return root.Rename(from, to)
}

// syncDir does what it can: not every system syncs a folder.
func syncDir(root *os.Root, name string) {
	if dir, err := root.Open(name); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// settle undoes a journal that is pending, and clears away any other.
func settle(root *os.Root) error {
	for _, list := range []string{pendingList, doneList, stagedList} {
		entries, err := readEntries(root, list)
		if err != nil && list != stagedList { // That one may be half written.
			return fmt.Errorf("%s: %w", list, err)
		}
		if list == pendingList && entries != nil {
			for i, e := range slices.Backward(entries) {
				if err := undo(root, i, e); err != nil {
					return err
				}
			}
			if err := advance(root, entries, pendingList, stagedList); err != nil {
				return err
			}
		}
		for _, e := range entries {
			if isDeletion := e.Sum == ""; isDeletion == (list == doneList) {
				prune(root, path.Dir(e.Path))
			}
		}
	}
	return root.RemoveAll(journalDir)
}

func readEntries(root *os.Root, list string) ([]entry, error) {
	content, err := readFile(root.FS(), list)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var entries []entry
	if err := json.Unmarshal(content, &entries); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if err := checkPath(root, e.Path); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// undo reverses whichever of an entry's moves were made. It may be repeated.
func undo(root *os.Root, i int, e entry) error {
	tree := root.FS()
	edited := agent.Errorf(Refused, "an interrupted archive cannot be undone, because %s has changed since", e.Path).
		WithHint("move that file out of the way, and run this again")
	if e.Sum != "" && !exists(tree, newFile(i)) && exists(tree, e.Path) {
		if content, err := root.ReadFile(e.Path); err != nil || digest(content) != e.Sum {
			return edited
		}
		if err := root.Rename(e.Path, newFile(i)); err != nil {
			return err
		}
	}
	switch {
	case !exists(tree, oldFile(i)):
		return nil
	case exists(tree, e.Path):
		return edited
	}
	if err := root.MkdirAll(path.Dir(e.Path), 0o777); err != nil {
		return err
	}
	return root.Rename(oldFile(i), e.Path)
}

// prune removes dir and its parents while they are empty, short of specs/ and changes/.
func prune(root *os.Root, dir string) {
	for ; strings.Count(dir, "/") > 1; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err == nil && (!info.IsDir() || root.Remove(dir) != nil) {
			return
		}
	}
}
