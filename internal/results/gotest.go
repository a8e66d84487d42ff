package results

import (
	"cmp"
	"strings"
)

// goFrame begins the lines that package testing itself writes.
const goFrame = "\x16"

// A goLog reads one Go test binary: its folder, its output under
// -test.v=test2json, and its exit status.
type goLog struct {
	tally  *tally
	folder string
	// running has what each unfinished test has logged.
	running map[string]string
	current string
	// failed is the last test that failed. A panic is printed after that verdict.
	failed     string
	crash      string
	concluded  bool
	exitStatus string
}

func (l *goLog) line(text string) {
	if l.running == nil {
		l.folder, l.running = l.tally.relative(text), map[string]string{}
		return
	}
	output, framed, _ := strings.Cut(text, goFrame)
	if hasAnyPrefix(output, "panic: ", "fatal error: ") {
		l.crash = cut(output, maxRawMessage)
	} else if logged, found := l.running[l.current]; found && hasAnyPrefix(output, "    ", "\x0f") {
		l.running[l.current] = extend(logged, strings.Trim(output, " \x0e\x0f"))
	}
	if framed == "" {
		return
	}
	words := append(strings.Fields(framed), "", "", "")
	switch name := words[2]; words[0] {
	case "===":
		l.current = name
		if words[1] == "RUN" && len(l.running) <= maxTests {
			l.running[name] = ""
		}
	case "---":
		if logged, found := l.running[name]; found {
			status := Failed
			switch words[1] {
			case "PASS:":
				status = Passed
			case "SKIP:":
				status = Skipped
			default:
				l.failed = name
			}
			l.add(name, status, logged)
			delete(l.running, name)
		}
	case "PASS", "FAIL":
		l.concluded = true
	case "exit":
		l.exitStatus = words[1]
	}
}

func (l *goLog) add(name string, status Status, message string) {
	function, _, _ := strings.Cut(name, "/")
	if !strings.HasPrefix(function, "Benchmark") {
		l.tally.add(Test{ID: testID(l.folder, name), Runner: Go, File: l.folder, Name: function, Status: status, Message: message})
	}
}

func (l *goLog) end() {
	l.tally.runners[Go] = true
	for name := range l.running {
		l.add(name, Failed, cmp.Or(l.crash, neverEnded))
	}
	if id := testID(l.folder, l.failed); !l.concluded && l.crash != "" {
		if test, found := l.tally.tests[id]; found && test.Message == "" {
			test.Message = l.tally.message(l.crash)
			l.tally.tests[id] = test
		}
	}
	// A TestMain may leave without running anything, but not in mid-run.
	if l.exitStatus != "0" && (!l.concluded || l.failed == "") || !l.concluded && l.current != "" {
		l.tally.broken = true
	}
}
