package flow

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// State is all that is stored about a run: its public record and the flow's
// own notes. What its pointers lead to is replaced, never changed, so a
// [State.View] is safe to read while the run moves on.
type State struct {
	record.Run

	Version  int      `json:"flowVersion"`
	Progress Progress `json:"progress"`
	// PartID is set in one of [State.Parts], if there are several.
	PartID string `json:"-"`
	// Epoch numbers the process that holds the run now.
	Epoch int64 `json:"-"`
}

// Progress is what a flow remembers beyond the public record.
type Progress struct {
	Failure  *agent.Error `json:"failure,omitempty"`
	Question *record.Wait `json:"question,omitempty"`
	// Hold is a wait that any resume lifts, and HoldCause its reason.
	Hold      *record.Wait `json:"hold,omitempty"`
	HoldCause *agent.Error `json:"holdCause,omitempty"`
	// Unrecovered is a step that died while it could write.
	Unrecovered string `json:"unrecovered,omitempty"`

	// Seats holds each role's conversation.
	Seats map[string]Seat `json:"seats,omitempty"`
	// Heard is how many of the person's notes have reached an agent that can act on them.
	Heard int `json:"heard,omitempty"`
	// Answered says that a run which delivers no tree has its answer.
	Answered bool `json:"answered,omitempty"`

	Prepared   bool `json:"prepared,omitempty"`
	Baselined  bool `json:"baselined,omitempty"`
	NeedsSetup bool `json:"needsSetup,omitempty"`
	// Planned and Developed say that the role owes no further turn.
	Planned      bool `json:"planned,omitempty"`
	Investigated bool `json:"investigated,omitempty"`
	Developed    bool `json:"developed,omitempty"`

	// Candidate is the latest snapshot of the worktrees.
	Candidate Candidate `json:"candidate,omitempty"`
	// Checkpoint is the candidate when the last attempt to develop began, if that did not finish.
	Checkpoint Candidate `json:"checkpoint,omitempty"`
	// Rollback is what the next Prepare must put back.
	Rollback Candidate `json:"rollback,omitempty"`

	// Correction is what the developer must mend next.
	Correction *Correction `json:"correction,omitempty"`
	// Rounds counts the developer's attempts since the last start or resume.
	Rounds int `json:"rounds,omitempty"`
	// Rejected lists every correction so far, without its details.
	Rejected  []Correction `json:"rejected,omitempty"`
	Escalated bool         `json:"escalated,omitempty"`

	// Declined is the tree that a person last rejected.
	Declined string `json:"declined,omitempty"`
	// Told are the findings that the developer has had the chance to mend.
	Told []string `json:"told,omitempty"`
	// Amended says that the architect has had its one chance to amend the plan.
	Amended bool `json:"amended,omitempty"`
	// Accepted are the ids of the findings that a person has let stand.
	Accepted []string `json:"accepted,omitempty"`

	// Entries are the rivals that have stopped since the last resume, by index.
	Entries map[int]Entry `json:"entries,omitempty"`
	// Contests counts the times that the rivals' work has been invalidated.
	Contests int `json:"contests,omitempty"`
	// Recover and Discard are the last resume's, for the rivals.
	Recover []string `json:"recover,omitempty"`
	Discard bool     `json:"discard,omitempty"`

	// GraphID identifies a goal's graph.
	GraphID string `json:"graphId,omitempty"`
	// Tasks holds the tasks that have met trouble, by step.
	Tasks map[string]TaskProgress `json:"tasks,omitempty"`
	// Void says how many of a step's attempts have been invalidated.
	Void   map[string]int `json:"void,omitempty"`
	Merged bool           `json:"merged,omitempty"`
	// Errand is set in a child that attempts one of a goal's tasks.
	Errand *Errand `json:"errand,omitempty"`
	// Remerges counts the times that the merge was invalidated, and its settled conflicts with it.
	Remerges int `json:"remerges,omitempty"`

	Delivery *Delivery `json:"delivery,omitempty"`
	// Pushed is the commit that a roaming run's branch has been given.
	Pushed string `json:"pushed,omitempty"`
	// Revising says that a person has asked for more than Delivery holds.
	Revising bool `json:"revising,omitempty"`
	// Order is the delivery that is owed, and Refusal why this process dropped one.
	Order   *Order       `json:"order,omitempty"`
	Refusal *agent.Error `json:"-"`
}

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

// MainRepository is the id of a run's repository when it has only one.
const MainRepository = "main"

// Candidate maps each repository to a git tree.
type Candidate map[string]string

// ID is the name by which evidence refers to the candidate: with one
// repository, the tree itself.
func (c Candidate) ID() string {
	if len(c) <= 1 {
		return strings.Join(slices.Collect(maps.Values(c)), "")
	}
	var parts []string
	for _, repo := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, repo, c[repo])
	}
	return digest(parts...)
}

func digestOf[T record.Plan | record.Graph](value *T) string {
	encoded, _ := json.Marshal(value) // Plain strings and numbers always encode.
	return digest(string(encoded))
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// View returns a copy of s, without its steps, that later transitions leave alone.
func (s *State) View() *State {
	view := *s
	view.Steps = nil
	view.Progress.Seats = maps.Clone(s.Progress.Seats)
	view.Progress.Tasks = maps.Clone(s.Progress.Tasks)
	view.Progress.Entries = nil
	return &view
}

// Key names the run's refs, folders and processes. An id alone would not do:
// two homes may use the same one on one repository.
func (s *State) Key() string { return KeyOf(s.ID, s.TraceID) }

// KeyOf returns the [State.Key] of a run. A child has its parent's trace.
func KeyOf(id, traceID string) string { return id + "-" + traceID[:keyDigits] }

const keyDigits = 8

// IDOfKey returns the id in a run's [State.Key].
func IDOfKey(key string) (id string, ok bool) {
	end := len(key) - keyDigits - 1
	if end < 1 || key[end] != '-' {
		return "", false
	}
	return key[:end], true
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

// BaseCandidate returns the candidate that holds no change.
func (s *State) BaseCandidate() Candidate {
	if len(s.Settings.Repositories) == 0 {
		return Candidate{MainRepository: s.Base.Tree}
	}
	base := Candidate{}
	for _, repository := range s.Settings.Repositories {
		base[repository.ID] = repository.Base.Tree
	}
	return base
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

// Checks returns the commands that verify a candidate.
func (s *State) Checks() []string {
	if s.Settings.ChecksFrom == record.Proposed && s.Plan != nil {
		return s.Plan.Checks
	}
	return s.Settings.Checks
}

// Notice adds to the run's notices, unless it says so already.
func (s *State) Notice(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); !slices.Contains(s.Notices, notice) {
		s.Notices = append(s.Notices, notice)
	}
}

// Steer adds a person's guidance for the next agent turn. A run that was about
// to end takes one more.
func (s *State) Steer(text string) {
	s.Commit = ""
	s.Notes = append(s.Notes, record.Note{Kind: record.NoteSteer, Text: text})
}

// Pause makes the run wait once the steps under way have ended.
func (s *State) Pause(step string) {
	if s.Progress.Hold == nil {
		s.Progress.Hold = s.wait(record.NeedOperator, step, "paused on request")
	}
}

func (s *State) wait(need record.Need, step, message string) *record.Wait {
	return &record.Wait{For: need, Step: step, Message: message, ID: digest(s.TraceID, string(need), step, message)}
}
