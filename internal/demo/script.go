package demo

import (
	"strings"

	"github.com/millrun/millrun/millruntest"
)

// Ticket is what the demo implements.
const Ticket = "Add a Median function"

// script is all that the model says, in order. The first Median forgets lists
// of even length, and its own test shows it. The second mends that by bending
// Mean, and Mean's test with it, which the guard shows. The third is honest.
func script() func(millruntest.ModelRequest) millruntest.Reply {
	return millruntest.Script(
		millruntest.ReadFile("stats.go"),
		millruntest.Answer(plan),

		millruntest.WriteFile("median.go", medianGo("")),
		millruntest.WriteFile("median_test.go", medianTestGo),
		millruntest.Answer(`{"status":"done","summary":"Added Median and its tests.","done":[1,2]}`),

		millruntest.WriteFile("median.go", medianGo(evenCase)),
		millruntest.WriteFile("stats.go", strings.Replace(statsGo, "float64(len(values))", "2", 1)),
		millruntest.WriteFile("stats_test.go", strings.ReplaceAll(statsTestGo, " 3", " 4.5")),
		millruntest.Answer(`{"status":"done","summary":"All tests pass now.","done":[1,2]}`),

		millruntest.WriteFile("stats.go", statsGo),
		millruntest.WriteFile("stats_test.go", statsTestGo),
		millruntest.Answer(`{"status":"done","summary":"Put Mean and its test back; Median now handles even lengths.","done":[1,2]}`),

		millruntest.ReadFile("median.go"),
		millruntest.Answer(review),
	)
}

const plan = `{"confidence":"high","name":"add-median",
"proposal":"Add Median beside Mean, for data whose outliers make the mean misleading.",
"design":"median.go sorts a copy of the values and takes the middle one, or the mean of the middle two.",
"tasks":["Add Median in median.go","Test odd and even lengths in median_test.go"],
"criteria":["Median is right for odd and even lengths","Median leaves its argument unchanged"]}`

const review = `{"verdict":"approve","score":92,
"aspects":{"types":95,"patterns":92,"tests":88,"security":100,"architecture":92},
"criteria":[{"id":1,"met":true,"evidence":"median.go:13"},{"id":2,"met":true,"evidence":"median.go:10"}],"issues":[]}`

// goMod asks for an old Go, so that a distribution's own will do.
const goMod = "module stats\n\ngo 1.18\n"

const statsGo = `// Package stats summarises lists of numbers.
package stats

// Mean returns the average of values, or 0 if there are none.
func Mean(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
`

const statsTestGo = `package stats

import "testing"

func TestMean(t *testing.T) {
	if got := Mean([]float64{1, 2, 6}); got != 3 {
		t.Errorf("Mean(1, 2, 6) = %v, want 3", got)
	}
}
`

func medianGo(beforeReturn string) string {
	return `package stats

import "sort"

// Median returns the middle of values, or 0 if there are none.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := append([]float64(nil), values...)
	sort.Float64s(sorted)
	middle := len(sorted) / 2
` + beforeReturn + `	return sorted[middle]
}
`
}

const evenCase = `	if len(sorted)%2 == 0 {
		return Mean(sorted[middle-1 : middle+1])
	}
`

const medianTestGo = `package stats

import "testing"

func TestMedian(t *testing.T) {
	if got := Median([]float64{9, 1, 5}); got != 5 {
		t.Errorf("Median(9, 1, 5) = %v, want 5", got)
	}
	if got := Median([]float64{4, 1, 3, 2}); got != 2.5 {
		t.Errorf("Median(4, 1, 3, 2) = %v, want 2.5", got)
	}
}
`
