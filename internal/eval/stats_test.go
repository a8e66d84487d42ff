package eval

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func repeated(x float64, n int) series { return slices.Repeat(series{x}, n) }

// paired returns tickets that both passed, only a, only b, and neither.
func paired(both, onlyA, onlyB, neither int) (a, b, trials series) {
	return slices.Concat(repeated(1, both+onlyA), repeated(0, onlyB+neither)),
		slices.Concat(repeated(1, both), repeated(0, onlyA), repeated(1, onlyB), repeated(0, neither)),
		repeated(1, both+onlyA+onlyB+neither)
}

func near(got, want float64) bool { return got == want || math.Abs(got-want) < 1e-4 }

func TestIntervalsAgainstKnownValues(t *testing.T) {
	rate := func(hits, n int) interval {
		a, _, trials := paired(hits, 0, 0, n-hits)
		return wilson(a, trials)
	}
	for _, tt := range []struct {
		name      string
		got       interval
		low, high float64
	}{
		{"81 of 263", rate(81, 263), 0.2553, 0.3662},
		{"1 of 29", rate(1, 29), 0.0061, 0.1718},
		{"0 of 20", rate(0, 20), 0, 0.1611},
		{"10 of 10", rate(10, 10), 0.7225, 1},
		{"repeats add no confidence", wilson(repeated(5, 10), repeated(5, 10)), 0.7225, 1},
		{"paired 36 12 2 0", difference(paired(36, 12, 2, 0)), 0.0569, 0.3404},
		{"paired 20 12 2 16", difference(paired(20, 12, 2, 16)), 0.0562, 0.3292},
		{"full agreement is not certainty", difference(paired(10, 0, 0, 0)), -0.2775, 0.2775},
		{"cost with no failure seen", perAccepted(repeated(2, 10), repeated(1, 10), repeated(1, 10)), 2, 2.7683},
		{"cost with none accepted", perAccepted(repeated(2, 20), repeated(0, 20), repeated(1, 20)), 12.4127, math.Inf(1)},
	} {
		if !near(tt.got.low, tt.low) || !near(tt.got.high, tt.high) {
			t.Errorf("%s: %.4f to %.4f, want %.4f to %.4f", tt.name, tt.got.low, tt.got.high, tt.low, tt.high)
		}
	}
}

func TestSignFlip(t *testing.T) {
	mcnemar := func(onlyA, onlyB int) float64 {
		a, b, _ := paired(3, onlyA, onlyB, 2)
		return signFlip(a, b)
	}
	for _, tt := range []struct{ got, want float64 }{
		{mcnemar(0, 0), 1}, {mcnemar(5, 0), 2.0 / 32}, {mcnemar(0, 6), 2.0 / 64}, {mcnemar(12, 2), 2 * (1 + 14 + 91) / 16384.0},
		{signFlip(series{20}, series{0}), 1},
		// Of the eight sums of ±3 ±2 ±1, four reach 4 either way.
		{signFlip(series{3, 2, 0}, series{0, 0, 1}), 0.5},
	} {
		if !near(tt.got, tt.want) {
			t.Errorf("p = %v, want %v", tt.got, tt.want)
		}
	}
	if got, want := holm([]float64{0.04, 0.01, 0.03}), []float64{0.06, 0.03, 0.06}; !slices.EqualFunc(got, want, near) {
		t.Errorf("holm = %v, want %v", got, want)
	}
}

func TestCostHasNoBoundThatTheDataLack(t *testing.T) {
	one, _, trials := paired(1, 0, 0, 7)
	if e := perAccepted(trials, one, trials).estimate(); *e.Value != 8 || e.Low == nil || e.High != nil {
		t.Errorf("one success in eight: %s, want 8 with no upper bound", e.words(times))
	}
	if e := perAccepted(repeated(1, 4), repeated(1, 4), repeated(1, 4)).estimate(); e.Low != nil || e.High != nil {
		t.Errorf("four tickets: %s, want no interval", e.words(times))
	}
	if e := costRatio(trials, trials, trials, repeated(0, 8), trials).estimate(); e != (Estimate{}) {
		t.Errorf("a ratio to an undefined cost = %+v, want none", e)
	}
	if i := costRatio(repeated(3, 8), trials, trials, trials, trials); i.value != 3 || !near(i.low, 2.0268) || !near(i.high, 4.4405) {
		t.Errorf("thrice the cost on eight tickets = %+v, want 3, from 2.0268 to 4.4405", i)
	}
}

// Tickets differ in difficulty, so that their repeats are alike.
func TestCoverageOnSmallSamples(t *testing.T) {
	t.Parallel()
	const rounds, tickets, repeats = 300, 8, 3
	random, misses := rand.New(rand.NewPCG(7, 7)), map[string]int{}
	for range rounds {
		a, b, costs, trials := make(series, tickets), make(series, tickets), make(series, tickets), repeated(repeats, tickets)
		for i := range tickets {
			ease := random.Float64()
			for range repeats {
				a[i], b[i], costs[i] = a[i]+math.Floor(ease+random.Float64()), b[i]+math.Floor(ease+random.Float64()), costs[i]+random.ExpFloat64()
			}
		}
		miss := func(name string, i interval, truth float64) {
			if truth < i.low || truth > i.high {
				misses[name]++
			}
		}
		miss("rate", wilson(a, trials), 0.5)
		miss("difference", difference(a, b, trials), 0)
		miss("cost", perAccepted(costs, a, trials), 2)
		if signFlip(a, b) < alpha {
			misses["test"]++
		}
	}
	for name, n := range misses {
		if n > rounds*alpha {
			t.Errorf("the %s is wrong in %d of %d samples", name, n, rounds)
		}
	}
}
