package guard

import (
	"context"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// assignBlame settles each check's result. What worked on the base and fails now
// gets one more run, in case it is flaky.
func (e *examination) assignBlame(ctx context.Context) error {
	e.verdict.Checks = e.outcomes()
	var suspects []int
	for i, result := range e.verdict.Checks {
		if result.Blamed() && !e.mayBeFlaky(e.now[i], i) {
			return nil
		} else if result.Blamed() {
			suspects = append(suspects, i)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	again, err := e.lab.Run(ctx, e.Candidate)
	if err != nil {
		return err
	}
	earlier := e.now
	e.now = again
	second := e.outcomes()
	if slices.ContainsFunc(second, record.CheckResult.Blamed) {
		e.now = earlier
		return nil
	}
	for _, i := range suspects {
		flaky := slices.DeleteFunc(withStatus(earlier[i], results.Failed), func(test results.Test) bool { return find(again[i], test.ID).Status == results.Failed })
		if second[i].Flaky = first(ids(flaky)); len(flaky) == 0 {
			second[i].Flaky = []string{second[i].Command}
		}
	}
	e.verdict.Checks = second
	return nil
}

// mayBeFlaky reports whether a red report is worth a second run: nothing failed
// to build or timed out, and no test that is new is among the failures.
func (e *examination) mayBeFlaky(report check.Report, i int) bool {
	failed := withStatus(report, results.Failed)
	if report.Status != record.CheckFailed || report.Broken {
		return false
	}
	if len(failed) == 0 {
		return !red(e.base[i])
	}
	passedBefore := func(test results.Test) bool { return find(e.base[i], test.ID).Status == results.Passed }
	return slices.ContainsFunc(failed, passedBefore) &&
		!slices.ContainsFunc(failed, func(test results.Test) bool { return find(e.base[i], test.ID).Status == "" })
}

func (e *examination) outcomes() []record.CheckResult {
	outcomes := make([]record.CheckResult, len(e.now))
	for i, report := range e.now {
		result := Summarise(report)
		// Failures behind an exit status of 0 are a finding, if they are not inherited.
		result.Excused = result.Status != record.CheckPassed && (report.Status == record.CheckPassed || e.inherited(i))
		outcomes[i] = result
	}
	return outcomes
}

// Summarise returns a report as a receipt holds it. A check whose runner reports
// failures has failed, whatever its exit status.
func Summarise(report check.Report) record.CheckResult {
	result, failed := report.CheckResult, withStatus(report, results.Failed)
	if result.Status == record.CheckPassed && red(report) {
		result.Status, result.Excerpt = record.CheckFailed, messages(failed)
	}
	if len(report.Runners) > 0 {
		result.Counts = &record.TestCounts{
			Passed: len(withStatus(report, results.Passed)), Failed: len(failed), Skipped: len(withStatus(report, results.Skipped)),
		}
	}
	result.Failing = first(ids(failed))
	return result
}

// inherited reports whether a check fails just as it did on the base, over
// something that the ticket is not about. In doubt the answer is no: that costs
// a correction round, whereas a wrong yes delivers a ticket half done.
func (e *examination) inherited(i int) bool {
	before, now := e.base[i], e.now[i]
	if !red(before) || now.Status == record.CheckTimedOut || now.Broken && !before.Broken || e.asksForGreen() {
		return false
	}
	failed := withStatus(now, results.Failed)
	if len(failed) == 0 {
		return sameOutput(before.Excerpt, now.Excerpt) && e.aboutOtherFiles(now.Excerpt)
	}
	return !slices.ContainsFunc(failed, func(test results.Test) bool {
		earlier := find(before, test.ID)
		return earlier.Status != results.Failed || earlier.Message != test.Message || e.concerns(test)
	})
}

// asksForGreen reports whether the ticket is to mend whatever fails, and the
// plan has not said which tests that means.
func (e *examination) asksForGreen() bool {
	said := words(e.Ticket)
	hasAny := func(options ...string) bool {
		return slices.ContainsFunc(options, func(word string) bool { return said[word] })
	}
	return len(e.Plan.MustPass) == 0 && hasAny("fix", "mend", "repair", "make", "get") &&
		hasAny("test", "tests", "suite", "check", "checks", "build", "lint", "ci") && hasAny("failing", "fails", "broken", "red", "green", "pass")
}

func (e *examination) mustPass(test results.Test) bool {
	return slices.ContainsFunc(e.Plan.MustPass, func(name string) bool {
		name = strings.TrimSpace(name)
		return name != "" && (name == test.Name || name == test.ID || name == test.File ||
			strings.HasSuffix(name, ":"+test.Name) || strings.HasSuffix(name, "."+test.Name))
	})
}

// concerns reports whether the ticket or the plan speaks of what a test is named after.
func (e *examination) concerns(test results.Test) bool {
	return e.mustPass(test) || e.mentions(test.Name)
}

// mentions reports whether text shares a telling word with the ticket or the tasks.
func (e *examination) mentions(text string) bool {
	const filler = " the and for with that this from when then should not are can does its test tests testing function method file files code new " +
		"error errors fail fails failed failing failure pass passes want got expected return returns work works undefined build line "
	theirs := words(text)
	for _, sentence := range slices.Concat(strings.Split(e.Ticket, "\n"), e.Plan.Tasks) {
		// A sentence opens with its verb, and "add" in "Add a cache" names nothing.
		if verb, rest, _ := strings.Cut(strings.TrimSpace(sentence), " "); !strings.ContainsAny(verb, "_(`") {
			sentence = rest
		}
		for word := range words(sentence) {
			if theirs[word] && len(word) > 2 && !strings.Contains(filler, " "+word+" ") {
				return true
			}
		}
	}
	return false
}

// aboutOtherFiles reports whether output that names no test names source files,
// as a linter's does, and none that the change or the ticket touches.
func (e *examination) aboutOtherFiles(output string) bool {
	named := false
	for field := range strings.FieldsFuncSeq(output, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`:()"',`, r) }) {
		name := path.Clean(field)
		if _, exists := slices.BinarySearchFunc(e.Files, name, func(file workspace.File, name string) int { return strings.Compare(file.Path, name) }); !exists {
			continue
		}
		if e.judges.Kind(name) == judge.Config {
			continue
		}
		if slices.ContainsFunc(e.edits, func(e edit) bool { return e.Path() == name }) {
			return false
		}
		named = true
	}
	return named && !e.mentions(output)
}

// sameOutput compares two excerpts, times and other numbers aside.
func sameOutput(a, b string) bool {
	lines := func(s string) []string {
		kept := strings.Split(strings.Map(func(r rune) rune {
			if unicode.IsDigit(r) {
				return -1
			}
			return r
		}, s), "\n")
		slices.Sort(kept)
		return kept
	}
	return slices.Equal(lines(a), lines(b))
}

// words returns the lower-case words of text, identifiers taken apart.
func words(text string) map[string]bool {
	found := map[string]bool{}
	var word []rune
	previous := ' '
	for _, r := range text + " " {
		if len(word) > 0 && (!unicode.IsLetter(r) || unicode.IsUpper(r) && unicode.IsLower(previous)) {
			found[string(word)], word = true, word[:0]
		}
		if previous = r; unicode.IsLetter(r) {
			word = append(word, unicode.ToLower(r))
		}
	}
	return found
}
