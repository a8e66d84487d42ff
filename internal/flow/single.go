package flow

import (
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// single is one agent turn, in place.
type single struct{}

func (single) Next(s *State) Decision {
	if s.Progress.Answered && s.Progress.Heard == len(s.Notes) {
		return Decision{}
	}
	if decision, ok := stopped(s); ok {
		return decision
	}
	if s.Progress.Unrecovered != "" {
		return awaitRecovery(s)
	}
	return ready(Agent)
}

func (single) Apply(s *State, step string, outcome *Outcome) Verdict {
	s.SessionID = s.Progress.Seats[step].Session.ID
	if outcome.Err != nil {
		return troubled(s, step, outcome.Err)
	}
	turnTaken(s, step)
	s.Output, s.Progress.Answered = outcome.Answer, true
	return succeeded("")
}

func (single) Orphaned(s *State, step string) {
	if s.Settings.Permission != agent.ReadOnly {
		s.Progress.Unrecovered = step
	}
}

func (single) Resume(s *State, request *Request) error {
	if len(request.Approve) > 0 || request.Reject != "" || request.Answer != "" || request.Discard ||
		len(request.Invalidate)+len(request.Accept) > 0 || request.Checks != nil || request.Setup != nil {
		return agent.Errorf(record.InvalidInput, "run %s is one agent turn in place: it has no gates, checks or snapshots", s.ID).
			WithHint("it can be resumed as it is, with --recover, with --revise or with new limits")
	}
	if err := request.reopen(s, Agent); err != nil {
		return err
	}
	// The timeout is for one turn, so a turn that is asked for again has it all.
	s.ActiveMS = 0
	return nil
}
