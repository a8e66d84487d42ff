// Package agenttest holds what the tests of all adapters share. The conformance
// command runs some of them, so it does not import package testing.
package agenttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/millrun/millrun/agent"
)

// T is the part of testing.T that the checks use.
type T interface {
	Context() context.Context
	TempDir() string
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// VerdictSchema is the schema that the recordings were made with.
const VerdictSchema = `{"type":"object","properties":{"verdict":{"type":"string","enum":["approve","reject"]},"notes":{"type":"string"}},"required":["verdict"]}`

// Fake builds the fake agent and returns its path.
func Fake(tb T) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "fakeagent.exe")
	build := exec.CommandContext(tb.Context(), "go", "build", "-buildvcs=false", "-o", path, "github.com/millrun/millrun/millruntest/fakeagent")
	if out, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("build the fake agent: %v\n%s", err, out)
	}
	return path
}

// Request returns a request with a workspace and a home of its own, and no
// other environment than env.
func Request(tb T, env ...string) *agent.Request {
	tb.Helper()
	home := tb.TempDir()
	return &agent.Request{
		Prompt: "Do the task.", Dir: tb.TempDir(), Permission: agent.WorkspaceWrite,
		Env: append([]string{"HOME=" + home, "USERPROFILE=" + home}, env...),
	}
}

// Outcome is all that an invocation gave.
type Outcome struct {
	agent.Result
	// Failure is the zero value on success.
	Failure agent.Error
	Events  []agent.Event
}

// Run is [agent.Run], checked for what holds of every invocation. It shows each
// event to the observers.
func Run(ctx context.Context, tb T, adapter agent.Adapter, req *agent.Request, observers ...func(agent.Event)) *Outcome {
	tb.Helper()
	got := new(Outcome)
	var err error
	got.Result, err = agent.Run(ctx, adapter, req, func(event agent.Event) {
		got.Events = append(got.Events, event)
		for _, observe := range observers {
			observe(event)
		}
	})
	closing := []agent.EventType{agent.UsageEvent, agent.RunFinished}
	if failure, ok := errors.AsType[*agent.Error](err); ok {
		got.Failure = *failure
		closing = []agent.EventType{agent.UsageEvent, agent.ErrorEvent, agent.RunFinished}
	} else if err != nil {
		tb.Fatalf("Run returned a %T, want an *agent.Error: %v", err, err)
	}
	if len(got.Events) <= len(closing) || got.Events[0].Type != agent.RunStarted {
		tb.Fatalf("events = %+v, want run_started first", got.Events)
	}
	for i, event := range got.Events[len(got.Events)-len(closing):] {
		if event.Type != closing[i] {
			tb.Errorf("closing event %d is %s, want %v", i, event.Type, closing)
		}
	}
	return got
}

// Want ends the test unless the invocation failed with code or, if code is
// empty, succeeded.
func (o *Outcome) Want(tb T, code agent.Code) {
	tb.Helper()
	if o.Failure.Code != code {
		got := "success"
		if o.Failure.Code != "" {
			got = fmt.Sprintf("%s (%s)", o.Failure.Code, o.Failure.Message)
		}
		tb.Fatalf("got %s, want %s\n%s", got, cmp.Or(code, "success"), o.Notices(agent.Warning))
	}
}

var recordKind = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:type|subtype|method|sessionUpdate)": ?"([^"]+)"`)
})

// WantKnownLines fails the test once for each kind of line that the adapter did
// not understand, and names it.
func (o *Outcome) WantKnownLines(tb T) {
	tb.Helper()
	seen := map[string]bool{}
	for line := range strings.Lines(o.Notices(agent.Diagnostic)) {
		var kinds []string
		for _, match := range recordKind().FindAllStringSubmatch(line, 2) {
			kinds = append(kinds, match[1])
		}
		if name := cmp.Or(strings.Join(kinds, "/"), "without a type"); !seen[name] {
			seen[name] = true
			tb.Errorf("unknown stream line %s: %.200s", name, strings.TrimSpace(line))
		}
	}
}

// Of returns the events of one type.
func (o *Outcome) Of(kind agent.EventType) []agent.Event {
	var events []agent.Event
	for _, event := range o.Events {
		if event.Type == kind {
			events = append(events, event)
		}
	}
	return events
}

// Said joins the text deltas.
func (o *Outcome) Said() string {
	var text strings.Builder
	for _, event := range o.Of(agent.TextDelta) {
		text.WriteString(event.Text)
	}
	return text.String()
}

// Notices returns the status messages of a level, one a line.
func (o *Outcome) Notices(level agent.Level) string {
	var text strings.Builder
	for _, event := range o.Of(agent.Status) {
		if event.Level == level {
			text.WriteString(event.Message + "\n")
		}
	}
	return text.String()
}
