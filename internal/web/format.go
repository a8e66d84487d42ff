package web

import (
	"cmp"
	"fmt"
	"net/url"
	"time"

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

// tone is the class that colours a status, be it a run's, a step's, a check's or a worker's.
func tone[S ~string](status S) string {
	switch status {
	case "succeeded", "passed", "approve", "added", "working":
		return "good"
	case "failed", "timed_out", "unavailable", "deleted", "lost":
		return "bad"
	case "waiting", "blocked", "paused", "interrupted", "unverified", "revise", "draining":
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

// name is a run's title, which a goal that was given only a plan may lack.
func name(run *record.Summary) string { return cmp.Or(run.Title, run.ID) }

func onlyIf(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}
