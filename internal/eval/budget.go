package eval

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/record"
)

const capHint = "cap what every agent can measure: --max-cost USD, or --max-tokens N if a cost is unknown, or --max-time if an agent reports neither"

// Spend is an amount in each measure that can be capped. In a cap or a share, a
// measure that is zero is not limited.
type Spend struct {
	CostUSD float64 `json:"costUsd,omitempty"`
	Tokens  int64   `json:"tokens,omitempty"`
	TimeMS  int64   `json:"timeMs,omitempty"`
}

func (s Spend) valid() bool {
	return s.CostUSD >= 0 && !math.IsInf(s.CostUSD, 0) && s.Tokens >= 0 && s.TimeMS >= 0
}

// plus returns s and n times other.
func (s Spend) plus(n int, other Spend) Spend {
	return Spend{s.CostUSD + float64(n)*other.CostUSD, s.Tokens + int64(n)*other.Tokens, s.TimeMS + int64(n)*other.TimeMS}
}

func (s Spend) within(limit Spend) bool {
	const rounding = 1 + 1e-9
	return (limit.CostUSD == 0 || s.CostUSD <= limit.CostUSD*rounding) &&
		(limit.Tokens == 0 || s.Tokens <= limit.Tokens) && (limit.TimeMS == 0 || s.TimeMS <= limit.TimeMS)
}

// measures says which of cost, tokens and time are set.
func (s Spend) measures() [3]bool { return [3]bool{s.CostUSD > 0, s.Tokens > 0, s.TimeMS > 0} }

// String words the measures that are set.
func (s Spend) String() string {
	var set []string
	for i, words := range []string{dollars(s.CostUSD), fmt.Sprint(s.Tokens, " tokens"), figure.Elapsed(s.TimeMS)} {
		if s.measures()[i] {
			set = append(set, words)
		}
	}
	return strings.Join(set, " and ")
}

// trialShare is what each trial may spend. It is the same for all, and what one
// leaves is not passed on, so that neither order nor thrift helps another.
func (s *Suite) trialShare() (Spend, error) {
	n := int64(s.trials())
	share := Spend{
		CostUSD: cmp.Or(s.share.CostUSD, s.Cap.CostUSD/float64(n)),
		Tokens:  cmp.Or(s.share.Tokens, s.Cap.Tokens/n),
		TimeMS:  cmp.Or(s.share.TimeMS, s.Cap.TimeMS/n),
	}
	if !s.Cap.covers(share) || !share.within(s.Cap) || !(Spend{}).plus(len(s.configurations), share).within(s.Cap) {
		return share, agent.Errorf(record.InvalidInput, "the cap of %s is too small to run one ticket under every configuration", s.Cap)
	}
	return share, nil
}

// covers reports whether a share is limited in every measure that the cap s is.
func (s Spend) covers(share Spend) bool {
	for i, capped := range s.measures() {
		if capped && !share.measures()[i] {
			return false
		}
	}
	return true
}

// limits returns a configuration's own limits, held to a trial's share.
func (c *configuration) limits(share Spend) millrun.Limits {
	own := c.Limits.Record()
	return millrun.Limits{
		Attempts: own.Attempts, Turns: own.Turns, Idle: record.Duration(own.IdleMS), CheckTimeout: record.Duration(own.CheckTimeoutMS),
		CostUSD: tighter(own.CostUSD, share.CostUSD), Tokens: tighter(own.Tokens, share.Tokens), Timeout: record.Duration(tighter(own.TimeoutMS, share.TimeMS)),
	}
}

func tighter[N int64 | float64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }
