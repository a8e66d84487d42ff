package flow

import (
	"encoding/json"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Seat is a role's place in a conversation with an agent.
type Seat struct {
	// Fallback is how many of the role's agents have run out of quota.
	Fallback int `json:"fallback,omitempty"`
	// ResetAt is when the first of them has its quota back, if that is known.
	ResetAt time.Time     `json:"resetAt,omitzero"`
	Session agent.Session `json:"session,omitzero"`
	// Briefed says that the conversation has answered once, so that a further
	// turn needs only what is new.
	Briefed bool `json:"briefed,omitempty"`
	// Heard is how many of the person's notes the conversation has answered.
	Heard int `json:"heard,omitempty"`
	// Reply was paid for, but its step has not been recorded yet.
	Reply *Reply `json:"reply,omitempty"`
}

// Reply is an agent's valid answer, kept so that a crash does not buy it twice.
type Reply struct {
	JSON json.RawMessage `json:"json"`
	// Tree is the candidate that the agent was shown.
	Tree string `json:"tree"`
}

// SetSeat replaces a role's seat.
func (s *State) SetSeat(role string, seat Seat) {
	if s.Progress.Seats == nil {
		s.Progress.Seats = map[string]Seat{}
	}
	s.Progress.Seats[role] = seat
}

// roleAt returns who is to perform a step. A goal's developer does its tasks and its merge.
func (s *State) roleAt(step string) record.Role {
	role, named := s.Settings.Roles[step]
	if !named && s.Kind == record.KindGoal {
		role = s.Settings.Roles[Developer]
	}
	if task := s.Task(step); task != nil && task.AgentID != "" && task.AgentID != role.Agent {
		return record.Role{Agent: task.AgentID, Fallback: role.Fallback}
	}
	return role
}

// Cast returns who performs a role's next turn.
func (s *State) Cast(role string) record.Role {
	cast := s.roleAt(role)
	if n := s.Progress.Seats[role].Fallback; n > 0 {
		// Model names and efforts belong to the first agent.
		return record.Role{Agent: cast.Fallback[n-1]}
	}
	lastAttempt := s.Progress.Rounds > 0 && s.Progress.Rounds == s.Settings.Limits.Attempts-1
	if role == Developer && cast.StrongerModel != "" && (s.Progress.Escalated || lastAttempt) {
		cast.Model = cast.StrongerModel
	}
	return cast
}
