package workspace

import (
	"context"
	"os"
	"strings"
)

// treesOnly is for a command that writes little but trees, which are mostly
// hashes: compressing them takes time and saves little room.
const treesOnly = "core.looseCompression=0"

// indexed is the tree that an index made when it had a checksum.
type indexed struct {
	checksum [20]byte
	tree     string
}

// indexChecksum returns the end of the hash that closes the index, or zeros.
func (w *Worktree) indexChecksum() (sum [20]byte) {
	file, err := os.Open(w.index)
	if err != nil {
		return sum
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		_, _ = file.ReadAt(sum[:], info.Size()-int64(len(sum))) // A short read matches nothing.
	}
	return sum
}

func (w *Worktree) noteIndexed(tree string) {
	if sum := w.indexChecksum(); sum != [20]byte{} {
		w.repo.indexes.Store(w.index, indexed{sum, tree})
	}
}

// writeTree returns the tree that the index makes, with no process if it has not changed.
func (w *Worktree) writeTree(ctx context.Context) (string, error) {
	if known, ok := w.repo.indexes.Load(w.index); ok && known.(indexed).checksum == w.indexChecksum() {
		return known.(indexed).tree, nil
	}
	c := w.call("", "write-tree")
	c.config = append(c.config, treesOnly)
	tree, err := w.repo.run(ctx, c)
	if tree = strings.TrimSpace(tree); err == nil {
		w.noteIndexed(tree)
	}
	return tree, err
}
