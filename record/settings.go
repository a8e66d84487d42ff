package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
)

// Settings is what a run froze when it started. Only a resume that asks for it
// changes them, and leaves a notice.
type Settings struct {
	// Prompt is the ticket, or the prompt of an in-place run.
	Prompt string `json:"prompt"`
	// Issue is the address of the issue that Prompt was read from, if it was.
	Issue string `json:"issue,omitempty"`
	// Publication has every commit of the run pushed to one pull request.
	Publication *Publication `json:"publication,omitempty"`
	// Change is the OpenSpec change that the run starts from, if it does.
	Change *SpecChange `json:"change,omitempty"`
	// Hosted says that the worktree belongs to the calling program, which delivers from it.
	Hosted bool `json:"hosted,omitempty"`
	// Labels are those that a worker must have to take the run.
	Labels []string `json:"labels,omitempty"`
	// Folder is where in the repository the run was started, if not at its root.
	Folder string `json:"folder,omitempty"`
	// Roles maps each step that calls an agent to who performs it.
	Roles  map[string]Role `json:"roles"`
	Limits Limits          `json:"limits"`

	Checks     []string `json:"checks,omitempty"`
	ChecksFrom Source   `json:"checksFrom,omitempty"`
	// Setup is empty when SetupFrom is Detected: it is then detected afresh
	// for each tree, since a change may add the first lockfile.
	Setup     []string `json:"setup,omitempty"`
	SetupFrom Source   `json:"setupFrom,omitempty"`
	Copy      []string `json:"copy,omitempty"`
	// ParallelChecks lets the checks run while another run's do, in the same repository.
	ParallelChecks bool   `json:"parallelChecks,omitempty"`
	Floors         Floors `json:"floors,omitzero"`
	Gates          Gates  `json:"gates,omitzero"`

	// Repositories is set for a run over several. Each of Checks then begins "ID: ".
	Repositories []Repository `json:"repositories,omitempty"`
	// Scope lists the only folders that may change.
	Scope []string `json:"scope,omitempty"`
	// Rivals each develop the plan, in place of the developer.
	Rivals []Role `json:"rivals,omitempty"`

	// Graph and Schedule belong to a goal.
	Graph    *Graph   `json:"graph,omitempty"`
	Schedule Schedule `json:"schedule,omitzero"`
	// Sharers is how many invocations may be spending the budget at once.
	Sharers int `json:"sharers,omitempty"`

	// Permission is that of the agents who do the work, not of those who plan or review it.
	Permission agent.Permission `json:"permission,omitempty"`
	// Session is the conversation that an in-place run continues.
	Session string          `json:"session,omitempty"`
	AddDirs []string        `json:"addDirs,omitempty"`
	Schema  json.RawMessage `json:"schema,omitempty"`
}

// Repository is one of several that a run changes.
type Repository struct {
	ID        string   `json:"id"`
	Dir       string   `json:"dir"`
	Base      Base     `json:"base"`
	Setup     []string `json:"setup,omitempty"`
	SetupFrom Source   `json:"setupFrom"`
	Copy      []string `json:"copy,omitempty"`
}

// SpecChange is the folder of an OpenSpec change.
type SpecChange struct {
	Name  string            `json:"name"`
	Files map[string][]byte `json:"files"`
}

// Source says where a list of commands came from.
type Source string

const (
	// Configured commands come from options, flags or a file. An empty list
	// means that none is wanted.
	Configured Source = "configured"
	Detected   Source = "detected"
	// Proposed checks are the architect's, for lack of any other.
	Proposed Source = "architect"
)

// Role says which agent performs a step.
type Role struct {
	Agent  string `json:"agent"`
	Model  string `json:"model,omitempty"`
	Effort string `json:"effort,omitempty"`
	// StrongerModel takes over when a correction makes no progress, and for
	// the last attempt.
	StrongerModel string `json:"strongerModel,omitempty"`
	// Fallback agents take over, in order, when a quota runs out.
	Fallback []string `json:"fallback,omitempty"`
}

// Limits hold for a whole run. Zero means no limit, or the default for the
// idle and check limits.
type Limits struct {
	// Attempts is how often the developer may try, for each start or resume.
	Attempts       int     `json:"attempts,omitempty"`
	TimeoutMS      int64   `json:"timeoutMs,omitempty"`
	IdleMS         int64   `json:"idleMs,omitempty"`
	CheckTimeoutMS int64   `json:"checkTimeoutMs,omitempty"`
	Turns          int     `json:"turns,omitempty"`
	Tokens         int64   `json:"tokens,omitempty"`
	CostUSD        float64 `json:"costUsd,omitempty"`
}

// With returns l with the limits that over sets.
func (l Limits) With(over Limits) Limits {
	return Limits{
		Attempts:       cmp.Or(over.Attempts, l.Attempts),
		TimeoutMS:      cmp.Or(over.TimeoutMS, l.TimeoutMS),
		IdleMS:         cmp.Or(over.IdleMS, l.IdleMS),
		CheckTimeoutMS: cmp.Or(over.CheckTimeoutMS, l.CheckTimeoutMS),
		Turns:          cmp.Or(over.Turns, l.Turns),
		Tokens:         cmp.Or(over.Tokens, l.Tokens),
		CostUSD:        cmp.Or(over.CostUSD, l.CostUSD),
	}
}

// String lists the limits that are set.
func (l Limits) String() string {
	var set []string
	add := func(isSet bool, text string) {
		if isSet {
			set = append(set, text)
		}
	}
	add(l.Attempts > 0, fmt.Sprintf("attempts %d", l.Attempts))
	add(l.TimeoutMS > 0, "timeout "+Duration(l.TimeoutMS).String())
	add(l.IdleMS > 0, "idle "+Duration(l.IdleMS).String())
	add(l.CheckTimeoutMS > 0, "check timeout "+Duration(l.CheckTimeoutMS).String())
	add(l.Turns > 0, fmt.Sprintf("turns %d", l.Turns))
	add(l.Tokens > 0, fmt.Sprintf("tokens %d", l.Tokens))
	add(l.CostUSD > 0, fmt.Sprintf("cost $%.6g", l.CostUSD))
	return strings.Join(set, ", ")
}

// Duration converts the milliseconds that records hold.
func Duration(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// Floors are the lowest review scores that pass.
type Floors struct {
	Score    int `json:"score"`
	Security int `json:"security"`
	// Aspect applies to every aspect but security.
	Aspect int `json:"aspect"`
}

// Gates are the points at which a run stops for a person.
type Gates struct {
	// ApproveBefore holds "plan", "archive" or both.
	ApproveBefore []string `json:"approveBefore,omitempty"`
	// LowConfidence is "ask" or "proceed".
	LowConfidence string `json:"lowConfidence,omitempty"`
}
