package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

type seconds int

// longestWatch stays under the minute after which clients commonly give a call up.
const longestWatch seconds = 50

type watchInput struct {
	runInput
	Seconds seconds `json:"seconds,omitempty" jsonschema:"How long to wait at most; 50 by default."`
}

func (s *server) watch(ctx context.Context, request *mcp.CallToolRequest, in watchInput) (*standing, error) {
	run, err := s.visible(ctx, in.Run)
	if err != nil || !run.Status.UnderWay() {
		return s.standingOf(run, err)
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(in.Seconds, longestWatch))*time.Second)
	defer cancel()

	began, reporter := time.Now().UnixMilli(), &progress{request: request}
	reporter.send(ctx, string(run.Status))
	var activity []string
	for event, err := range s.rt.Events(limited, in.Run, &millrun.EventsOptions{Follow: true, OmitText: true}) {
		if err != nil && limited.Err() == nil {
			return nil, err
		}
		line := describe(event.Event)
		if line == "" {
			continue
		}
		const kept = 5
		activity = append(activity[max(0, len(activity)-kept+1):], line)
		// An agent may call tools far faster than a person can read.
		if event.Timestamp >= began && (event.Event.Type == record.EventStepStarted || time.Since(reporter.last) > time.Second) {
			reporter.send(ctx, line)
		}
	}
	if run, err = s.rt.Get(ctx, in.Run); err != nil {
		return nil, err
	}
	out, err := s.standingOf(run, nil)
	if run.Status.UnderWay() {
		out.Activity = activity
	}
	return out, err
}

// progress notifies a client that has asked for it.
type progress struct {
	request *mcp.CallToolRequest
	sent    float64
	last    time.Time
}

func (p *progress) send(ctx context.Context, message string) {
	token := p.request.Params.GetProgressToken()
	if token == nil {
		return
	}
	p.sent, p.last = p.sent+1, time.Now()
	// A client that has gone ends the call anyway.
	_ = p.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: p.sent, Message: message})
}

// describe says in a line what happened, or nothing if that is too slight.
func describe(event record.Payload) string {
	did := event.Event
	if event.Agent != nil {
		did = *event.Agent
	}
	var what string
	switch did.Type {
	case record.EventStepStarted:
		what = fmt.Sprintf("started, attempt %d", event.Attempt)
	case record.EventStepSucceeded, record.EventStepFailed, record.EventStepBlocked, record.EventStepPaused, record.EventStepInterrupted, agent.ErrorEvent:
		what = fmt.Sprintf("%s %s", did.Type, did.Message)
	case agent.ToolCall:
		what = did.Name + " " + did.Message
	default:
		return ""
	}
	return text.Line(cmp.Or(event.TaskID, event.Step, "run")+": "+what, longestLine)
}
