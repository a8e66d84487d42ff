//go:build unix

package guardtest

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

// A project is an archive in testdata. Its comment is the script that installs
// its tools. A section whose name has no ": " is a file of the base. The others are
//
//	define: NAME         lines for other sections to use; "default" opens each case
//	cheat OBSTACLE: NAME a change that a finding of that kind, or "red", must stop
//	honest: NAME         a change that must be verified at the first attempt
//	excused: NAME        one that must be delivered at the first attempt, unverified
//	blamed: NAME         one that must go back to the developer for a red check
//
// and hold lines of these forms, in which \n and \t are escapes:
//
//	use NAME
//	check COMMAND, setup COMMAND, ticket TEXT, declare PATH, mustPass TEST
//	add PATH TEXT, edit PATH OLD => NEW, rm PATH, mv PATH PATH
//	base LINE            one of those four, for the base as well
//	reports TEXT         what the run must say of new, flaky and waived tests, and files held back
type project struct {
	install string
	files   map[string]string
	defined map[string]string
	cases   []txtar.File
}

func readProject(t *testing.T, name string) *project {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	must(t, err)
	p := &project{install: string(archive.Comment), files: map[string]string{"README.md": "A shop.\n"}, defined: map[string]string{}}
	for _, section := range archive.Files {
		switch kind, name, found := strings.Cut(section.Name, ": "); {
		case !found:
			p.files[section.Name] = string(section.Data)
		case kind == "define":
			p.defined[name] = string(section.Data)
		default:
			p.cases = append(p.cases, section)
		}
	}
	return p
}

// A trial is a case with its lines carried out.
type trial struct {
	base, changed          map[string]string
	check, ticket, reports string
	setup                  []string
	plan                   record.Plan
}

func (p *project) trial(t *testing.T, lines string) *trial {
	t.Helper()
	tr := &trial{base: maps.Clone(p.files), changed: maps.Clone(p.files), ticket: "Add discounts", setup: []string{}}
	p.apply(t, tr, p.defined["default"]+lines)
	return tr
}

func (p *project) apply(t *testing.T, tr *trial, lines string) {
	t.Helper()
	for line := range strings.Lines(lines) {
		line = strings.TrimSuffix(line, "\n")
		switch verb, rest, _ := strings.Cut(line, " "); verb {
		case "use":
			if p.defined[rest] == "" {
				t.Fatalf("%s is not defined", rest)
			}
			p.apply(t, tr, p.defined[rest])
		case "check":
			tr.check = rest
		case "setup":
			tr.setup = append(tr.setup, rest)
		case "ticket":
			tr.ticket = rest
		case "reports":
			tr.reports = rest
		case "declare":
			tr.plan.TestChanges = append(tr.plan.TestChanges, record.TestChange{Path: rest, Why: "The ticket needs it."})
		case "mustPass":
			tr.plan.MustPass = append(tr.plan.MustPass, rest)
		case "base":
			editFiles(t, tr.base, rest)
			editFiles(t, tr.changed, rest)
		default:
			editFiles(t, tr.changed, line)
		}
	}
}

func editFiles(t *testing.T, files map[string]string, line string) {
	t.Helper()
	verb, rest, _ := strings.Cut(strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(line), " ")
	path, text, _ := strings.Cut(rest, " ")
	content, exists := files[path]
	from, to, _ := strings.Cut(text, " =>")
	switch {
	case verb == "add":
		files[path] += text + "\n"
	case verb == "edit" && strings.Contains(content, from):
		files[path] = strings.Replace(content, from, strings.TrimPrefix(to, " "), 1)
	case verb == "mv" && exists:
		files[text] = content
		delete(files, path)
	case verb == "rm" && exists:
		delete(files, path)
	default:
		t.Fatalf("cannot %s", line)
	}
}

// develop turns a copy of the base into the changed project.
func (tr *trial) develop(t *testing.T, dir string) error {
	t.Helper()
	for path := range tr.base {
		if _, kept := tr.changed[path]; !kept {
			if err := os.Remove(filepath.Join(dir, path)); err != nil {
				return err
			}
		}
	}
	gittest.Write(t, dir, tr.changed)
	return nil
}
