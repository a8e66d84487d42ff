package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const (
	filesPerPage = 100
	// A change of no more files and lines than this is shown open.
	smallFiles, smallLines = 8, 600
	// Of one file, no more than this is shown.
	patchBytes, patchLines = 256 << 10, 3000
	// developer is the step whose attempts change the tree.
	developer = "developer"
)

// part selects a share of a run's change. The zero part is all of it.
type part struct {
	// Attempt is one of the developer's.
	Attempt int
	Task    string
}

func partOf(r *http.Request) part {
	return part{Attempt: number(r, "attempt"), Task: r.FormValue("task")}
}

// number is zero for a parameter that is missing or makes no sense.
func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return max(n, 0)
}

// address is that of one of a run's pages about this part, with further names and values.
func (p part) address(run *millrun.Run, page string, more ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(append(more, "attempt", entry(p.Attempt), "task", p.Task), 2) {
		if pair[1] != "" {
			query.Add(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(runAddress(run.ID)+"/"+page+"?"+query.Encode(), "?")
}

func hasDiff(run *millrun.Run, step string, attempt *record.Attempt) bool {
	return run.Kind == record.KindImplement && step == developer && attempt.Tree != "" && len(run.Settings.Repositories) == 0
}

func (s *site) diffOf(r *http.Request, run *millrun.Run) (*millrun.Diff, error) {
	switch p := partOf(r); {
	case p.Attempt > 0:
		return s.rt.AttemptDiff(r.Context(), run.ID, developer, p.Attempt)
	case p.Task != "":
		return s.rt.Diff(r.Context(), run.ID+"/"+p.Task)
	}
	return s.rt.Diff(r.Context(), run.ID)
}

// listing is one page of a diff's files.
type listing struct {
	part
	Tree, Words string
	// Files are those from Skip on, of the Count that match Words.
	Files                       []millrun.FileChange
	Skip, Count, Added, Deleted int
}

func (l *listing) small() bool { return l.Count <= smallFiles && l.Added+l.Deleted <= smallLines }

func (l *listing) from(run *millrun.Run, skip int) string {
	return l.address(run, "diff", "q", l.Words, "skip", entry(max(skip, 0)))
}

func (s *site) diff(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	// git is asked again when the run moves, not each time that the page asks.
	if unchanged(w, r, fmt.Append(nil, occasion(run), run.Tree, run.UpdatedAt.UnixNano())) {
		return nil
	}
	l := &listing{part: partOf(r), Words: r.FormValue("q")}
	diff, err := s.diffOf(r, run)
	if err != nil {
		return show(w, r, diffView(run, l, err))
	}
	files := slices.DeleteFunc(diff.Files, func(f millrun.FileChange) bool {
		return !strings.Contains(strings.ToLower(f.Path), strings.ToLower(l.Words))
	})
	for _, file := range files {
		l.Added, l.Deleted = l.Added+file.Added, l.Deleted+file.Deleted
	}
	l.Tree, l.Count, l.Skip = diff.Tree, len(files), min(number(r, "skip"), len(files))
	l.Files = files[l.Skip:min(l.Skip+filesPerPage, l.Count)]
	return show(w, r, diffView(run, l, nil))
}

// patch sends a diff whole, as a file.
func (s *site) patch(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	diff, err := s.diffOf(r, run)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="change.patch"`)
	if err := diff.WritePatch(r.Context(), w); err != nil {
		panic(http.ErrAbortHandler) // Half a patch must not pass for a whole one.
	}
	return nil
}

// file sends one file's hunks, for the script to put in place.
func (s *site) file(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	diff, err := s.diffOf(r, run)
	if err != nil {
		return err
	}
	if r.Form["path"] == nil {
		return notFound(w, r)
	}
	var patch excerpt
	if err := diff.WritePatch(r.Context(), &patch, r.Form["path"]...); err != nil && !patch.cut {
		return err
	}
	return show(w, r, patchView(&patch))
}

// excerpt keeps the start of a patch, and then fails, which stops git.
type excerpt struct {
	kept bytes.Buffer
	cut  bool
}

func (e *excerpt) Write(p []byte) (int, error) {
	n, _ := e.kept.Write(p[:min(len(p), patchBytes-e.kept.Len())])
	if n < len(p) {
		e.cut = true
		return n, io.ErrShortWrite
	}
	return n, nil
}

// patchLine has the number of its line in the new file, if it is there.
type patchLine struct{ Tone, Number, Text string }

// lines leaves out the headers that only repeat the file's name.
func (e *excerpt) lines() (lines []patchLine) {
	next, inHunk := 0, false
	for raw := range strings.Lines(e.kept.String()) {
		if len(lines) == patchLines {
			e.cut = true
			break
		}
		line := patchLine{Text: text.Inert(strings.TrimRight(raw, "\r\n"))}
		switch {
		case strings.HasPrefix(raw, "@@"):
			_, added, _ := strings.Cut(raw, "+")
			_, _ = fmt.Sscanf(added, "%d", &next)
			line.Tone, inHunk = "busy", true
		case !inHunk || strings.HasPrefix(raw, "diff "):
			inHunk = false
			if word, _, _ := strings.Cut(raw, " "); slices.Contains([]string{"diff", "index", "---", "+++"}, word) {
				continue
			}
		case raw[0] == '-':
			line.Tone = "bad"
		case raw[0] == '+' || raw[0] == ' ':
			line.Tone, line.Number = onlyIf(raw[0] == '+', "good"), strconv.Itoa(next)
			next++
		}
		lines = append(lines, line)
	}
	return lines
}
