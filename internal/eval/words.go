package eval

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/internal/text"
)

func dollars(usd float64) string {
	return figure.Cost(agent.NoUsage().WithCost(usd, agent.CostReported))
}
func tokens(n float64) string   { return figure.Tokens(agent.TokenUsage(int64(math.Round(n)), 0, 0)) }
func elapsed(ms float64) string { return figure.Elapsed(int64(math.Round(ms))) }
func percent(p float64) string  { return fmt.Sprintf("%.0f%%", 100*p) }
func points(p float64) string   { return fmt.Sprintf("%+.0f", 100*p) }
func times(x float64) string    { return fmt.Sprintf("%.2f×", x) }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// words gives a defined estimate with its interval.
func (e Estimate) words(unit func(float64) string) string {
	switch {
	case e.Low == nil:
		return unit(*e.Value) + " (no interval)"
	case e.High == nil:
		return fmt.Sprintf("%s (%s to unbounded)", unit(*e.Value), unit(*e.Low))
	}
	return fmt.Sprintf("%s (%s to %s)", unit(*e.Value), unit(*e.Low), unit(*e.High))
}

func (r *Result) rateWords(rate Rate) string {
	return fmt.Sprintf("%d/%d, %s", rate.Count, r.Trials, rate.words(percent))
}

func (r *Result) perAcceptedWords(e Estimate, known float64, unit func(float64) string) string {
	switch {
	case e.Value != nil:
		return e.words(unit)
	case r.Accepted.Count == 0:
		return "undefined: none accepted"
	case known > 0:
		return "unknown, at least " + unit(known/float64(r.Accepted.Count))
	}
	return "unknown"
}

func (r *Result) costWords() string {
	words := r.perAcceptedWords(r.CostPerAccepted, r.Usage.Known().CostUSD, dollars)
	if r.CostPerAccepted.Value != nil && r.Usage.CostSource == agent.CostEstimated {
		words += ", estimated"
	}
	return words
}

func (r *Result) tokenWords() string {
	return r.perAcceptedWords(r.TokensPerAccepted, float64(r.Usage.Known().Tokens()), tokens)
}

// Headline says how far the evaluation has come, and what it has spent.
func (r *Report) Headline() string {
	return fmt.Sprintf("%d of %s complete, on %s. Spent in all: cost %s, tokens %s, time %s. The cap is %s, and each trial's share %s.",
		r.Pairs, counted(r.PlannedPairs, "pair"), counted(r.Tickets, "ticket"), figure.Cost(r.Usage), figure.Tokens(r.Usage), figure.Elapsed(r.TimeMS), r.Cap, r.Share)
}

// Table returns a heading and a row for each measure, with a column for each
// configuration. It is empty until a pair is complete.
func (r *Report) Table() (rows [][]string) {
	if r.Pairs == 0 {
		return nil
	}
	for _, measure := range []struct {
		label string
		cell  func(*Result) string
	}{
		{"", func(r *Result) string { return r.Name }},
		{"accepted", func(r *Result) string { return r.rateWords(r.Accepted) }},
		{`false "done"`, func(r *Result) string { return r.rateWords(r.FalseDones) }},
		{"regressions", func(r *Result) string { return r.rateWords(r.Regressions) }},
		{"needed a person", func(r *Result) string { return r.rateWords(r.Interventions) }},
		{"failed", func(r *Result) string { return fmt.Sprint(r.Failed) }},
		{"hit a limit", func(r *Result) string { return fmt.Sprint(r.Limited) }},
		{"retries", func(r *Result) string { return fmt.Sprint(r.Retries) }},
		{"cost per accepted", (*Result).costWords},
		{"tokens per accepted", (*Result).tokenWords},
		{"time per trial", func(r *Result) string { return r.TimePerTrial.words(elapsed) }},
		{"cost of its trials", func(r *Result) string { return figure.Cost(r.Usage) }},
	} {
		row := []string{measure.label}
		for i := range r.Results {
			row = append(row, measure.cell(&r.Results[i]))
		}
		rows = append(rows, row)
	}
	return rows
}

// Finding is the comparison's conclusion, in a sentence.
func (c *Comparison) Finding() string {
	switch c.Better {
	case "":
		return fmt.Sprintf("No winner is shown in accepted changes between %s and %s.", c.A, c.B)
	case c.A:
		return fmt.Sprintf("%s has more changes accepted than %s.", c.A, c.B)
	}
	return fmt.Sprintf("%s has more changes accepted than %s.", c.B, c.A)
}

// Evidence gives the figures behind [Comparison.Finding].
func (c *Comparison) Evidence() []string {
	lines := []string{
		fmt.Sprintf("%s is ahead on %s and behind on %d; p = %.2g", c.A, counted(c.AheadA, "ticket"), c.AheadB, c.P),
		"its lead in accepted changes, in points: " + c.Difference.words(points),
	}
	if c.Better == "" && c.P >= alpha && (*c.Difference.Low > 0 || *c.Difference.High < 0) {
		lines = append(lines, "that interval leaves out zero, but it is approximate, and the exact test does not bear it out")
	}
	if c.CostRatio.Value != nil {
		lines = append(lines, "the ratio of costs per accepted change: "+c.CostRatio.words(times))
	}
	return lines
}

// cast says who a configuration is.
func (c *Contender) cast() string {
	var parts []string
	for _, name := range append(workflowRoles(), "agent") {
		if role, ok := c.Roles[name]; ok {
			if c.Bare {
				name = "one bare turn"
			}
			parts = append(parts, name+": "+strings.Join(strings.Fields(role.Agent+" "+role.Model+" "+role.Effort), " "))
		}
	}
	return strings.Join(parts, ", ")
}

// reason says in a line why a trial was not accepted.
func (t *Trial) reason() string {
	switch {
	case t.Error != nil:
		return text.Line(t.Error.Message, 200)
	case !t.Verdict.right():
		failed := cmp.Or(failure(t.Verdict.Accept), failure(t.Verdict.Regression))
		return text.Line(failed.Command+": "+strings.Join(strings.Fields(failed.Excerpt), " "), 200)
	}
	return ""
}

// String says in a line how the trial ended.
func (t *Trial) String() string {
	line := fmt.Sprintf("%s in %s, cost %s (run %s)", t.Outcome.Words(), figure.Elapsed(t.TimeMS), figure.Cost(t.Usage), t.Run)
	if reason := t.reason(); reason != "" {
		line += ": " + reason
	}
	return line
}

func (r *Report) notes() []string {
	notes := []string{"Intervals are 95%, and count tickets rather than repeats. They speak only of tickets like these."}
	notef := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if !r.Complete {
		notef("The evaluation is not complete, so it names no winner. Only complete pairs are counted.")
	}
	comparisons := len(r.Results) * (len(r.Results) - 1) / 2
	// A clean sweep of n tickets has p = 2/2ⁿ.
	if needed := int(math.Log2(2*float64(comparisons)/alpha)) + 1; len(r.ledger.Tickets) < needed {
		notef("With fewer than %d tickets, not even a clean sweep could show a winner.", needed)
	}
	if r.Pairs > 0 && r.Tickets < fewestTickets {
		notef("Cost, tokens and time get no interval on fewer than %d tickets.", fewestTickets)
	}
	for _, result := range r.Results {
		if result.Limited > 0 {
			notef("%s hit a limit in %s, counted as not accepted: a larger share, which needs a new --id, might change its figures.", result.Name, counted(result.Limited, "trial"))
		}
		if result.Withheld > 0 {
			notef("%s had a right change in %s that it did not deliver, counted as not accepted.", result.Name, counted(result.Withheld, "trial"))
		}
	}
	if void := int(sample{r.Trials}.ended(Void).sum()); void > 0 {
		notef("Cut short by an outage or an interruption, and charged to the cap but to no configuration: %s.", counted(void, "trial"))
	}
	if !r.ledger.spent().within(r.Cap) {
		notef("Spending has passed the cap. An agent is stopped only once it reports that it has used its share.")
	}
	if unproven := r.ledger.Unproven; len(unproven) > 0 {
		notef("No reference solution shows that these tickets can be passed: %s.", text.Cut(strings.Join(unproven, ", "), 300))
	}
	return notes
}
