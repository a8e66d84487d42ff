package results

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// An event is a line from the hooks for Python and JavaScript.
type event struct {
	// Runner opens a log.
	Runner Runner
	// Key ties a test's start, which has Titles, to its Status.
	Key    int
	Titles []string
	Name   string
	// File is the one that was run, and Source the one that declares the test.
	File, Source string
	Status       Status
	Message      string
	Broken       bool
	// End closes a log; Failed says that the runner ended with a failure.
	End, Failed bool
}

// withdrawn takes back a start.
const withdrawn Status = "withdrawn"

// An eventLog reads one run of pytest, unittest, node:test, Jest or Vitest.
type eventLog struct {
	tally         *tally
	runner        Runner
	tests         map[int]*Test
	ended, failed bool
}

func (l *eventLog) line(text string) {
	var e event
	if json.Unmarshal([]byte(text), &e) != nil {
		return
	}
	if l.tests == nil {
		l.runner, l.tests = e.Runner, map[int]*Test{}
	}
	l.ended, l.failed = l.ended || e.End, l.failed || e.Failed
	l.tally.broken = l.tally.broken || e.Broken
	switch test := l.tests[e.Key]; {
	case e.Status == withdrawn:
		delete(l.tests, e.Key)
	case e.Titles != nil && len(l.tests) <= maxTests:
		file := l.tally.relative(e.File)
		l.tests[e.Key] = &Test{
			ID: testID(file, e.Titles...), Runner: l.runner, File: cmp.Or(l.tally.relative(e.Source), file),
			Name: e.Name, Status: Failed, Message: neverEnded,
		}
	case test != nil && slices.Contains([]Status{Passed, Failed, Skipped}, e.Status):
		test.Status, test.Message = e.Status, e.Message
	}
}

func (l *eventLog) end() {
	if !slices.Contains([]Runner{Pytest, Unittest, Node, Jest, Vitest}, l.runner) {
		return
	}
	l.tally.runners[l.runner] = true
	titles, explained := repeats{}, false
	for _, key := range slices.Sorted(maps.Keys(l.tests)) {
		test := *l.tests[key]
		test.ID = titles.number(test.ID)
		explained = explained || test.Status == Failed
		l.tally.add(test)
	}
	if !l.ended || l.failed && !explained {
		l.tally.broken = true
	}
}
