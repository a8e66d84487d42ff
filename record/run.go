// Package record holds the plain data that millrun stores and reports: runs,
// their steps and evidence, and events. The JSON form of every type here is a
// public contract: fields are added, never renamed or removed.
package record

import (
	"time"

	"github.com/millrun/millrun/agent"
)

// RunSchema is the value of [Run.SchemaVersion].
const RunSchema = "millrun.run.v1"

// Kind is the sort of work that a run does.
type Kind string

const (
	// KindRun is one agent turn, in place.
	KindRun Kind = "run"
	// KindImplement takes a ticket to a reviewed, verified branch.
	KindImplement Kind = "implement"
	// KindGoal takes an objective through a graph of tasks to a verified branch.
	KindGoal Kind = "goal"
)

// Status is where a run stands.
type Status string

// A run that is waiting, failed or cancelled can be resumed.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Waiting   Status = "waiting"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Ended reports whether the run has succeeded, failed or been cancelled.
func (s Status) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// UnderWay reports whether the run is queued or running: it has not ended, and
// does not wait.
func (s Status) UnderWay() bool { return s == Queued || s == Running }

// Summary is the part of a run that a list shows.
type Summary struct {
	SchemaVersion string `json:"schemaVersion"`
	ID            string `json:"id"`
	Kind          Kind   `json:"kind"`
	Status        Status `json:"status"`
	// Parent is the run whose budget this one spends from, if any. Its usage includes this one's.
	Parent string `json:"parent,omitempty"`
	// Queue says that the run is a worker's to drive: should one die, another takes it up.
	Queue bool `json:"queue,omitempty"`
	// Title is the first line of the ticket or prompt.
	Title string `json:"title"`
	// Dir is the repository's root, or the directory of an in-place run.
	Dir     string `json:"dir"`
	Waiting *Wait  `json:"waiting"`
	// Error is why the run failed, or the failure that it waits out.
	Error  *agent.Error `json:"error"`
	Branch string       `json:"branch"`
	// Verified says that checks ran on the run's tree and all passed.
	Verified  bool        `json:"verified"`
	Usage     agent.Usage `json:"usage"`
	CreatedAt time.Time   `json:"createdAt"`
	UpdatedAt time.Time   `json:"updatedAt"`
}

// Run is everything that is known about one run.
type Run struct {
	Summary

	TraceID string `json:"traceId"`
	// Output is the agent's final answer, or the developer's last summary.
	Output string `json:"output"`
	// SessionID is the conversation that gave Output.
	SessionID string `json:"sessionId"`

	Base     Base   `json:"base,omitzero"`
	Worktree string `json:"worktree"`
	// Tree is the candidate. Commit, once delivered, has exactly this tree.
	Tree   string `json:"tree"`
	Commit string `json:"commit"`
	// Trees and Commits are by repository, for a run over several. Tree is then a
	// digest of Trees, and Commit that of the first.
	Trees   map[string]string `json:"trees,omitempty"`
	Commits map[string]string `json:"commits,omitempty"`
	// Merges and PullRequests say where the run has been delivered.
	Merges       []Merge       `json:"merges,omitempty"`
	PullRequests []PullRequest `json:"pullRequests,omitempty"`
	// Rivals are the child runs that each developed the plan. Usage includes theirs.
	Rivals []Rival `json:"candidates,omitempty"`
	// Ignored are paths that the developer made and git ignores. Tree lacks them.
	Ignored []string `json:"ignored,omitempty"`
	// HeldBack are credentials files that the developer wrote. Tree lacks them.
	HeldBack []string `json:"heldBack,omitempty"`

	Settings  *Settings  `json:"settings,omitempty"`
	Plan      *Plan      `json:"plan,omitempty"`
	Receipt   *Receipt   `json:"receipt,omitempty"`
	Review    *Review    `json:"review,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	Notes     []Note     `json:"notes,omitempty"`
	// Unresumable says why this program cannot drive the run: it is of another flow version.
	Unresumable *agent.Error `json:"unresumable,omitempty"`
	// Notices are things that a person should know but need not act on.
	Notices []string `json:"notices,omitempty"`
	// Findings are the guard's, about the tree of Receipt.
	Findings []Finding `json:"findings"`
	Steps    []Step    `json:"steps"`

	// ActiveMS is the time that processes have spent driving the run.
	ActiveMS int64 `json:"activeMs"`
	// Turns is the sum over all invocations.
	Turns int `json:"turns"`
	// PresumedUSD is charged to a cost limit for invocations that were stopped
	// before they could report their cost. It is no part of Usage.
	PresumedUSD float64 `json:"presumedUsd,omitempty"`
	// InvocationUsage is what the call that returned this record spent.
	InvocationUsage *agent.Usage `json:"invocationUsage,omitempty"`
}

// Rival is one of several attempts at one plan, each by another agent.
type Rival struct {
	// Index is its place in [Settings.Rivals].
	Index  int         `json:"index"`
	Run    string      `json:"run"`
	Agent  string      `json:"agent"`
	Status Status      `json:"status"`
	Tree   string      `json:"tree"`
	Score  float64     `json:"score,omitempty"`
	Reason string      `json:"reason"`
	Chosen bool        `json:"chosen"`
	Usage  agent.Usage `json:"usage"`
	// Agents are those that its run called, fallbacks included.
	Agents []Contributor `json:"agents,omitempty"`
}

// Base is the commit that a run builds on.
type Base struct {
	// Repository is git's own folder, which outlasts a linked worktree.
	Repository string `json:"repository"`
	Ref        string `json:"ref"`
	Commit     string `json:"commit"`
	Tree       string `json:"tree"`
	// Branch is the branch that Ref named, if it named one.
	Branch string `json:"branch,omitempty"`
	// Remote is set for a run that a cluster's workers drive. It is where they
	// fetch Commit from, and push the run's snapshots and branch to.
	Remote string `json:"remote,omitempty"`
}

// Need is what a waiting run needs.
type Need string

// The things that a run can wait for.
const (
	NeedApproval    Need = "approval"
	NeedAnswer      Need = "answer"
	NeedRecovery    Need = "recovery"
	NeedQuota       Need = "quota"
	NeedBudget      Need = "budget"
	NeedEnvironment Need = "environment"
	NeedOperator    Need = "operator"
)

// Wait says why a run has stopped and what would let it go on.
type Wait struct {
	For  Need   `json:"for"`
	Step string `json:"step"`
	// ID stays the same for as long as the same thing is being asked.
	ID      string `json:"id"`
	Message string `json:"message"`
	// Subject is the plan id or tree that an approval would cover.
	Subject string `json:"subject,omitempty"`
	// Until is when a quota resets, if that is known.
	Until time.Time `json:"until,omitzero"`
}

// Approval is a person's consent to one exact plan or tree.
type Approval struct {
	ID      string    `json:"id"`
	Step    string    `json:"step"`
	Subject string    `json:"subject"`
	At      time.Time `json:"at"`
}

// NoteKind says how a person's words entered a run.
type NoteKind string

// The ways to add to a ticket once its run has started.
const (
	NoteAnswer    NoteKind = "answer"
	NoteSteer     NoteKind = "steer"
	NoteRejection NoteKind = "rejection"
	NoteRevision  NoteKind = "revision"
)

// Note is something that a person told the run. Every later agent turn sees it.
type Note struct {
	Kind NoteKind `json:"kind"`
	Text string   `json:"text"`
	// Question is what an answer answers.
	Question string `json:"question,omitempty"`
}
