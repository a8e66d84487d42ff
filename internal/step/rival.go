package step

import (
	"context"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// DriveChild starts a child run or, if it exists, resumes it with a request. It
// returns the run as it stopped, and passes on its events.
type DriveChild func(ctx context.Context, child *flow.State, request *flow.Request, onEvent func(record.Event)) (*flow.State, error)

// rival has one of several agents develop the plan, in a run of its own.
func (w *work) rival(ctx context.Context) error {
	s := w.State
	index, _ := s.RivalOf(w.Step)
	child := s.NewRival(index)
	request := &flow.Request{Limits: s.Settings.Limits, Recover: s.Progress.Recover, Discard: s.Progress.Discard}
	if s.Settings.ChecksFrom == record.Configured {
		request.Checks = append([]string{}, s.Settings.Checks...)
	}
	if s.Settings.SetupFrom == record.Configured {
		request.Setup = append([]string{}, s.Settings.Setup...)
	}

	stopped, err := w.DriveChild(ctx, child, request, func(event record.Event) {
		switch payload := event.Event; {
		case payload.Type == record.EventStepStarted && payload.Step != flow.Prepare && payload.Step != flow.Baseline:
			w.Emit(agent.Event{Type: agent.Status, Name: "step", Message: payload.Step})
		case payload.Agent != nil && payload.Agent.Type == agent.ToolCall:
			w.Emit(agent.Event{Type: agent.ToolCall, Name: payload.Agent.Name, Message: payload.Agent.Message})
		}
	})
	if err != nil {
		return err
	}
	w.outcome.Rival = stopped
	return ctx.Err()
}
