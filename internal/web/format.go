package web

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func runAddress(id string) string { return "/runs/" + url.PathEscape(id) }

// standing says in a word or two where a run stands.
func standing(run *record.Summary) string {
	switch {
	case run.Status == record.Waiting && run.Waiting != nil && run.Waiting.For == record.NeedOperator:
		return "needs you"
	case run.Status == record.Waiting && run.Waiting != nil:
		return "needs " + string(run.Waiting.For)
	case run.Status == record.Succeeded && run.Kind != record.KindRun && !run.Verified:
		return "unverified"
	}
	return string(run.Status)
}

// tone is the class that colours a status, be it a run's, a step's or a check's.
func tone[S ~string](status S) string {
	switch status {
	case "succeeded", "passed", "approve", "added":
		return "good"
	case "failed", "timed_out", "unavailable", "deleted":
		return "bad"
	case "waiting", "blocked", "paused", "interrupted", "unverified", "revise":
		return "warn"
	case "running":
		return "busy"
	}
	return "idle"
}

func runTone(run *record.Summary) string {
	if run.Status == record.Waiting {
		return tone(run.Status)
	}
	return tone(standing(run))
}

func elapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%dm %02ds", int(d.Minutes()), int(d.Seconds())%60)
	}
	return fmt.Sprintf("%dh %02dm", int(d.Hours()), int(d.Minutes())%60)
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", int(d.Hours()))
	}
	return t.Local().Format("2 Jan 2006")
}

func dollars(usd float64) string {
	if usd > 0 && usd < 0.005 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", usd)
}

// cost never shows an unknown figure as zero, nor an estimate as a fact.
func cost(usage agent.Usage) string {
	switch {
	case usage.CostUSD != nil && usage.CostSource == agent.CostEstimated:
		return dollars(*usage.CostUSD) + " est."
	case usage.CostUSD != nil:
		return dollars(*usage.CostUSD)
	case usage.AtLeast.CostUSD >= 0.005:
		return "≥ " + dollars(usage.AtLeast.CostUSD)
	}
	return "unknown"
}

func tokens(usage agent.Usage) string {
	switch known := usage.Known().Tokens(); {
	case usage.InputTokens != nil && usage.OutputTokens != nil:
		return compact(known)
	case known > 0:
		return "≥ " + compact(known)
	}
	return "unknown"
}

func compact(n int64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return strconv.FormatInt(n, 10)
}

// name is a run's title, which a goal that was given only a plan may lack.
func name(run *record.Summary) string { return cmp.Or(run.Title, run.ID) }

func onlyIf(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}
