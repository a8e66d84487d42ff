package eval

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// ledgerOf has a configuration for each string, and a ticket for each of its
// letters: accepted, false done, or a dash for a trial that is not yet run.
func ledgerOf(outcomes ...string) *ledger {
	l := &ledger{Repeats: 1, Cap: Spend{CostUSD: 100}, Share: Spend{CostUSD: 1}}
	for i := range outcomes[0] {
		l.Tickets = append(l.Tickets, fmt.Sprint("ticket", i))
	}
	for c, letters := range outcomes {
		l.Configurations = append(l.Configurations, Contender{Name: string(rune('A' + c))})
		for i, letter := range letters {
			trial := Trial{Slot: Slot{l.Tickets[i], l.Configurations[c].Name, 1}, Outcome: Accepted, Verdict: &Verdict{}, Usage: agent.NoUsage().WithCost(1, agent.CostReported)}
			if letter == 'f' {
				trial.Outcome, trial.Verdict.Accept = FalseDone, []record.CheckResult{{Status: record.CheckFailed, Excerpt: "<script>alert(1)</script>"}}
			}
			if letter != '-' {
				l.Trials = append(l.Trials, trial)
			}
		}
	}
	return l
}

func TestWinner(t *testing.T) {
	for _, tt := range []struct {
		name, want string
		outcomes   []string
	}{
		{"a sweep of five may be luck", "", []string{"aaaaa", "fffff"}},
		{"a sweep of six is not", "B", []string{"ffffff", "aaaaaa"}},
		{"unless it is one of three comparisons", "", []string{"ffffff", "aaaaaa", "aaafff"}},
		{"nor before the end", "", []string{"aaaaaaaa", "fffffff-"}},
	} {
		if got := ledgerOf(tt.outcomes...).report("").Comparisons[0].Better; got != tt.want {
			t.Errorf("%s: better = %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestCostPerAccepted(t *testing.T) {
	l := ledgerOf("aafa", "fff-", "aaa-")
	l.Trials[len(l.Trials)-1].Usage = agent.UnknownUsage()
	r := l.report("")
	for i, want := range []string{"$1.50 (no interval)", "undefined: none accepted", "unknown, at least $0.67"} {
		if got := r.Results[i].costWords(); got != want {
			t.Errorf("cost of %s = %q, want %q", r.Results[i].Name, got, want)
		}
	}
	if r.Pairs != 3 || r.Usage.CostUSD != nil || r.Usage.Known().CostUSD != 9 {
		t.Errorf("%s; want 3 pairs and at least $9", r.Headline())
	}
}

func TestPageKeepsTextAsText(t *testing.T) {
	for _, l := range []*ledger{ledgerOf("afafaf", "ffffff"), ledgerOf("f", "-")} {
		var html strings.Builder
		if err := l.report("").WritePage(t.Context(), &html); err != nil {
			t.Fatal(err)
		}
		if page := html.String(); strings.Contains(page, "<script") || strings.Contains(page, "NaN") || !strings.Contains(page, "&lt;script&gt;") {
			t.Errorf("the page has a script or a NaN, or lacks the check's output:\n%s", page)
		}
	}
}
