package agent

import "cmp"

// CostSource says where a cost came from.
type CostSource string

// A sum of costs takes the weakest source among its parts.
const (
	CostUnknown   CostSource = "unknown"
	CostEstimated CostSource = "estimated"
	CostReported  CostSource = "reported"
)

// Usage is what agents consumed. A nil figure is unknown, never zero.
type Usage struct {
	// InputTokens includes CachedTokens.
	InputTokens  *int64 `json:"inputTokens"`
	CachedTokens *int64 `json:"cachedTokens"`
	// OutputTokens includes reasoning.
	OutputTokens *int64     `json:"outputTokens"`
	CostUSD      *float64   `json:"costUsd"`
	CostSource   CostSource `json:"costSource"`
	// AtLeast is the known part of figures that are unknown as a whole.
	AtLeast Amount `json:"atLeast,omitzero"`
}

// Amount is a known quantity of tokens and dollars.
type Amount struct {
	InputTokens  int64   `json:"inputTokens"`
	CachedTokens int64   `json:"cachedTokens"`
	OutputTokens int64   `json:"outputTokens"`
	CostUSD      float64 `json:"costUsd"`
	// CostEstimated says that some of CostUSD was worked out from a [Price].
	CostEstimated bool `json:"costEstimated,omitempty"`
}

// Tokens is input plus output, which is what a token limit counts.
func (a Amount) Tokens() int64 { return a.InputTokens + a.OutputTokens }

// UnknownUsage is the usage of an invocation that reported nothing.
func UnknownUsage() Usage { return Usage{CostSource: CostUnknown} }

// NoUsage is the usage of no invocation at all: the start of a sum.
func NoUsage() Usage { return TokenUsage(0, 0, 0).WithCost(0, CostReported) }

// TokenUsage returns known token counts with an unknown cost.
func TokenUsage(input, cached, output int64) Usage {
	return Usage{InputTokens: &input, CachedTokens: &cached, OutputTokens: &output, CostSource: CostUnknown}
}

// WithCost returns u with a known cost.
func (u Usage) WithCost(usd float64, source CostSource) Usage {
	u.CostUSD, u.CostSource = &usd, source
	return u
}

// Known returns each figure or, where it is unknown, its lower bound.
func (u Usage) Known() Amount {
	return Amount{
		InputTokens:   *cmp.Or(u.InputTokens, &u.AtLeast.InputTokens),
		CachedTokens:  *cmp.Or(u.CachedTokens, &u.AtLeast.CachedTokens),
		OutputTokens:  *cmp.Or(u.OutputTokens, &u.AtLeast.OutputTokens),
		CostUSD:       *cmp.Or(u.CostUSD, &u.AtLeast.CostUSD),
		CostEstimated: u.CostSource == CostEstimated || u.CostUSD == nil && u.AtLeast.CostEstimated,
	}
}

// Partial returns u as a lower bound, for an invocation that was cut short.
func (u Usage) Partial() Usage { return Usage{CostSource: CostUnknown, AtLeast: u.Known()} }

// priced returns u with an unknown cost estimated from price, which may be nil.
// Figures below zero would give a budget back, so they count as unknown.
func (u Usage) priced(price *Price) Usage {
	if a := u.Known(); min(a.InputTokens, a.CachedTokens, a.OutputTokens) < 0 || a.CostUSD < 0 {
		return UnknownUsage()
	}
	u.CostSource = cmp.Or(u.CostSource, CostUnknown)
	switch {
	case price == nil || u.CostUSD != nil:
	case u.InputTokens != nil && u.OutputTokens != nil:
		return u.WithCost(price.Cost(u.Known()), CostEstimated)
	case price.Cost(u.Known()) > u.AtLeast.CostUSD:
		u.AtLeast.CostUSD, u.AtLeast.CostEstimated = price.Cost(u.Known()), true
	}
	return u
}

// Add returns the sum. A figure is unknown if it is unknown on either side.
func (u Usage) Add(v Usage) Usage {
	sum := Usage{
		InputTokens:  addKnown(u.InputTokens, v.InputTokens),
		CachedTokens: addKnown(u.CachedTokens, v.CachedTokens),
		OutputTokens: addKnown(u.OutputTokens, v.OutputTokens),
		CostUSD:      addKnown(u.CostUSD, v.CostUSD),
		CostSource:   CostReported,
	}
	switch {
	case sum.CostUSD == nil:
		sum.CostSource = CostUnknown
	case u.CostSource == CostEstimated || v.CostSource == CostEstimated:
		sum.CostSource = CostEstimated
	}
	if sum.InputTokens == nil || sum.CachedTokens == nil || sum.OutputTokens == nil || sum.CostUSD == nil {
		a, b := u.Known(), v.Known()
		sum.AtLeast = Amount{
			InputTokens:   a.InputTokens + b.InputTokens,
			CachedTokens:  a.CachedTokens + b.CachedTokens,
			OutputTokens:  a.OutputTokens + b.OutputTokens,
			CostUSD:       a.CostUSD + b.CostUSD,
			CostEstimated: a.CostEstimated || b.CostEstimated,
		}
	}
	return sum
}

func addKnown[T int64 | float64](a, b *T) *T {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

// Price is a model's rate in dollars per million tokens.
type Price struct {
	Input  float64
	Cached float64
	Output float64
}

// Cost is what the tokens in a cost at this price.
func (p Price) Cost(a Amount) float64 {
	fresh := a.InputTokens - a.CachedTokens
	return (float64(fresh)*p.Input + float64(a.CachedTokens)*p.Cached + float64(a.OutputTokens)*p.Output) / 1e6
}
