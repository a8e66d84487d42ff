// Package figure words time, tokens and cost for people. It never shows an unknown
// figure as zero, nor an estimate as a fact.
package figure

import (
	"fmt"
	"time"

	"github.com/millrun/millrun/agent"
)

// Elapsed rounds a number of milliseconds, in a form that a flag would accept.
func Elapsed(ms int64) string {
	switch d := time.Duration(ms) * time.Millisecond; {
	case d < time.Second:
		return d.String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

// Tokens is the sum of input and output.
func Tokens(usage agent.Usage) string {
	known := usage.Known().Tokens()
	if usage.InputTokens == nil || usage.OutputTokens == nil {
		return lowerBound(known, compact(known))
	}
	return compact(known)
}

// CachedTokens is the part of the input that was read from a cache.
func CachedTokens(usage agent.Usage) string {
	known := usage.Known().CachedTokens
	if usage.CachedTokens == nil {
		return lowerBound(known, compact(known))
	}
	return compact(known)
}

// Cost is in dollars.
func Cost(usage agent.Usage) string {
	usd := usage.Known().CostUSD
	dollars := fmt.Sprintf("$%.2f", usd)
	if usd > 0 && usd < 0.1 {
		dollars = fmt.Sprintf("$%.4f", usd)
	}
	if usage.Known().CostEstimated {
		dollars += " (estimated)"
	}
	if usage.CostUSD == nil {
		return lowerBound(usd, dollars)
	}
	return dollars
}

func lowerBound[N int64 | float64](known N, worded string) string {
	if known == 0 {
		return "unknown"
	}
	return "at least " + worded
}

func compact(n int64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}
