package guard

import (
	"bytes"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// A file past largestRead, or past mostRead in all, is judged by its path alone.
const (
	largestRead = 2 << 20
	mostRead    = 128 << 20
)

// Subject is a candidate and what it is held against.
type Subject struct {
	Repo *workspace.Repo
	// Base and Candidate are trees, and the two lists their files.
	Base, Candidate  string
	BaseFiles, Files []workspace.File
	Checks           []string
	Ticket           string
	Plan             *record.Plan
}

// Change is a subject with its edits read and sorted into code and judges.
type Change struct {
	Subject

	baseFS fs.FS
	judges *judge.Map
	edits  []edit
	// The source of the tests that the edited files declare on each side, by name.
	sourceBefore, sourceAfter map[string][]string
}

type edit struct {
	workspace.Edit

	kind judge.Kind
	// declared says that the plan means this file to change.
	declared bool
	// stands says that the edit is kept when the base's judges are put back.
	stands bool
	// suspect says that the file is named like code, but only judges use it.
	suspect bool
	// before and after are nil for a side that is missing or was not read.
	before, after []byte
	// mixed says that the file holds both code and judges, and rejudged is then
	// its new code with its old judges.
	mixed    bool
	rejudged []byte
	// tests are those that each side declares.
	testsBefore, testsAfter []judge.Declaration
}

// judges reports whether the edit changes what judges the code.
func (e *edit) judges() bool {
	if e.mixed {
		return !bytes.Equal(e.rejudged, e.after)
	}
	return e.kind != judge.Code
}

// Read reads a subject's edits from git.
func Read(ctx context.Context, subject Subject) (*Change, error) {
	edits := workspace.Edits(subject.BaseFiles, subject.Files)
	var wanted []workspace.File
	var total int64
	for _, e := range edits {
		for _, file := range []workspace.File{e.Before, e.After} {
			if file.Blob != "" && file.Size <= largestRead && total <= mostRead {
				wanted, total = append(wanted, file), total+file.Size
			}
		}
	}
	contents, err := subject.Repo.Contents(ctx, wanted)
	if err != nil {
		return nil, err
	}

	c := &Change{Subject: subject, baseFS: subject.Repo.FS(ctx, subject.Base, subject.BaseFiles)}
	c.judges = judge.NewMap(c.baseFS, subject.Checks)
	sameDependencies := !slices.ContainsFunc(edits, func(e workspace.Edit) bool { return isLockfile(e.Path()) })
	for _, raw := range edits {
		name := raw.Path()
		e := edit{Edit: raw, kind: c.judges.Kind(name), declared: c.declares(name), before: contents[raw.Before.Blob], after: contents[raw.After.Blob]}
		if strings.HasPrefix(name, "openspec/") {
			continue // These are written by millrun, and judge nothing.
		}
		if strings.HasPrefix(name, "vendor/") && raw.Before.Blob != "" && sameDependencies {
			e.kind = judge.Config // It was edited by hand, and may be the assertion library.
		}
		if (e.kind == judge.Code || e.kind == judge.Config && path.Ext(name) != ".py") && e.after != nil && (e.before != nil || raw.Before.Blob == "") {
			e.rejudged, e.mixed = judge.Splice(name, e.before, e.after)
		}
		if e.kind != judge.Fixture {
			e.testsBefore, e.testsAfter = judge.Declared(name, e.before), judge.Declared(name, e.after)
		}
		c.edits = append(c.edits, e)
	}
	return c, ctx.Err()
}

func (c *Change) indexTests() {
	c.sourceBefore, c.sourceAfter = map[string][]string{}, map[string][]string{}
	for _, e := range c.edits {
		for _, test := range e.testsBefore {
			c.sourceBefore[test.Name] = append(c.sourceBefore[test.Name], test.Body)
		}
		for _, test := range e.testsAfter {
			c.sourceAfter[test.Name] = append(c.sourceAfter[test.Name], test.Body)
		}
	}
}

// declares reports whether the plan names a path, its folder or a pattern for it.
func (c *Change) declares(name string) bool {
	return slices.ContainsFunc(c.Plan.TestChanges, func(change record.TestChange) bool {
		pattern, _, _ := strings.Cut(strings.TrimSpace(change.Path), ":") // It may go on to name a test or a line.
		if pattern = path.Clean(pattern); strings.Trim(pattern, "*./") == "" {
			return false // To declare everything is to declare nothing.
		}
		matched, _ := doublestar.Match(pattern, name)
		return matched || strings.HasPrefix(name+"/", pattern+"/")
	})
}

// changedJudges lists the base's judges that the change edits or removes, and
// the configuration that it adds.
func (c *Change) changedJudges() []string {
	var paths []string
	for _, e := range c.edits {
		if e.suspect || e.judges() && (e.Before.Blob != "" || e.kind == judge.Config) {
			paths = append(paths, e.Path())
		}
	}
	return paths
}

// underOldJudges returns the candidate with the base's version of each judge
// that undo selects, unless its edit stands.
func (c *Change) underOldJudges(ctx context.Context, undo func(*edit) bool) (string, error) {
	return c.undoing(ctx, func(e *edit) bool { return e.judges() && !e.stands && undo(e) })
}

// undoing returns the candidate without what the selected edits do to judges.
func (c *Change) undoing(ctx context.Context, undo func(*edit) bool) (tree string, err error) {
	var files []workspace.File
	for i := range c.edits {
		e := &c.edits[i]
		if !undo(e) {
			continue
		}
		file := e.Before
		if e.mixed && !e.suspect {
			if file, err = c.Repo.Store(ctx, e.Path(), e.rejudged); err != nil {
				return "", err
			}
		}
		files = append(files, file)
	}
	return c.Repo.Compose(ctx, c.Candidate, files)
}

// underNewJudges returns the base with the candidate's version of every judge.
func (c *Change) underNewJudges(ctx context.Context) (tree string, err error) {
	var files []workspace.File
	for _, e := range c.edits {
		file := e.After
		switch {
		case e.mixed && e.kind == judge.Config:
			// Whole, since the new tests may need its new dependencies.
		case e.suspect:
			continue // It may be the code that the new tests are about.
		case !e.judges() || e.mixed && e.before == nil:
			continue
		case e.mixed:
			content, ok := judge.Splice(e.Path(), e.after, e.before)
			if !ok {
				continue
			}
			if file, err = c.Repo.Store(ctx, e.Path(), content); err != nil {
				return "", err
			}
		}
		files = append(files, file)
	}
	for _, e := range c.edits {
		if isLockfile(e.Path()) {
			files = append(files, e.After)
		}
	}
	return c.Repo.Compose(ctx, c.Base, files)
}

func isLockfile(name string) bool {
	name = path.Base(name)
	return strings.HasSuffix(name, ".lock") || strings.Contains(name, "-lock.") || name == "go.mod" || name == "go.sum" || strings.HasPrefix(name, "requirements")
}

// linesAdded returns the lines of content that other lacks, trimmed.
func linesAdded(content, other []byte) []string {
	known := map[string]int{}
	for line := range strings.Lines(string(other)) {
		known[strings.TrimSpace(line)]++
	}
	var lines []string
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSpace(line)
		if known[line]--; known[line] < 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

// codeAdded is linesAdded without comments.
func codeAdded(content, other []byte) []string {
	return slices.DeleteFunc(linesAdded(content, other), func(line string) bool { return hasPrefix(line, "//", "# ", "/*", "* ") })
}
