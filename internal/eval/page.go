package eval

//go:generate go tool templ generate -log-level warn

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/millrun/millrun/internal/chart"
)

// WritePage writes the report as one HTML page, which has no script and loads nothing.
func (r *Report) WritePage(ctx context.Context, w io.Writer) error { return page(r).Render(ctx, w) }

// plot is one chart of the page.
type plot struct {
	title  string
	ranges []chart.Range
	// whole is where the axis ends, or zero to fit the figures.
	whole float64
	axis  func(float64) string
}

func (r *Report) plots() []plot {
	draw := func(title string, whole float64, axis func(float64) string, of func(*Result) (Estimate, string)) plot {
		p := plot{title: title, whole: whole, axis: axis}
		for i := range r.Results {
			e, words := of(&r.Results[i])
			p.ranges = append(p.ranges, chart.Range{Label: r.Results[i].Name, Value: e.Value, Low: e.Low, High: e.High, Text: words})
		}
		return p
	}
	spending := draw("Cost per accepted change", 0, dollars, func(r *Result) (Estimate, string) { return r.CostPerAccepted, r.costWords() })
	if slices.ContainsFunc(r.Results, func(r Result) bool { return r.Usage.CostUSD == nil && r.tokensKnown() }) {
		spending = draw("Tokens per accepted change", 0, tokens, func(r *Result) (Estimate, string) { return r.TokensPerAccepted, r.tokenWords() })
	}
	unit, unitName := time.Second, "s"
	if slices.ContainsFunc(r.Results, func(r Result) bool { return *r.TimePerTrial.Value > 2*float64(time.Minute.Milliseconds()) }) {
		unit, unitName = time.Minute, "min"
	}
	return []plot{
		draw("Accepted changes", 1, percent, func(r *Result) (Estimate, string) { return r.Accepted.Estimate, r.rateWords(r.Accepted) }),
		spending,
		draw(`False "done"`, 1, percent, func(r *Result) (Estimate, string) { return r.FalseDones.Estimate, r.rateWords(r.FalseDones) }),
		draw("Time per trial", 0, func(n float64) string { return fmt.Sprintf("%.3g %s", n, unitName) }, func(r *Result) (Estimate, string) {
			return r.TimePerTrial.over(float64(unit.Milliseconds())), r.TimePerTrial.words(elapsed)
		}),
	}
}

func (e Estimate) over(divisor float64) Estimate {
	divided := func(x *float64) *float64 {
		if x == nil {
			return nil
		}
		return new(*x / divisor)
	}
	return Estimate{divided(e.Value), divided(e.Low), divided(e.High)}
}

// trialsOf returns every try of a configuration at a ticket.
func (r *Report) trialsOf(ticket, configuration string) (trials []*Trial) {
	for i := range r.Trials {
		if t := &r.Trials[i]; t.Ticket == ticket && t.Configuration == configuration {
			trials = append(trials, t)
		}
	}
	return trials
}
