package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const (
	// logPage is how many events a page of the log covers.
	logPage = 400
	// eventText is the most that is shown of one event.
	eventText = 2000
)

// logLine is one event, or a stream of text that came in several.
type logLine struct {
	Sequence         int64
	At               time.Time
	Step, Tone, Text string
	kind             agent.EventType
}

// logExcerpt is the events that follow After.
type logExcerpt struct {
	After int64
	Lines []logLine
	More  bool
}

func (s *site) log(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	page := &logExcerpt{After: int64(number(r, "after"))}
	if !r.Form.Has("after") {
		end, err := s.endOfLog(r.Context(), run.ID)
		if err != nil {
			return err
		}
		page.After = max(end-logPage, 0)
	}
	for event, err := range s.rt.Events(r.Context(), run.ID, &millrun.EventsOptions{After: page.After}) {
		if err != nil {
			return err
		}
		if page.More = event.Sequence > page.After+logPage; page.More {
			break
		}
		page.add(&event)
	}
	return show(w, r, logView(run, page))
}

// endOfLog finds the last sequence number by halving, without reading the log:
// sequences have no gaps.
func (s *site) endOfLog(ctx context.Context, id string) (end int64, err error) {
	for leap := int64(1 << 30); leap > 0 && err == nil; leap /= 2 {
		for event, failure := range s.rt.Events(ctx, id, &millrun.EventsOptions{After: end + leap - 1}) {
			end, err = event.Sequence, failure
			break
		}
	}
	return end, err
}

func (page *logExcerpt) add(event *millrun.Event) {
	step, inner := unwrap(event)
	line := logLine{Sequence: event.Sequence, At: time.UnixMilli(event.Timestamp), Step: step, kind: inner.Type}
	if event.Event.Agent != nil && (inner.Type == agent.RunStarted || inner.Type == agent.RunFinished) {
		return // The step's own events say as much.
	}
	switch inner.Type {
	case agent.UsageEvent, record.EventSpan:
		return
	case agent.TextDelta, agent.ThinkingDelta, record.EventCheckOutput:
		line.Text, line.Tone = inner.Text, onlyIf(inner.Type == agent.ThinkingDelta, "idle")
	case agent.ToolCall:
		line.Text, line.Tone = inner.Name+" "+inner.Message, "busy"
	case agent.ToolResult:
		line.Text, line.Tone = inner.Output, cmp.Or(onlyIf(inner.IsError, "bad"), "idle")
	case agent.Status:
		line.Text, line.Tone = inner.Message, cmp.Or(onlyIf(inner.Level == agent.Warning, "warn"), "idle")
	default:
		detail := cmp.Or(inner.Message, inner.Path, inner.Result)
		line.Text = strings.ReplaceAll(string(inner.Type), "_", " ") + onlyIf(detail != "", ": "+detail)
		line.Tone = cmp.Or(onlyIf(inner.Type == agent.ErrorEvent, "bad"), tone(strings.TrimPrefix(string(inner.Type), "step_")))
	}
	line.Text = text.Inert(text.Cut(line.Text, eventText))
	if n := len(page.Lines); n > 0 && inner.Text != "" && page.Lines[n-1].kind == line.kind && page.Lines[n-1].Step == step {
		page.Lines[n-1].Text += line.Text
	} else if line.Text != "" {
		page.Lines = append(page.Lines, line)
	}
}

func (page *logExcerpt) links(run *millrun.Run) []link {
	latest := runAddress(run.ID) + "/log"
	after := func(sequence int64) string { return fmt.Sprint(latest, "?after=", max(sequence, 0)) }
	return []link{
		{"First", onlyIf(page.After > 0, after(0))},
		{"Earlier", onlyIf(page.After > 0, after(page.After-logPage))},
		{"Later", onlyIf(page.More, after(page.After+logPage))},
		{"Latest", onlyIf(page.More, latest)},
	}
}
