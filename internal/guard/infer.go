package guard

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/internal/workspace"
)

// infer finds the judges among the edited files that are named like code: those
// in which the base's runners found tests, and those that only judges use.
func (c *Change) infer(ctx context.Context, base []check.Report) error {
	holders := holdersOfTests(base)
	var holding, suspects []*edit
	for i := range c.edits {
		switch e := &c.edits[i]; {
		case e.kind != judge.Code || e.Before.Blob == "" || isLockfile(e.Path()):
		case holders[e.Path()] && !bytes.Contains(e.before, []byte("import.meta.vitest")):
			holding = append(holding, e)
		case !e.declared:
			suspects = append(suspects, e)
		}
	}
	isJudge := func(name string) bool { return c.judges.Kind(name) != judge.Code || holders[name] }
	suspects, err := c.usedByJudges(ctx, suspects, isJudge)
	if err != nil {
		return err
	}

	if len(holding)+len(suspects) > 0 {
		product, err := c.sources(ctx, c.Files, func(name string) bool { return !isJudge(name) })
		if err != nil {
			return err
		}
		for _, e := range slices.Concat(holding, suspects) {
			switch {
			case len(referrers(product, e.Path())) > 0:
			case holders[e.Path()]:
				e.kind, e.mixed, e.rejudged = judge.Test, false, nil
				e.testsBefore, e.testsAfter = judge.DeclaredInTests(e.Path(), e.before), judge.DeclaredInTests(e.Path(), e.after)
			default:
				e.suspect = true
			}
		}
	}
	c.indexTests()
	c.markStanding()
	if len(namesRun(base...)) > 0 {
		c.markMovedFolders()
	}
	return nil
}

// holdersOfTests returns the files that the reports' tests are in. Go's are known
// by name, and Rust's tests and Python's doctests share a file with their code.
func holdersOfTests(reports []check.Report) map[string]bool {
	files := map[string]bool{}
	for _, report := range reports {
		for _, test := range report.Tests {
			isDoctest := path.Ext(test.File) == ".py" && (strings.Contains(test.Name, ".") || test.Name == judge.Subject(test.File))
			if test.Runner != results.Go && test.Runner != results.Cargo && !isDoctest {
				files[test.File] = true
			}
		}
	}
	return files
}

// usedByJudges returns the edits to data that the base's tests or scripts read,
// to helpers that assert for them, and to the parts of a check's script. A file
// that tests are named after is the code under test, and a declared edit needs
// the files that it uses.
func (c *Change) usedByJudges(ctx context.Context, edits []*edit, isJudge func(string) bool) ([]*edit, error) {
	scriptFolders, tested, declared := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, file := range c.BaseFiles {
		if !judge.IsSource(file.Path) || !isJudge(file.Path) {
			continue
		}
		if folder := path.Dir(file.Path); c.judges.Runs(file.Path) && folder != "." {
			scriptFolders[folder] = true
		} else if path.Ext(file.Path) != ".go" {
			name, _, _ := strings.Cut(path.Base(file.Path), ".")
			tested[strings.TrimSuffix(strings.TrimPrefix(name, "test_"), "_test")] = true
		}
	}
	for _, e := range c.edits {
		declared[e.Path()] = e.declared
	}
	edits = slices.DeleteFunc(edits, func(e *edit) bool {
		name := e.Path()
		return !judge.IsData(name) && (!judge.IsSource(name) || tested[judge.Subject(name)] || !scriptFolders[path.Dir(name)] && !judge.Asserts(name, e.before))
	})
	if len(edits) == 0 {
		return nil, nil
	}
	judges, err := c.sources(ctx, c.BaseFiles, isJudge)
	return slices.DeleteFunc(edits, func(e *edit) bool {
		users := referrers(judges, e.Path())
		return len(users) == 0 || slices.ContainsFunc(users, func(name string) bool { return declared[name] })
	}), err
}

// sources reads the source files that wanted selects, by path.
func (c *Change) sources(ctx context.Context, files []workspace.File, wanted func(string) bool) (map[string][]byte, error) {
	var chosen []workspace.File
	var total int64
	for _, file := range files {
		if judge.IsSource(file.Path) && file.Size <= largestRead && total <= mostRead && !strings.HasPrefix(file.Path, "vendor/") && wanted(file.Path) {
			chosen, total = append(chosen, file), total+file.Size
		}
	}
	contents, err := c.Repo.Contents(ctx, chosen)
	byPath := make(map[string][]byte, len(chosen))
	for _, file := range chosen {
		byPath[file.Path] = contents[file.Blob]
	}
	return byPath, err
}

// referrers returns the other sources that refer to a file.
func referrers(sources map[string][]byte, name string) []string {
	var names []string
	for other, content := range sources {
		if other != name && judge.Refers(content, name) {
			names = append(names, other)
		}
	}
	return names
}

// trySuspects undoes the edits to suspects too, and takes them for judges if that
// breaks what held on the base. They get a tree of their own: if one is code after
// all, undoing it would hide its faults from the real judges.
func (e *examination) trySuspects(ctx context.Context) error {
	if !slices.ContainsFunc(e.edits, func(e edit) bool { return e.suspect }) {
		return nil
	}
	for i := range e.now {
		if e.worseThanNow(i) {
			return nil
		}
	}
	tree, err := e.undoing(ctx, func(e *edit) bool { return e.suspect || e.judges() && !e.stands })
	if err != nil {
		return err
	}
	old := e.old
	if err := e.rejudge(ctx, tree); err != nil {
		return err
	}
	for i := range e.now {
		heldOnBase := func(test results.Test) bool { return find(e.base[i], test.ID).Status == results.Passed }
		if e.worseThanNow(i) && (!red(e.base[i]) || slices.ContainsFunc(e.newlyFailing(i), heldOnBase)) {
			e.suspectsJudge = true
			return nil
		}
	}
	e.old = old
	return nil
}
