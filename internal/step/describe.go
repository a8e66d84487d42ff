package step

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/text"
)

// How much of a change a prompt may quote.
const (
	reviewBytes   = 120_000
	handoverBytes = 20_000
)

// describe renders the candidate's change from the base in about limit bytes:
// the list of paths, then the diff.
func (w *work) describe(ctx context.Context, limit int) (string, error) {
	var all []string
	parts := w.parts()
	for _, part := range parts {
		one, err := part.describeOwn(ctx, limit/len(parts))
		if err != nil {
			return "", err
		}
		if part != w {
			one = "In the folder " + part.prefix() + "\n" + one
		}
		all = append(all, one)
	}
	return strings.Join(all, "\n"), nil
}

func (w *work) describeOwn(ctx context.Context, limit int) (string, error) {
	from, to := w.State.Base.Tree, w.State.Tree
	changes, err := w.Repo.Changes(ctx, from, to)
	if err != nil {
		return "", err
	}
	var list strings.Builder
	for _, change := range changes {
		size := fmt.Sprintf("+%d -%d", change.Added, change.Deleted)
		if change.Binary {
			size = "binary"
		}
		fmt.Fprintf(&list, "%s %q (%s)\n", change.Status, change.Path, size)
	}
	summary := text.Cut(list.String(), limit/4)

	patch := &filePatches{each: limit}
	if err := w.Repo.Patch(ctx, patch, from, to); err != nil {
		return "", err
	}
	return summary + "\n" + patch.fit(limit-len(summary)), nil
}

// filePatches collects a diff file by file, in bounded memory.
type filePatches struct {
	// each is the most that is kept of one file's diff.
	each  int
	files [][]byte
	kept  int
	// line is the start of the line being written.
	line []byte
	cut  bool
}

func (p *filePatches) Write(chunk []byte) (int, error) {
	for piece := range bytes.Lines(chunk) {
		p.line = append(p.line, piece[:min(len(piece), max(p.each-len(p.line), 0))]...)
		if piece[len(piece)-1] == '\n' {
			p.endLine()
		}
	}
	return len(chunk), nil
}

func (p *filePatches) endLine() {
	const mostKept = 16 << 20
	line := p.line
	p.line = p.line[:0]
	if p.kept > mostKept {
		p.cut = true
		return
	}
	// In a diff, a line of content never starts like this.
	if bytes.HasPrefix(line, []byte("diff --git ")) || len(p.files) == 0 {
		p.files = append(p.files, nil)
	}
	if last := &p.files[len(p.files)-1]; len(*last) <= p.each {
		*last = append(*last, line...)
		p.kept += len(line)
	}
}

// fit returns the diffs in order, within room. The longest are left out first,
// since those are mostly generated, and the reader is told to open them.
func (p *filePatches) fit(room int) string {
	bySize := make([]int, len(p.files))
	for i := range bySize {
		bySize[i] = i
	}
	slices.SortStableFunc(bySize, func(a, b int) int { return cmp.Compare(len(p.files[a]), len(p.files[b])) })
	omitted := 0
	for _, i := range bySize {
		if room -= len(p.files[i]); room < 0 {
			p.files[i] = nil
			omitted++
		}
	}
	diff := strings.ToValidUTF8(string(bytes.Join(p.files, nil)), "\uFFFD")
	if omitted > 0 || p.cut {
		diff += "\n[The change is too long to quote whole. Open each file that is listed above but has no diff here.]\n"
	}
	return diff
}
