package web

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/chart"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/record"
)

// tally sums runs up.
type tally struct {
	Runs, Accepted int
	// OnChanges is the part of Usage spent on tickets and goals, accepted or not.
	Usage, OnChanges agent.Usage
}

func newTally() tally { return tally{Usage: agent.NoUsage(), OnChanges: agent.NoUsage()} }

func (t *tally) add(run *record.Summary) {
	t.Runs++
	t.Usage = t.Usage.Add(run.Usage)
	if run.Kind != record.KindRun {
		t.OnChanges = t.OnChanges.Add(run.Usage)
		if run.Status == record.Succeeded && run.Verified {
			t.Accepted++
		}
	}
}

// perChange shares the cost of all tries among those that were accepted, of which there must be one.
func (t *tally) perChange() agent.Usage {
	each := t.OnChanges.Known().CostUSD / float64(t.Accepted)
	if t.OnChanges.CostUSD == nil {
		return agent.Usage{AtLeast: agent.Amount{CostUSD: each, CostEstimated: t.OnChanges.AtLeast.CostEstimated}}
	}
	return agent.Usage{CostUSD: &each, CostSource: t.OnChanges.CostSource}
}

func (t *tally) perChangeText() string {
	if t.Accepted == 0 {
		return "none accepted"
	}
	return figure.Cost(t.perChange())
}

type period struct {
	tally
	From time.Time
}

// spending puts each run in the day or week in which it started.
type spending struct {
	Days    int
	Unit    string
	Total   tally
	Periods []period
}

func newSpending(days int, now time.Time) *spending {
	s, length := &spending{Days: days, Unit: "day", Total: newTally()}, 1
	if days > 31 {
		s.Unit, length = "week", 7
	}
	for back := (days + length - 1) / length * length; back > 0; back -= length {
		s.Periods = append(s.Periods, period{newTally(), time.Date(now.Year(), now.Month(), now.Day()+1-back, 0, 0, 0, 0, now.Location())})
	}
	return s
}

// add reports whether the run is recent enough to count.
func (s *spending) add(run *record.Summary) bool {
	for i := len(s.Periods) - 1; i >= 0; i-- {
		if !run.CreatedAt.Before(s.Periods[i].From) {
			if run.Parent == "" { // A child's usage is in its parent's.
				s.Periods[i].add(run)
				s.Total.add(run)
			}
			return true
		}
	}
	return false
}

func (s *site) spend(w http.ResponseWriter, r *http.Request) error {
	spent := newSpending(min(cmp.Or(number(r, "days"), 30), 364), time.Now())
	opts := &millrun.ListOptions{Limit: 500}
	for more := true; more; {
		page, err := s.rt.List(r.Context(), opts)
		if err != nil {
			return err
		}
		opts.Before, more = page.Next, page.Next != ""
		for _, run := range page.Runs {
			more = spent.add(&run) && more
		}
	}
	return show(w, r, spendView(spent))
}

func (p *period) label() string { return p.From.Format("2 Jan") }

func costBar(label string, usage agent.Usage) chart.Bar {
	return chart.Bar{Label: label, Value: usage.Known().CostUSD, Partial: usage.CostUSD == nil, Text: figure.Cost(usage)}
}

func (s *spending) bars() (costs, perChange []chart.Bar) {
	for _, p := range s.Periods {
		each := chart.Bar{Label: p.label(), Text: p.perChangeText()}
		if p.Accepted > 0 {
			each = costBar(p.label(), p.perChange())
		}
		costs, perChange = append(costs, costBar(p.label(), p.Usage)), append(perChange, each)
	}
	return costs, perChange
}

// dollarAxis keeps apart ticks that are less than a cent from each other.
func dollarAxis(usd float64) string {
	exact := strconv.FormatFloat(math.Round(usd*1e6)/1e6, 'f', -1, 64)
	if _, fraction, _ := strings.Cut(exact, "."); len(fraction) == 1 {
		exact += "0"
	}
	return "$" + exact
}
