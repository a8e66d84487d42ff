package flow

import (
	"fmt"
	"maps"
	"slices"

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

// View returns a copy of s, without its steps, that later transitions leave alone.
func (s *State) View() *State {
	view := *s
	view.Steps = nil
	view.Progress.Seats = maps.Clone(s.Progress.Seats)
	view.Progress.Tasks = maps.Clone(s.Progress.Tasks)
	view.Progress.Entries = nil
	return &view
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
