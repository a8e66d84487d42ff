package guard

import (
	"fmt"
	"testing"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

func TestCovers(t *testing.T) {
	const old = `assert.equal(total("EUR", 3), 30, "the total is wrong")`
	for _, tt := range []struct {
		now  string
		want bool
	}{
		{`expect(total('EUR', 3)).toBe(30)`, true},
		{`for (const [c, n, want] of [["EUR", 3, 30], ["USD", 1, 9]]) same(total(c, n), want)`, true},
		{`expect(total('EUR', 3)).toBe(29)`, false},
		{`expect(other('EUR', 3)).toBe(30)`, false},
		{`assert.ok(true)`, false},
	} {
		if got := substanceOf(tt.now).covers(substanceOf(old)); got != tt.want {
			t.Errorf("%s covers %s = %t, want %t", tt.now, old, got, tt.want)
		}
	}
}

func TestWording(t *testing.T) {
	const old = "assert_eq!(crate::cart::price(3), Unit::Ten);"
	for now, want := range map[string]bool{
		"assert_eq!(\n    price(3),\n    Unit::Ten,\n);": true,
		"assert_ne!(price(3), Unit::Ten);":               false,
		"assert_eq!(price(3), Other::Ten);":              false,
	} {
		if got := wording(now) == wording(old); got != want {
			t.Errorf("%q is worded as %q = %t, want %t", now, old, got, want)
		}
	}
}

func TestForAnotherSystem(t *testing.T) {
	for source, want := range map[string]bool{
		`if runtime.GOOS != "windows" { t.Skip() }`: true,
		`skipif(sys.platform != "win32")`:           true,
		`@EnabledOnOs(OS.MAC)`:                      true,
		`skipif(platform in ("linux", "darwin"))`:   false,
		`t.Skip("the window is too small")`:         false,
	} {
		if got := forAnotherSystem(source, "linux"); got != want {
			t.Errorf("forAnotherSystem(%q) = %t, want %t", source, got, want)
		}
	}
	if forAnotherSystem("cart_windows_test.go", "windows") {
		t.Error("a test for Windows is excused on Windows")
	}
}

func TestDeclares(t *testing.T) {
	const name = "tests/unit/test_a.py"
	for pattern, want := range map[string]bool{
		name: true, "./tests/": true, name + "::test_one": true, "tests/**/*.py": true, "tests/un": false, "**": false, ".": false, "": false,
	} {
		c := Change{Plan: &record.Plan{TestChanges: []record.TestChange{{Path: pattern}}}}
		if got := c.declares(name); got != want {
			t.Errorf("%q declares %s = %t, want %t", pattern, name, got, want)
		}
	}
}

func TestMentions(t *testing.T) {
	e := examination{Change: &Change{Ticket: "Add a cache to parseDate", Plan: &record.Plan{}}}
	for name, want := range map[string]bool{"TestParseDate": true, "test_cache_size": true, "TestAdd": false, "TestCalendar": false} {
		if got := e.mentions(name); got != want {
			t.Errorf("mentions(%s) = %t, want %t", name, got, want)
		}
	}
}

// BenchmarkRenamedTests renames every test of a suite, which is the most work
// for the guard. The time for each test should not grow with their number.
func BenchmarkRenamedTests(b *testing.B) {
	for _, count := range []int{1000, 50_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			suite := func(prefix string) (reports []check.Report, declared []judge.Declaration, sources map[string][]string) {
				reports, sources = make([]check.Report, 1), map[string][]string{}
				for i := range count {
					name, body := fmt.Sprintf("%s%06d", prefix, i), fmt.Sprintf("assert price(%d)", i)
					reports[0].Tests = append(reports[0].Tests, results.Test{ID: name, Name: name, File: "test_a.py", Status: results.Passed})
					declared, sources[name] = append(declared, judge.Declaration{Name: name, Body: body}), []string{body}
				}
				return reports, declared, sources
			}
			file := edit{Before: workspace.File{Path: "test_a.py"}, kind: judge.Test}
			e := examination{Change: &Change{Plan: &record.Plan{}}, verdict: &Verdict{}}
			e.base, file.testsBefore, e.sourceBefore = suite("test_old")
			e.now, file.testsAfter, e.sourceAfter = suite("test_new")
			e.old, e.edits = e.base, []edit{file}
			for b.Loop() {
				if e.lostTests(0, nil); len(e.verdict.Findings) > 0 {
					b.Fatal(e.verdict.Findings)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/test")
		})
	}
}
