package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/record"
)

// lane is one step on the timeline.
type lane struct {
	record.Step
	Spans []*span
}

// took adds attempts up. Nobody timed one whose process has died.
func took(spans ...*span) string {
	var sum time.Duration
	for _, s := range spans {
		if s.Status == record.StepInterrupted && s.Took == 0 {
			return "unknown"
		}
		sum += s.Took
	}
	return figure.Elapsed(sum.Milliseconds())
}

// span is one attempt. From and Width are percentages of the time spent working.
type span struct {
	record.Attempt
	Took        time.Duration
	From, Width string
}

// timelineOf leaves out the stretches in which nothing ran, so that a night's
// wait for an approval does not squeeze the work into a sliver.
func timelineOf(run *millrun.Run, now time.Time) []lane {
	var lanes []lane
	var spans []*span
	for _, step := range run.Steps {
		l := lane{Step: step}
		l.Status = statusIn(run, step.Status)
		for _, attempt := range step.Attempts {
			s := &span{Attempt: attempt, Took: record.Duration(attempt.DurationMS)}
			if s.Status = statusIn(run, attempt.Status); s.Status == record.StepRunning {
				s.Took = max(now.Sub(s.StartedAt), 0)
			}
			l.Spans = append(l.Spans, s)
		}
		lanes, spans = append(lanes, l), append(spans, l.Spans...)
	}

	slices.SortStableFunc(spans, func(a, b *span) int { return a.StartedAt.Compare(b.StartedAt) })
	var busyUntil time.Time
	var worked time.Duration
	starts := make([]time.Duration, len(spans))
	for i, s := range spans {
		if s.StartedAt.After(busyUntil) {
			busyUntil = s.StartedAt
		}
		starts[i] = worked - busyUntil.Sub(s.StartedAt)
		if more := s.StartedAt.Add(s.Took).Sub(busyUntil); more > 0 {
			worked, busyUntil = worked+more, busyUntil.Add(more)
		}
	}
	const thinnest = 1.0
	share := func(d time.Duration) float64 { return 100 * float64(d) / float64(max(worked, 1)) }
	for i, s := range spans {
		s.From = fmt.Sprintf("%.1f%%", min(share(starts[i]), 100-thinnest))
		s.Width = fmt.Sprintf("%.1f%%", max(share(s.Took), thinnest))
	}
	return lanes
}
