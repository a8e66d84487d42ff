package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// taskCounts follows a goal's graph for the live display.
type taskCounts struct {
	// waiting are the tasks that have not started, in the graph's order.
	waiting             []record.TaskStanding
	total, done, failed int
}

// absorb reports whether an event is about the graph alone, and the line that it leaves.
func (t *taskCounts) absorb(payload *record.Payload) (line string, counted bool) {
	for _, task := range payload.Tasks {
		t.add(task)
	}
	if payload.Type == record.EventStepStarted || payload.Type == record.EventTaskFinished {
		t.waiting = slices.DeleteFunc(t.waiting, func(task record.TaskStanding) bool { return task.ID == payload.TaskID })
	}
	switch {
	case payload.Type == record.EventTaskCreated:
		t.add(record.TaskStanding{ID: payload.TaskID, Title: payload.Message, Dependencies: payload.Dependencies})
	case payload.Type != record.EventTaskFinished:
		return "", payload.Type == record.EventTaskStarted
	case payload.Result == "success":
		t.done++
	case payload.Result == "blocked":
		line = fmt.Sprintf("- %-10s %6s  blocked: %s", payload.TaskID, "", payload.Message)
	default:
		t.failed++
	}
	return line, true
}

func (t *taskCounts) add(task record.TaskStanding) {
	if t.total++; task.Done {
		t.done++
	} else {
		t.waiting = append(t.waiting, task)
	}
}

// upcoming describes the next tasks to start.
func (t *taskCounts) upcoming() (lines []string) {
	const most = 5
	for _, task := range t.waiting[:min(len(t.waiting), most)] {
		lines = append(lines, fmt.Sprintf("· %-10s %6s  %s%s", task.ID, "", text.Line(task.Title, 60), after(task.Dependencies)))
	}
	return lines
}

func (t *taskCounts) tally() (tally string) {
	if t.total > 0 {
		tally = fmt.Sprintf(" · %d of %d tasks done", t.done, t.total)
	}
	if t.failed > 0 {
		tally += fmt.Sprintf(" · %d failed", t.failed)
	}
	return tally
}

func after(dependencies []string) string {
	if len(dependencies) == 0 {
		return ""
	}
	return " (after " + text.Cut(strings.Join(dependencies, ", "), 80) + ")"
}

// graph shows a goal's tasks: in full while they await approval, since that
// covers the commands in them too.
func (r *report) graph(run *millrun.Run) {
	if run.Settings.Graph == nil {
		return
	}
	for _, task := range run.Settings.Graph.Tasks {
		lines := []string{task.ID + ": " + text.Line(task.Title, 100) + after(task.Dependencies)}
		if run.Waiting != nil && run.Waiting.Step == "plan" {
			lines = append(lines, indent(task.Objective))
			for _, detail := range [][2]string{
				{"agent", task.AgentID}, {"may change", strings.Join(task.AllowedFiles, ", ")}, {"must pass", strings.Join(task.ValidationCommands, "; ")},
			} {
				if detail[1] != "" {
					lines = append(lines, "  "+detail[0]+": "+detail[1])
				}
			}
		}
		r.field("task", strings.Join(lines, "\n"))
	}
}
