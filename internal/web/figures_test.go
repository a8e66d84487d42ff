package web

import (
	"slices"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/record"
)

func TestSpending(t *testing.T) {
	now := time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC)
	usd := func(n float64) agent.Usage { return agent.TokenUsage(1, 0, 1).WithCost(n, agent.CostReported) }
	s := newSpending(4, now)
	for _, run := range []record.Summary{
		{Kind: record.KindImplement, Status: record.Succeeded, Verified: true, Usage: usd(2), CreatedAt: now},
		{Kind: record.KindImplement, Status: record.Succeeded, Verified: true, Usage: usd(1), CreatedAt: now, Parent: "r1"},
		{Kind: record.KindImplement, Status: record.Failed, Usage: usd(3), CreatedAt: now},
		{Kind: record.KindRun, Status: record.Succeeded, Usage: usd(1), CreatedAt: now},
		{Kind: record.KindGoal, Status: record.Succeeded, Verified: true, Usage: agent.UnknownUsage(), CreatedAt: now.AddDate(0, 0, -1)},
		{Kind: record.KindGoal, Status: record.Succeeded, Usage: usd(1).WithCost(1, agent.CostEstimated), CreatedAt: now.AddDate(0, 0, -3)},
		{Kind: record.KindGoal, Status: record.Succeeded, Verified: true, Usage: usd(50), CreatedAt: now.AddDate(0, 0, -4)},
	} {
		s.add(&run)
	}
	var got []string
	costs, perChange := s.bars()
	for i := range costs {
		got = append(got, costs[i].Label+": "+costs[i].Text+", "+perChange[i].Text)
	}
	got = append(got, figure.Cost(s.Total.Usage)+", "+s.Total.perChangeText())
	want := []string{"7 Mar: $1.00 (estimated), none accepted", "8 Mar: $0.00, none accepted", "9 Mar: unknown, unknown", "10 Mar: $6.00, $5.00", "at least $7.00 (estimated), at least $3.00 (estimated)"}
	if !slices.Equal(got, want) {
		t.Errorf("spending = %q, want %q", got, want)
	}
}

func TestTimelineLeavesWaitsOut(t *testing.T) {
	start := time.Unix(0, 0)
	step := func(at time.Duration, ms int64) record.Step {
		return record.Step{Attempts: []record.Attempt{{StartedAt: start.Add(at), DurationMS: ms}}}
	}
	run := &millrun.Run{Steps: []record.Step{step(0, 4000), step(time.Second, 1000), step(9*time.Hour, 6000)}}
	var got []string
	for _, lane := range timelineOf(run, start) {
		got = append(got, lane.Spans[0].From+"+"+lane.Spans[0].Width)
	}
	if want := []string{"0.0%+40.0%", "10.0%+10.0%", "40.0%+60.0%"}; !slices.Equal(got, want) {
		t.Errorf("spans = %q, want %q", got, want)
	}
}
