package flow

import (
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// stopped returns what keeps any flow from going on, if something does.
func stopped(s *State) (Decision, bool) {
	switch p := &s.Progress; {
	case p.Failure != nil:
		return Decision{Error: p.Failure}, true
	case p.Question != nil:
		return Decision{Wait: p.Question}, true
	case p.Hold != nil && p.Unrecovered != "":
		// Lifting the hold alone would only lead to this wait.
		return awaitRecovery(s), true
	case p.Hold != nil:
		return Decision{Wait: p.Hold, Error: p.HoldCause}, true
	}
	return Decision{}, false
}

func awaitRecovery(s *State) Decision {
	step := s.Progress.Unrecovered
	return Decision{Wait: s.wait(record.NeedRecovery, step, step+" was interrupted and may have left partial edits")}
}

// troubled decides what a step's failure means for the run. None of these
// spends one of the developer's attempts.
func troubled(s *State, step string, err *agent.Error) Verdict {
	hold := func(need record.Need, status record.StepStatus) Verdict {
		s.Progress.Hold, s.Progress.HoldCause = s.wait(need, step, err.Message), err
		s.Progress.Hold.Until = err.ResetAt
		return Verdict{status, err.Message}
	}
	seat, fallback := s.Progress.Seats[step], s.roleAt(step).Fallback
	switch err.Code {
	case agent.Cancelled:
		return Verdict{record.StepInterrupted, err.Message}
	case agent.AuthMissing, agent.Unavailable:
		if seat.Fallback == 0 {
			break
		}
		// A fallback that cannot be used leaves the run where it was: out of quota.
		s.Notice("the fallback %s cannot be used: %s", s.Cast(step).Agent, err.Message)
		err = agent.Errorf(agent.QuotaExhausted, "%s is out of quota, and no fallback can take over", s.roleAt(step).Agent)
		fallthrough
	case agent.QuotaExhausted:
		reset := err.ResetAt
		if reset.IsZero() || !seat.ResetAt.IsZero() && seat.ResetAt.Before(reset) {
			reset = seat.ResetAt
		}
		if seat.Fallback >= len(fallback) {
			err = &agent.Error{Code: err.Code, Message: err.Message, ResetAt: reset, Hint: "wait for it, or resume with another --agent"}
			return hold(record.NeedQuota, record.StepPaused)
		}
		s.Notice("%s is out of quota: %s takes over as %s", s.Cast(step).Agent, fallback[seat.Fallback], step)
		s.SetSeat(step, Seat{Fallback: seat.Fallback + 1, ResetAt: reset})
		return Verdict{record.StepFailed, err.Message}
	case agent.LimitReached:
		// The agent knew only the part of the budget that was left to it.
		limits := s.Settings.Limits
		err = agent.Errorf(err.Code, "the run has reached its budget (%s)", record.Limits{Turns: limits.Turns, Tokens: limits.Tokens, CostUSD: limits.CostUSD})
		return hold(record.NeedBudget, record.StepPaused)
	case agent.Timeout:
		// An in-place run has a timeout; a workflow has a budget of time.
		if s.Kind != record.KindRun {
			return hold(record.NeedBudget, record.StepPaused)
		}
	case record.SetupFailed:
		return hold(record.NeedEnvironment, record.StepBlocked)
	}
	s.Progress.Failure = err
	return Verdict{record.StepFailed, err.Message}
}

// turnTaken records that a role's reply has been used.
func turnTaken(s *State, role string) {
	dropReply(s, role)
	// One who only reads cannot act on what a person has asked for.
	if role != Architect && role != Reviewer && role != Planner {
		s.Progress.Heard = max(s.Progress.Heard, s.Progress.Seats[role].Heard)
	}
}

func dropReply(s *State, role string) {
	if seat := s.Progress.Seats[role]; seat.Reply != nil {
		seat.Reply = nil
		s.SetSeat(role, seat)
	}
}
