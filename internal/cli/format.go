package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// plainLine describes an event in one line, or returns "" for one that is not
// worth a line.
func plainLine(event *millrun.Event) string {
	payload := asStep(event.Event)
	inner, prefix := cmp.Or(payload.Agent, &payload.Event), ""
	if payload.Step != "" {
		prefix = payload.Step + ": "
	}
	switch {
	case payload.Type == record.EventTaskFinished && payload.Attempt == 0:
		return payload.TaskID + " is blocked: " + payload.Message
	case payload.Type == agent.RunStarted:
		return "run " + event.Scope.ID + " started"
	case inner.Type == agent.Status && inner.Level == agent.Warning:
		return "notice: " + prefix + text.Line(inner.Message, 400)
	case activity(inner) != "":
		return "  " + prefix + activity(inner)
	case !strings.HasPrefix(string(payload.Type), "step_"):
		return ""
	case housekeeping(payload.Step) && (payload.Type == record.EventStepStarted || payload.Type == record.EventStepSucceeded):
		return ""
	case payload.Type == record.EventStepStarted && payload.Attempt > 1:
		return fmt.Sprintf("%s started (attempt %d)", payload.Step, payload.Attempt)
	case payload.Type == record.EventStepStarted:
		return payload.Step + " started"
	case payload.Attempt == 0:
		return "waiting for " + payload.Name
	}
	line := fmt.Sprintf("%s %s after %s", payload.Step, strings.TrimPrefix(string(payload.Type), "step_"), figure.Elapsed(payload.DurationMS))
	if payload.Message != "" {
		line += ": " + text.Line(payload.Message, 300)
	}
	return line
}

// asStep puts a goal's event in the terms of any other run, in which a task is a step.
func asStep(payload record.Payload) *record.Payload {
	switch payload.Type {
	case record.EventGoalStarted:
		payload.Type = agent.RunStarted
	case record.EventTaskAttemptStarted:
		payload.Type = record.EventStepStarted
	case record.EventTaskAttemptFinished:
		payload.Type = agent.EventType("step_" + strings.Replace(payload.Result, "success", "succeeded", 1))
	}
	return &payload
}

// housekeeping steps are shown only when something goes wrong.
func housekeeping(step string) bool { return step == "prepare" }

// activity says what a tool call or a command is doing, or returns "".
func activity(event *agent.Event) string {
	switch {
	case event.Type == agent.ToolCall:
		return text.Line(event.Name+" "+event.Message, 160)
	case event.Type == agent.Status && event.Name == "step":
		return event.Message
	case event.Type == agent.Status && event.Name == "command":
		return text.Line("$ "+event.Message, 160)
	}
	return ""
}

// clock shows a moment in local time, with its date unless that is today.
func clock(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format("15:04 MST")
	}
	return t.Format("2006-01-02 15:04 MST")
}

func spending(usage agent.Usage) string {
	return "tokens " + figure.Tokens(usage) + " · cost " + figure.Cost(usage)
}

func indent(block string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(block, "\n"), "\n", "\n  ")
}

// shellWord quotes s, if need be, for a command that a person may paste.
func shellWord(s string) string {
	if s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@+") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
