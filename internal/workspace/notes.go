package workspace

import (
	"bytes"
	"encoding/gob"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// notes is what we know about a worktree. They are written last, so a worktree
// without them is half-made. The format is gob because paths need not be UTF-8.
type notes struct {
	// Head is the commit that the worktree is based on.
	Head string
	// Excluded paths are left out of snapshots.
	Excluded pathSet
	// Made has the size and time of each file that set-up made and git does not
	// ignore. It is left out of snapshots for as long as nobody changes it.
	Made map[string]string
	// Built are the spared paths that are not dependencies.
	Built pathSet
	// Spared paths survive a reset.
	Spared pathSet
	// Deleted paths have left the index, and may be the base's coming back.
	Deleted pathSet
	// Pristine has the digest of each file that git calls modified straight
	// after checkout, because its line endings or filters do not round-trip.
	Pristine map[string]string
}

func newNotes(head string) *notes {
	return &notes{Head: head, Excluded: pathSet{}, Spared: pathSet{}, Deleted: pathSet{}, Pristine: map[string]string{}, Made: map[string]string{}, Built: pathSet{}}
}

func (w *Worktree) load() (*notes, error) {
	n := newNotes("")
	data, err := os.ReadFile(w.private("notes"))
	if err == nil && !isDir(w.Path) {
		err = os.ErrNotExist
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, agent.Errorf(record.GitFailed, "the worktree %s is missing", w.Path).WithHint("resume the run to rebuild it")
	}
	if err != nil {
		return nil, err
	}
	return n, gob.NewDecoder(bytes.NewReader(data)).Decode(n)
}

func (w *Worktree) save(n *notes) error {
	var data strings.Builder
	if err := gob.NewEncoder(&data).Encode(n); err != nil {
		return err
	}
	return writeFile(w.private("notes"), data.String())
}

// Mark returns the value that [Worktree.SetMark] last gave name, or "".
func (w *Worktree) Mark(name string) string {
	if !isDir(w.Path) {
		return ""
	}
	value, _ := os.ReadFile(w.markPath(name))
	return string(value)
}

// SetMark keeps a small value outside the worktree, until that is removed or rebuilt.
func (w *Worktree) SetMark(name, value string) error {
	return w.coded(writeFile(w.markPath(name), value))
}

// DropMark forgets a value, if there is one.
func (w *Worktree) DropMark(name string) error { return w.coded(os.RemoveAll(w.markPath(name))) }

func (w *Worktree) markPath(name string) string {
	return w.private(url.QueryEscape(name) + ".mark")
}
