package results

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"github.com/millrun/millrun/internal/fspath"
	"github.com/millrun/millrun/internal/redact"
)

const (
	// maxTests bounds memory. A set with more is broken.
	maxTests        = 1_000_000
	maxID           = 500
	maxMessage      = 300
	maxMessageLines = 6
	// maxRawMessage leaves room for what a message loses.
	maxRawMessage = 2000
	neverEnded    = "started and never ended"
)

// A tally gathers the tests of all the runners under a command.
type tally struct {
	dir string
	// roots are the worktree's names, with and without links.
	roots   []string
	masker  *redact.Masker
	runners map[Runner]bool
	tests   map[string]Test
	broken  bool
}

func newTally(dir string, masker *redact.Masker) *tally {
	t := &tally{dir: dir, masker: masker, runners: map[Runner]bool{}, tests: map[string]Test{}}
	if absolute, err := filepath.Abs(dir); err == nil {
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			t.roots = append(t.roots, resolved)
		}
		t.roots = append(t.roots, absolute)
	}
	return t
}

// relative returns a file's slash path in the worktree, or "" if it is elsewhere.
func (t *tally) relative(file string) string {
	for _, root := range t.roots {
		if name, inside := fspath.Relative(root, strings.TrimPrefix(file, "file://")); inside {
			return filepath.ToSlash(name)
		}
	}
	return ""
}

// repeats numbers the tests that share a title within one run of a runner.
type repeats map[string]int

func (r repeats) number(id string) string {
	if r[id]++; r[id] > 1 {
		return id + " #" + strconv.Itoa(r[id])
	}
	return id
}

func testID(place string, titles ...string) string {
	if place == "" || place == "." {
		return strings.Join(titles, " > ")
	}
	return place + "::" + strings.Join(titles, " > ")
}

// add counts a test. Of several runs of one test, a failure outweighs a pass,
// and a pass outweighs a skip.
func (t *tally) add(test Test) {
	test.ID = t.clean(test.ID)
	if strings.Contains(test.ID, "0x") || strings.Contains(test.ID, "/") {
		test.ID = volatileInID().ReplaceAllString(test.ID, "…")
	}
	if len(test.ID) > maxID {
		test.ID = cut(test.ID, maxID) + digest(test.ID)
	}
	test.Name = cut(t.masker.String(strings.ToValidUTF8(test.Name, "\uFFFD")), maxID)
	old, known := t.tests[test.ID]
	switch {
	case known && (old.Status == Failed || test.Status == Skipped):
		return
	case !known && len(t.tests) == maxTests:
		t.broken = true
		return
	case test.Status == Failed:
		test.Message = t.message(test.Message)
	default:
		test.Message = ""
	}
	t.tests[test.ID] = test
}

func (t *tally) hasFailure(runner Runner) bool {
	for _, test := range t.tests {
		if test.Runner == runner && test.Status == Failed {
			return true
		}
	}
	return false
}

func (t *tally) set() Set {
	set := Set{Runners: slices.Sorted(maps.Keys(t.runners)), Broken: t.broken}
	for _, id := range slices.Sorted(maps.Keys(t.tests)) {
		set.Tests = append(set.Tests, t.tests[id])
	}
	return set
}

// clean returns valid, masked text without colours or the worktree's path.
func (t *tally) clean(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if strings.Contains(text, "\x1b") {
		text = ansi.Strip(text)
	}
	for _, root := range t.roots {
		if strings.Contains(text, root) {
			text = strings.NewReplacer("file://"+root+"/", "", root+string(filepath.Separator), "", root, ".").Replace(text)
		}
	}
	return t.masker.String(text)
}

const (
	addresses = `\b0x(?:c0[0-9a-f]{8}|[0-9a-f]{11,12}|0000[0-9a-f]{12})\b`
	tempPaths = `(?:/private)?(?:/var/folders|/var/tmp|/tmp)/[^\s:'")\]]*\d{3}[^\s:'")\]]*`
)

var volatileInID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(addresses + "|" + tempPaths) })

// volatile matches what differs between two runs of the same failure. Its
// groups are kept.
var volatile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		addresses,
		`(?:/private)?(?:/var/folders|/var/tmp|/tmp)/[^\s:'")\]]*`,
		`(\.[A-Za-z]{1,5})(?::\d+)+`,
		`(\bline |\bgoroutine |127\.0\.0\.1:|localhost:|\[::1\]:)\d+`,
		`(^thread '.*') \(\d+\)`,
		`(\w@)[0-9a-f]{6,8}\b`,
		`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?|\b\d\d:\d\d:\d\d[.,]\d+`,
		`\b\d+\.\d+ ?(?:ns|µs|ms|s|seconds)\b|(\b(?:after|in|took) )\d+ ?(?:ns|µs|ms|s)\b`,
	}, "|"))
})

// message keeps the first lines of a failure, up to its stack.
func (t *tally) message(raw string) string {
	var lines []string
	for line := range strings.Lines(cut(t.clean(raw), maxRawMessage)) {
		line = strings.Join(strings.Fields(line), " ")
		if len(lines) == maxMessageLines || len(lines) > 0 && hasAnyPrefix(line, "at ", "stack backtrace:", "note: run with", "goroutine ") {
			break
		}
		if line != "" {
			lines = append(lines, volatile().ReplaceAllString(line, "$1$2$3$4$5"))
		}
	}
	return cut(strings.Join(lines, "\n"), maxMessage)
}

// extend adds a line to a raw message that still has room.
func extend(message, line string) string {
	if len(message) >= maxRawMessage {
		return message
	}
	return message + cut(line, 2*maxRawMessage) + "\n"
}

func cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.Clone(strings.ToValidUTF8(s[:limit], ""))
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
