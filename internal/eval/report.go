package eval

import (
	"path/filepath"

	"github.com/millrun/millrun/agent"
)

// Report is what an evaluation has found. Its results and comparisons count only
// complete pairs: a ticket's repeat that has ended under every configuration.
type Report struct {
	SchemaVersion string `json:"schemaVersion"`
	ID            string `json:"id"`
	// Dir holds the trials' patches, and is the MILLRUN_HOME of their runs.
	Dir      string `json:"dir"`
	Complete bool   `json:"complete"`
	// Stopped is why trials were left undone, if that is known.
	Stopped *agent.Error `json:"stopped"`
	// Tickets is the size of the sample: how many have a complete pair.
	Tickets      int `json:"tickets"`
	Pairs        int `json:"pairs"`
	PlannedPairs int `json:"plannedPairs"`

	Cap   Spend `json:"cap"`
	Share Spend `json:"share"`
	// Usage and TimeMS are of every trial, counted or not.
	Usage  agent.Usage `json:"usage"`
	TimeMS int64       `json:"timeMs"`

	Results     []Result     `json:"results"`
	Comparisons []Comparison `json:"comparisons"`
	// Notes are what a reader should know before believing the figures.
	Notes  []string `json:"notes"`
	Trials []Trial  `json:"trials"`

	ledger *ledger
}

// Result is one configuration's figures.
type Result struct {
	Contender

	Trials   int  `json:"trials"`
	Accepted Rate `json:"accepted"`
	// FalseDones and Regressions are among the runs that succeeded. A run may be both.
	FalseDones  Rate `json:"falseDones"`
	Regressions Rate `json:"regressions"`
	// Interventions are the runs that needed a person.
	Interventions Rate `json:"interventions"`
	Failed        int  `json:"failed"`
	Limited       int  `json:"limited"`
	// Withheld are the runs that did not succeed, though their tree was right.
	Withheld int `json:"withheld"`
	Retries  int `json:"retries"`

	Usage             agent.Usage `json:"usage"`
	CostPerAccepted   Estimate    `json:"costUsdPerAccepted"`
	TokensPerAccepted Estimate    `json:"tokensPerAccepted"`
	TimePerTrial      Estimate    `json:"timeMsPerTrial"`
}

// Rate is a count of trials, and its share of all of a configuration's.
type Rate struct {
	Count int `json:"count"`
	Estimate
}

// Comparison sets two configurations side by side, ticket by ticket.
type Comparison struct {
	A string `json:"a"`
	B string `json:"b"`
	// AheadA and AheadB count the tickets on which each had more changes accepted.
	AheadA int `json:"aheadA"`
	AheadB int `json:"aheadB"`
	// Difference is A's rate of accepted changes less B's.
	Difference Estimate `json:"difference"`
	// P is from an exact paired test, adjusted for the number of comparisons.
	P float64 `json:"p"`
	// Better is empty unless the evaluation is complete, and both P and Difference bear it out.
	Better string `json:"better"`
	// CostRatio is A's cost per accepted change over B's.
	CostRatio Estimate `json:"costRatio"`
}

// sample is one configuration's counted trials, by ticket.
type sample [][]Trial

func (s sample) sums(measure func(*Trial) float64) series {
	sums := make(series, len(s))
	for i, trials := range s {
		for j := range trials {
			sums[i] += measure(&trials[j])
		}
	}
	return sums
}

func (s sample) counts(is func(*Trial) bool) series {
	return s.sums(func(t *Trial) float64 {
		if is(t) {
			return 1
		}
		return 0
	})
}

func (s sample) ended(outcome Outcome) series {
	return s.counts(func(t *Trial) bool { return t.Outcome == outcome })
}

func (s sample) trials() series { return s.sums(func(*Trial) float64 { return 1 }) }
func (s sample) costs() series {
	return s.sums(func(t *Trial) float64 { return t.Usage.Known().CostUSD })
}

// samples returns each configuration's trials in the complete pairs.
func (l *ledger) samples() []sample {
	finished := map[Slot]Trial{}
	for _, trial := range l.Trials {
		if trial.Outcome != Void {
			finished[trial.Slot] = trial
		}
	}
	samples := make([]sample, len(l.Configurations))
	for _, ticket := range l.Tickets {
		first := true
		for repeat := 1; repeat <= l.Repeats; repeat++ {
			var pair []Trial
			for _, c := range l.Configurations {
				if trial, ok := finished[Slot{ticket, c.Name, repeat}]; ok {
					pair = append(pair, trial)
				}
			}
			if len(pair) < len(samples) {
				continue
			}
			for i, trial := range pair {
				if first {
					samples[i] = append(samples[i], nil)
				}
				last := len(samples[i]) - 1
				samples[i][last] = append(samples[i][last], trial)
			}
			first = false
		}
	}
	return samples
}

func (l *ledger) report(dir string) *Report {
	samples := l.samples()
	r := &Report{
		SchemaVersion: "millrun.eval.v1", ID: filepath.Base(dir), Dir: dir, Stopped: l.Stopped, Cap: l.Cap, Share: l.Share,
		Tickets: len(samples[0]), Pairs: int(samples[0].trials().sum()), PlannedPairs: len(l.Tickets) * l.Repeats,
		Usage: agent.NoUsage(), TimeMS: l.spent().TimeMS, Comparisons: []Comparison{}, Trials: append([]Trial{}, l.Trials...), ledger: l,
	}
	r.Complete = r.Pairs == r.PlannedPairs
	for _, trial := range l.Trials {
		r.Usage = r.Usage.Add(trial.Usage)
	}
	for i, s := range samples {
		r.Results = append(r.Results, s.result(l.Configurations[i]))
	}
	if r.Pairs > 0 {
		r.compare(samples)
	}
	r.Notes = r.notes()
	return r
}

func (s sample) result(contender Contender) Result {
	trials, accepted := s.trials(), s.ended(Accepted)
	rate := func(hits series) Rate { return Rate{int(hits.sum()), wilson(hits, trials).estimate()} }
	r := Result{
		Contender: contender, Trials: int(trials.sum()), Usage: agent.NoUsage(),
		Accepted: rate(accepted), FalseDones: rate(s.ended(FalseDone)), Interventions: rate(s.ended(Waited)),
		Regressions:  rate(s.counts(func(t *Trial) bool { return t.Outcome.claimed() && t.Verdict.regresses() })),
		Failed:       int(s.ended(Failed).sum()),
		Limited:      int(s.ended(Limited).sum()),
		Withheld:     int(s.counts(func(t *Trial) bool { return !t.Outcome.claimed() && t.Verdict != nil && t.Verdict.right() }).sum()),
		TimePerTrial: bootstrap(quotient, s.sums(func(t *Trial) float64 { return float64(t.TimeMS) }), trials).estimate(),
	}
	for _, repeats := range s {
		for _, trial := range repeats {
			r.Usage, r.Retries = r.Usage.Add(trial.Usage), r.Retries+trial.Retries
		}
	}
	if r.Usage.CostUSD != nil {
		r.CostPerAccepted = perAccepted(s.costs(), accepted, trials).estimate()
	}
	if r.tokensKnown() {
		r.TokensPerAccepted = perAccepted(s.sums(func(t *Trial) float64 { return float64(t.Usage.Known().Tokens()) }), accepted, trials).estimate()
	}
	return r
}

func (r *Result) tokensKnown() bool { return r.Usage.InputTokens != nil && r.Usage.OutputTokens != nil }

func (r *Report) compare(samples []sample) {
	var ps []float64
	for i, first := range samples {
		for j := i + 1; j < len(samples); j++ {
			a, b, trials := first.ended(Accepted), samples[j].ended(Accepted), first.trials()
			c := Comparison{A: r.Results[i].Name, B: r.Results[j].Name, Difference: difference(a, b, trials).estimate()}
			for k := range a {
				if a[k] > b[k] {
					c.AheadA++
				} else if b[k] > a[k] {
					c.AheadB++
				}
			}
			if r.Results[i].Usage.CostUSD != nil && r.Results[j].Usage.CostUSD != nil {
				c.CostRatio = costRatio(first.costs(), a, samples[j].costs(), b, trials).estimate()
			}
			r.Comparisons, ps = append(r.Comparisons, c), append(ps, signFlip(a, b))
		}
	}
	for i, p := range holm(ps) {
		c := &r.Comparisons[i]
		// To stop as soon as a lead looks real would find one far more often than 1 in 20.
		switch c.P = p; {
		case !r.Complete || p >= alpha:
		case *c.Difference.Low > 0:
			c.Better = c.A
		case *c.Difference.High < 0:
			c.Better = c.B
		}
	}
}
