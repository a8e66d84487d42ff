package results

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/redact"
)

// maxLogLine is how much of a log's line is read.
const maxLogLine = 64 << 10

// A Listener hears the test runners under one command. Hooks in the command's
// environment write to a private folder, which no wrapper can silence. Code
// under test runs with the same rights as its runner, and could write there too.
//
// The hooks for Go and Cargo are shell scripts: on Windows, Go's tests are not
// heard, and Cargo's only if the command prints them.
type Listener struct {
	home   string
	env    []string
	before survey
	tally  *tally
	// printed reads a cargo that was started past its hook.
	printed cargoLog
	// goBuildFailed is set by a package that had no test binary to run.
	goBuildFailed bool
	sawRunner     bool
}

// Listen prepares for a command that runs in the worktree dir with env. It
// removes Gradle's old reports, without which Gradle would not test again.
// The caller must call [Listener.Close].
func Listen(dir string, env []string, masker *redact.Masker) (*Listener, error) {
	home, err := os.MkdirTemp(hookParent(os.TempDir()), "millrun-check-")
	if err != nil {
		return nil, err
	}
	l := &Listener{home: home, tally: newTally(dir, masker)}
	if l.env, err = installHooks(home, dir, env); err != nil {
		l.Close()
		return nil, err
	}
	l.before = surveyTree(dir)
	l.before.removeGradleReports(dir)
	l.printed = cargoLog{tally: newTally(dir, masker), crates: l.before.crates}
	return l, nil
}

// Env returns the NAME=value entries that the command needs in place of its own.
func (l *Listener) Env() []string { return l.env }

// Writable returns the folder that the command must be able to write to.
func (l *Listener) Writable() string { return filepath.Join(l.home, "out") }

// Close removes the listener's files.
func (l *Listener) Close() { _ = os.RemoveAll(l.home) }

// Line takes one line of the command's output, for the little that no hook hears.
func (l *Listener) Line(line string) {
	l.printed.line(line)
	l.sawRunner = l.sawRunner || runnerSummary().MatchString(line)
	if strings.HasPrefix(line, "FAIL\t") && strings.HasSuffix(line, " failed]") || strings.HasPrefix(line, `{"ImportPath":`) && strings.HasSuffix(line, `"Action":"build-fail"}`) {
		l.goBuildFailed = true
	}
	if maven, found := strings.CutPrefix(line, "[INFO] "); found && (maven == "No tests to run." || maven == "Tests are skipped.") {
		l.tally.runners[JUnit] = true
	}
	for _, failure := range [...]string{"[ERROR] COMPILATION ERROR", "[ERROR] The forked VM terminated", "> Compilation failed"} {
		if strings.HasPrefix(line, failure) {
			l.tally.broken = true
		}
	}
}

// runnerSummary matches the line in which go test, pytest, unittest, node:test,
// Jest, Vitest or Maven says that tests ran.
var runnerSummary = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:ok  \t\S+\t\S+$|=* ?[1-9]\d* (?:passed|failed)\b.* in \d|Ran [1-9]\d* tests? in |[#ℹ] tests [1-9]| *Tests:? +[1-9]\d* (?:passed|failed)|\[\w+\] Tests run: [1-9])`)
})

// SawRunner reports whether the output says that a known runner ran tests,
// whether or not their results were heard.
func (l *Listener) SawRunner() bool { return l.sawRunner }

// Set returns what was heard. Call it once, when the command has ended.
func (l *Listener) Set(ctx context.Context) Set {
	t := l.tally
	logs, _ := os.ReadDir(l.Writable())
	goFailed := false
	for _, log := range logs {
		name := filepath.Join(l.Writable(), log.Name())
		switch kind, _, _ := strings.Cut(log.Name(), "."); {
		case !log.Type().IsRegular():
		case kind == "events":
			t.read(name, &eventLog{tally: t})
		case kind == "gotest":
			t.read(name, &goLog{tally: t})
		case kind == "cargo":
			t.read(name, &cargoLog{tally: t, crates: l.before.crates})
		case kind == "gostatus":
			status, _ := os.ReadFile(name)
			t.runners[Go], goFailed = true, goFailed || string(status) != "0\n"
		}
	}
	if goFailed && (!t.hasFailure(Go) || l.goBuildFailed) {
		t.broken = true
	}
	if len(t.runners) == 0 && l.printed.seen {
		l.printed.end()
		t = l.printed.tally
	}
	t.readReports(ctx, l.before)
	return t.set()
}

// A parser takes the lines of one log.
type parser interface {
	line(text string)
	end()
}

func (t *tally) read(name string, p parser) {
	file, err := os.Open(name)
	if err != nil {
		t.broken = true
		return
	}
	defer file.Close()
	feed(file, p)
}

// feed gives p the lines of r, cut to maxLogLine.
func feed(r io.Reader, p parser) {
	defer p.end()
	lines := bufio.NewReaderSize(r, maxLogLine)
	for {
		line, err := lines.ReadSlice('\n')
		if len(line) > 0 {
			p.line(strings.TrimRight(string(line), "\r\n"))
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil {
			return
		}
	}
}
