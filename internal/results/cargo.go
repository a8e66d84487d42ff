package results

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

var (
	cargoTarget = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^ +Running (?:unittests )?(.+\.rs) \(.*[/\\](\w+)-[0-9a-f]+(?:\.exe)?\)$`)
	})
	// Uncaptured output may stand on either side.
	cargoTest = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`test (?:([^\s]+)|(\S.*?) - (\S.*? )?\(line \d+\))(?: - [a-z ]+)? \.\.\. ?(ok$|FAILED$|ignored)?`)
	})
)

// A cargoLog reads the output of one `cargo test`.
type cargoLog struct {
	tally *tally
	// crates are the folders that hold a Cargo.toml.
	crates []string
	seen   bool
	failed bool

	// crate and target name the test binary: a folder, and its main source file.
	crate, target string
	// depth is 1 within a test binary, and more within one that a test started.
	depth int
	tests map[string]*Test
	order []*Test
	// inDetails is set once all the tests have ended, and captured output follows.
	inDetails bool
	// listing is set within the closing list of failures.
	listing bool
	quoted  *Test
	files   map[string]string
	titles  repeats
}

func (l *cargoLog) line(text string) {
	switch {
	case strings.HasPrefix(text, "running ") && (strings.HasSuffix(text, " tests") || text == "running 1 test"):
		if l.depth++; l.depth == 1 {
			l.seen, l.tests, l.files = true, map[string]*Test{}, map[string]string{}
		}
	case l.depth > 0 && strings.HasPrefix(text, "test result: "):
		if l.depth--; l.depth == 0 {
			l.finish(Passed)
		}
	case l.depth == 1 && !l.inDetails && hasAnyPrefix(text, "error: test failed", "error: doctest failed"):
		l.abandon()
	case l.depth == 1:
		l.withinBinary(text)
	case strings.HasPrefix(text, "cargo ended with "):
		l.tally.broken = l.tally.broken || !l.failed && text != "cargo ended with 0"
	case l.depth > 0:
	case strings.HasPrefix(text, "   Doc-tests "):
		l.crate, l.target = l.findCrate("", strings.TrimPrefix(text, "   Doc-tests ")), ""
	case strings.HasPrefix(text, "     Running "):
		if match := cargoTarget().FindStringSubmatch(text); match != nil {
			target := filepath.ToSlash(match[1])
			l.crate = l.findCrate(target, match[2])
			l.target = path.Join(l.crate, target)
		}
	}
}

func (l *cargoLog) withinBinary(text string) {
	switch {
	case text == "failures:" || text == "successes:":
		l.inDetails, l.listing, l.quoted = true, text == "failures:", nil
	case l.inDetails && strings.HasPrefix(text, "---- ") && strings.HasSuffix(text, " stdout ----"):
		l.listing, l.quoted = false, l.tests[strings.TrimSuffix(text[len("---- "):], " stdout ----")]
	case l.listing:
		if test := l.tests[strings.TrimSpace(text)]; test != nil {
			test.Status = Failed
		}
	case l.quoted != nil && strings.HasPrefix(text, "thread '"):
		l.quoted.Message = extend("", text)
	case l.quoted != nil:
		l.quoted.Message = extend(l.quoted.Message, text)
	case !l.inDetails && strings.Contains(text, " ...") && len(l.order) <= maxTests:
		if match := cargoTest().FindStringSubmatch(text); match != nil {
			l.start(match)
		}
	}
}

func (l *cargoLog) start(match []string) {
	test := &Test{Runner: Cargo}
	key := match[1]
	if key == "" {
		item := strings.TrimSpace(match[3])
		key = match[0][len("test ") : strings.LastIndexByte(match[0], ')')+1]
		test.File = l.docFile(filepath.ToSlash(match[2]))
		test.ID, test.Name = testID(cmp.Or(test.File, match[2]), strings.TrimSpace(item+" (doc)")), item[strings.LastIndexByte(item, ':')+1:]
	} else {
		at := strings.LastIndexByte(key, ':') + 1
		test.ID, test.Name, test.File = testID(l.target, key), key[at:], l.moduleFile(key[:at])
	}
	if l.tests[key] == nil {
		l.tests[key], l.order = test, append(l.order, test)
	}
	switch test = l.tests[key]; {
	case match[4] == "FAILED":
		test.Status = Failed
	case match[4] == "ignored" && test.Status != Failed:
		test.Status = Skipped
	case match[4] == "ok" && test.Status == "":
		test.Status = Passed
	}
}

// finish counts a binary's tests. Those whose verdict was lost among other
// output get the given status.
func (l *cargoLog) finish(unknown Status) {
	if l.titles == nil {
		l.titles = repeats{}
	}
	// Doc tests end in any order, and differ only in their line.
	keys := map[*Test]string{}
	for key, test := range l.tests {
		keys[test] = key
	}
	slices.SortFunc(l.order, func(a, b *Test) int {
		return cmp.Or(len(keys[a])-len(keys[b]), strings.Compare(keys[a], keys[b]))
	})
	for _, test := range l.order {
		if test.Status == "" {
			test.Status, test.Message = unknown, neverEnded
		}
		test.ID = l.titles.number(test.ID)
		l.failed = l.failed || test.Status == Failed
		l.tally.add(*test)
	}
	l.depth, l.order, l.inDetails, l.listing, l.quoted = 0, nil, false, false, nil
}

func (l *cargoLog) abandon() {
	l.tally.broken = true
	l.finish(Failed)
}

func (l *cargoLog) end() {
	l.tally.runners[Cargo] = true
	if l.depth > 0 {
		l.abandon()
	}
}

func (l *cargoLog) exists(name string) bool {
	info, err := os.Stat(filepath.Join(l.tally.dir, name))
	return err == nil && info.Mode().IsRegular()
}

// findCrate returns the folder of the package that has a target. Cargo prints
// only the binary's name, but runs the targets of one package together.
func (l *cargoLog) findCrate(target, binary string) string {
	var candidates []string
	for _, crate := range l.crates {
		if target != "" && !l.exists(path.Join(crate, target)) {
			continue
		}
		var manifest struct{ Package, Lib struct{ Name string } }
		text, _ := os.ReadFile(filepath.Join(l.tally.dir, crate, "Cargo.toml"))
		if toml.Unmarshal(text, &manifest) == nil && strings.ReplaceAll(cmp.Or(manifest.Lib.Name, manifest.Package.Name), "-", "_") == binary {
			return crate
		}
		candidates = append(candidates, crate)
	}
	if len(candidates) == 0 || slices.Contains(candidates, l.crate) {
		return l.crate
	}
	return candidates[0]
}

// docFile finds a doc test's file, which is named from the workspace's root.
func (l *cargoLog) docFile(name string) string {
	for folder := l.crate; ; folder = path.Dir(folder) {
		if file := path.Join(folder, name); l.exists(file) && filepath.IsLocal(file) {
			return file
		} else if folder == "." {
			return ""
		}
	}
}

// moduleFile follows a module path such as a::tests:: as far as it has files.
func (l *cargoLog) moduleFile(modules string) string {
	file, known := l.files[modules]
	if known || !l.exists(l.target) {
		return file
	}
	file = l.target
	folder := path.Dir(file)
	for module := range strings.SplitSeq(strings.TrimSuffix(modules, "::"), "::") {
		folder = path.Join(folder, module)
		for _, candidate := range []string{folder + ".rs", folder + "/mod.rs"} {
			if module != "" && l.exists(candidate) {
				file = candidate
			}
		}
	}
	l.files[modules] = file
	return file
}
