package flow

import (
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func (implement) Narrate(_ *State, event record.Payload) []record.Payload {
	return []record.Payload{event}
}

// Narrate leaves out the one step, so that the log is the agent's.
func (single) Narrate(_ *State, event record.Payload) []record.Payload {
	if event.Attempt > 0 {
		return nil
	}
	return []record.Payload{event}
}

func (goal) Narrate(s *State, event record.Payload) []record.Payload {
	as := func(kind agent.EventType) record.Payload {
		told := event
		told.Type = kind
		return told
	}
	task := s.Task(event.Step)
	switch {
	case event.Type == agent.RunStarted && len(s.Steps) == 0:
		return append([]record.Payload{as(record.EventGoalStarted)}, tasksCreated(s)...)
	case event.Type == agent.RunStarted:
		event.Tasks = tasksStanding(s)
		return []record.Payload{as(record.EventGoalStarted)}
	case event.Type == agent.RunFinished:
		return append(tasksBlocked(s), as(record.EventGoalFinished))
	case event.Type == agent.ErrorEvent && event.Code != agent.Cancelled:
		return []record.Payload{as(record.EventSchedulerError)}
	case event.Type == record.EventStepSucceeded && event.Step == Planner:
		return append([]record.Payload{event}, tasksCreated(s)...)
	case task == nil || event.Attempt == 0:
		return []record.Payload{event}
	}

	event.TaskID = task.ID
	if event.Type == record.EventStepStarted {
		if event.Message = task.Title; event.Attempt > 1 {
			return []record.Payload{as(record.EventTaskAttemptStarted)}
		}
		return []record.Payload{as(record.EventTaskStarted), as(record.EventTaskAttemptStarted)}
	}
	if event.Result = strings.TrimPrefix(string(event.Type), "step_"); event.Type == record.EventStepSucceeded {
		event.Result = "success"
	} else if !s.Progress.Tasks[event.Step].Failed {
		return []record.Payload{as(record.EventTaskAttemptFinished)}
	}
	return []record.Payload{as(record.EventTaskAttemptFinished), as(record.EventTaskFinished)}
}

func tasksCreated(s *State) (events []record.Payload) {
	if s.Settings.Graph != nil {
		for _, task := range s.Settings.Graph.Tasks {
			events = append(events, record.Payload{
				Type: record.EventTaskCreated, Message: task.Title, TaskID: task.ID, Dependencies: task.Dependencies,
			})
		}
	}
	return events
}

func tasksStanding(s *State) (tasks []record.TaskStanding) {
	if s.Progress.Planned {
		status := standing(s)
		for _, task := range s.Settings.Graph.Tasks {
			tasks = append(tasks, record.TaskStanding{
				ID: task.ID, Title: task.Title, Dependencies: task.Dependencies, Done: status[StepOf(task.ID)] == record.StepSucceeded,
			})
		}
	}
	return tasks
}

// tasksBlocked ends the tasks that a failed dependency keeps from starting.
func tasksBlocked(s *State) (events []record.Payload) {
	if s.Settings.Graph == nil || len(s.Progress.Tasks) == 0 {
		return nil
	}
	stuck := map[string]bool{}
	for _, task := range s.Settings.Graph.Tasks {
		for _, id := range task.Dependencies {
			if !stuck[task.ID] && (stuck[id] || s.Progress.Tasks[StepOf(id)].Failed) {
				stuck[task.ID] = true
				events = append(events, record.Payload{
					Type: record.EventTaskFinished, Result: "blocked", Message: "it depends on " + id, TaskID: task.ID,
				})
			}
		}
	}
	return events
}
