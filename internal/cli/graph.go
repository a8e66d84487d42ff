package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// taskCounts follows a goal's graph for the live display. After a resume it
// knows only the tasks that it sees end.
type taskCounts struct {
	// waiting are the tasks that have not started, in the graph's order.
	waiting             []*record.Payload
	total, done, failed int
}

// absorb reports whether an event is about the graph alone, and the line that it leaves.
func (t *taskCounts) absorb(payload *record.Payload) (line string, counted bool) {
	started := func() {
		t.waiting = slices.DeleteFunc(t.waiting, func(task *record.Payload) bool { return task.TaskID == payload.TaskID })
	}
	switch payload.Type {
	case record.EventTaskCreated:
		t.waiting, t.total = append(t.waiting, payload), t.total+1
	case record.EventTaskStarted:
		started()
	case record.EventTaskFinished:
		switch started(); payload.Result {
		case "success":
			t.done++
		case "blocked":
			line = fmt.Sprintf("- %-10s %6s  blocked: %s", payload.TaskID, "", payload.Message)
		default:
			t.failed++
		}
	default:
		return "", false
	}
	return line, true
}

// upcoming describes the next tasks to start.
func (t *taskCounts) upcoming() (lines []string) {
	const most = 5
	for _, task := range t.waiting[:min(len(t.waiting), most)] {
		lines = append(lines, fmt.Sprintf("· %-10s %6s  %s%s", task.TaskID, "", text.Line(task.Message, 60), after(task.Dependencies)))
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
