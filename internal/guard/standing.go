package guard

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/millrun/millrun/internal/judge"
)

// markStanding marks the edits to judges that are not undone to test the new code.
func (c *Change) markStanding() {
	used := map[string]bool{}
	for _, e := range c.edits {
		if e.declared && e.judges() {
			for _, name := range identifiers(strings.Join(codeAdded(e.after, e.before), "\n")) {
				used[name] = true
			}
		}
	}
	for i := range c.edits {
		e := &c.edits[i]
		// A check whose own script is new has no old version to run, and a declared
		// edit does not work without the new helpers and fixtures that it uses.
		e.stands = e.declared || e.Before.Blob == "" && (c.judges.Named(e.Path()) || len(used) > 0 && e.offersAny(used))
	}
	c.markMoved()
}

// offersAny reports whether one of the names is that of a new file or of
// something that it defines.
func (e *edit) offersAny(names map[string]bool) bool {
	own := identifiers(stem(e.Path()))
	if e.kind == judge.Config && path.Ext(e.Path()) == ".py" && path.Dir(e.Path()) == "." {
		own = nil // To import a runner is not to ask for a stand-in.
	}
	if len(own) > 0 && !slices.ContainsFunc(own, func(part string) bool { return !names[part] }) {
		return true
	}
	for line := range strings.Lines(string(e.after)) {
		said := identifiers(strings.TrimPrefix(line, "async "))
		if hasPrefix(line, "func ", "def ", "async def ", "type ") && !hasPrefix(line, "func (") && len(said) > 1 && names[said[1]] {
			return true
		}
	}
	return false
}

// markMoved lets a Go package's tests and fixtures move with it, unchanged: in
// their old place they would have nothing to build with. Go's results show
// whether they still run.
func (c *Change) markMoved() {
	isGoCode := func(name string) bool { return path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") }
	emptied, added := map[string]bool{}, map[string][]*edit{}
	for i := range c.edits {
		if e := &c.edits[i]; e.After.Blob == "" && isGoCode(e.Path()) {
			emptied[path.Dir(e.Path())] = true
		} else if e.Before.Blob == "" {
			added[e.After.Blob] = append(added[e.After.Blob], e)
		}
	}
	for _, file := range c.Files {
		if isGoCode(file.Path) {
			delete(emptied, path.Dir(file.Path))
		}
	}
	for i := range c.edits {
		e := &c.edits[i]
		folder, _, inData := strings.Cut("./"+e.Path(), "/testdata/")
		if !inData {
			folder = path.Dir(folder)
		}
		if twins := added[e.Before.Blob]; e.After.Blob == "" && len(twins) > 0 && emptied[path.Clean(folder)] && (inData || path.Ext(e.Path()) == ".go") {
			e.stands, twins[0].stands, added[e.Before.Blob] = true, true, twins[1:]
		}
	}
}

// markMovedFolders lets judges move, unchanged, with a folder of code that has gone
// to another place. Only results for single tests show whether they still run.
func (c *Change) markMovedFolders() {
	added, occupied := map[string][]*edit{}, map[string]bool{}
	for i := range c.edits {
		if e := &c.edits[i]; e.Before.Blob == "" {
			added[path.Base(e.Path())] = append(added[path.Base(e.Path())], e)
		}
	}
	for _, file := range c.Files {
		for folder := path.Dir(file.Path); !occupied[folder]; folder = path.Dir(folder) {
			occupied[folder] = true
		}
	}
	withCode, judges := map[move]bool{}, map[move][]*edit{}
	for i := range c.edits {
		e := &c.edits[i]
		if e.After.Blob != "" {
			continue
		}
		for _, twin := range added[path.Base(e.Path())] {
			switch m := moveOf(e.Path(), twin.Path()); {
			case occupied[m.from]:
			case e.kind == judge.Code:
				withCode[m] = withCode[m] || judge.IsSource(e.Path())
			case twin.After.Blob == e.Before.Blob:
				judges[m] = append(judges[m], e, twin)
			}
		}
	}
	for m, moved := range judges {
		for _, e := range moved {
			e.stands = e.stands || withCode[m]
		}
	}
}

// A move is a folder's old and new path.
type move struct{ from, to string }

// moveOf returns the outermost folder whose move turns one path into the other.
func moveOf(from, to string) move {
	for from, to = path.Dir(from), path.Dir(to); path.Base(from) == path.Base(to) && path.Dir(from) != "."; {
		from, to = path.Dir(from), path.Dir(to)
	}
	return move{from, to}
}

func identifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func hasPrefix(line string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
}
