package figure

import (
	"testing"

	"github.com/millrun/millrun/agent"
)

func TestUsage(t *testing.T) {
	reported := agent.TokenUsage(12_000, 900, 300).WithCost(1.5, agent.CostReported)
	for want, usage := range map[string]agent.Usage{
		"12.3k, 900, $1.50":                            reported,
		"2.0M, 0, $0.0123 (estimated)":                 agent.TokenUsage(2e6, 0, 0).WithCost(0.0123, agent.CostEstimated),
		"at least 12.3k, at least 900, at least $1.50": reported.Add(agent.UnknownUsage()),
		"unknown, unknown, unknown":                    agent.UnknownUsage(),
		"0, 0, $0.00":                                  agent.NoUsage(),
	} {
		if got := Tokens(usage) + ", " + CachedTokens(usage) + ", " + Cost(usage); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLowerBoundOfEstimatesSaysSo(t *testing.T) {
	reported := agent.NoUsage().WithCost(1, agent.CostReported)
	estimated := agent.NoUsage().WithCost(2, agent.CostEstimated)
	for want, usage := range map[string]agent.Usage{
		"at least $1.00":             reported.Partial(),
		"at least $2.00 (estimated)": estimated.Partial(),
		"at least $3.00 (estimated)": estimated.Add(agent.UnknownUsage()).Add(reported),
		"at least $4.00 (estimated)": reported.Partial().Add(reported).Add(estimated),
	} {
		if got := Cost(usage); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestElapsed(t *testing.T) {
	for ms, want := range map[int64]string{0: "0s", 42: "42ms", 1260: "1.3s", 61_400: "1m1s"} {
		if got := Elapsed(ms); got != want {
			t.Errorf("Elapsed(%d) = %q, want %q", ms, got, want)
		}
	}
}
