package mcpserver

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// Bounds on a result, which the caller pays for in tokens. The tool read has the rest.
const (
	longestMessage = 4000
	longestLine    = 300
	mostLines      = 10
)

// headline is a run in a list.
type headline struct {
	Run      string        `json:"run"`
	Kind     record.Kind   `json:"kind"`
	Title    string        `json:"title"`
	Status   record.Status `json:"status"`
	Verified bool          `json:"verified" jsonschema:"millrun ran the project's checks on exactly this change, and all passed."`
	Branch   string        `json:"branch,omitempty"`
}

// standing is where a run stands, and what to do about it.
type standing struct {
	headline
	Commit    string   `json:"commit,omitempty"`
	Waiting   *wait    `json:"waiting,omitempty"`
	Error     *failure `json:"error,omitempty"`
	Summary   string   `json:"summary,omitempty" jsonschema:"The developer's own account: a claim, not evidence."`
	Checks    []string `json:"checks,omitempty"`
	Findings  []string `json:"findings,omitempty" jsonschema:"Open objections to how the change treats the tests, each after its id."`
	Notices   []string `json:"notices,omitempty"`
	Delivered []string `json:"delivered,omitempty"`
	Activity  []string `json:"activity,omitempty" jsonschema:"The latest events of a run that is under way."`
	CostUSD   *float64 `json:"costUsd" jsonschema:"Null if unknown."`
	// CostSource says whether that is an estimate.
	CostSource agent.CostSource `json:"costSource"`
	Next       string           `json:"next" jsonschema:"What to do now, in millrun's own words."`
}

type wait struct {
	ID      string      `json:"id"`
	For     record.Need `json:"for"`
	Step    string      `json:"step"`
	Message string      `json:"message"`
	Until   time.Time   `json:"until,omitzero"`
}

type failure struct {
	Code      agent.Code `json:"code"`
	Message   string     `json:"message"`
	Hint      string     `json:"hint,omitempty"`
	Retryable bool       `json:"retryable"`
}

func failureOf(err *agent.Error) *failure {
	if err == nil {
		return nil
	}
	return &failure{Code: err.Code, Message: bounded(err.Message), Hint: bounded(err.Hint), Retryable: err.Retryable}
}

func bounded(message string) string { return text.Cut(text.Inert(message), longestMessage) }

func headlineOf(run millrun.Summary) headline {
	return headline{Run: run.ID, Kind: run.Kind, Title: run.Title, Status: run.Status, Verified: run.Verified, Branch: run.Branch}
}

// standingOf takes the results of a library call.
func (s *server) standingOf(run *millrun.Run, err error) (*standing, error) {
	if err != nil {
		return nil, err
	}
	out := &standing{
		headline: headlineOf(run.Summary), Commit: run.Commit, Error: failureOf(run.Error),
		CostUSD: run.Usage.CostUSD, CostSource: run.Usage.CostSource, Next: s.next(run),
	}
	out.Notices = firstLines(run.Notices, func(notice string) string { return notice })
	if run.Status.UnderWay() {
		return out, nil
	}
	out.Summary = bounded(run.Output)
	if w := run.Waiting; w != nil {
		out.Waiting = &wait{ID: w.ID, For: w.For, Step: w.Step, Message: bounded(w.Message), Until: w.Until}
	}
	if refusal := run.DeliveryRefusal(); refusal != nil {
		out.Error = failureOf(refusal)
	}
	if run.Receipt != nil {
		out.Checks = firstLines(run.Receipt.Checks, record.CheckResult.String)
	}
	out.Findings = firstLines(run.OpenFindings(), func(f record.Finding) string { return f.ID + ": " + f.Message })
	out.Delivered = slices.Concat(
		firstLines(run.Merges, func(m record.Merge) string { return fmt.Sprintf("%.12s merged into %s", m.Of, m.Into) }),
		firstLines(run.PullRequests, func(p record.PullRequest) string { return fmt.Sprintf("%.12s pushed to %s", p.Commit, p.URL) }))
	return out, nil
}

func firstLines[T any](items []T, line func(T) string) (lines []string) {
	for i, item := range items {
		if i == mostLines {
			return append(lines, fmt.Sprintf("and %d more: call read", len(items)-i))
		}
		lines = append(lines, text.Line(line(item), longestLine))
	}
	return lines
}

// awaitsDecision reports whether a run is at a gate, or has findings for a person to judge.
func awaitsDecision(run *millrun.Run) bool {
	return run.AwaitsFindings() || run.Waiting != nil && run.Waiting.For == record.NeedApproval
}

// next says what the caller should do. It is the one field that the caller is told
// to act on, so it never holds an agent's text.
func (s *server) next(run *millrun.Run) string {
	tellUser := fmt.Sprintf("They can see how to go on with `millrun status %s`.", run.ID)
	switch {
	case run.Status.UnderWay():
		return "Call watch. " + s.lifetime()
	case run.Status == millrun.Succeeded:
		return s.afterSuccess(run)
	case s.ReadOnly || s.reserved(run) != "" || run.Unresumable != nil:
		return "The run has stopped, and only the user can continue it. " + tellUser
	case run.Status == millrun.Cancelled:
		return "Its edits are kept. Call resume only if the work is still wanted."
	case run.Waiting == nil:
		return "The run failed. Call read (checks, review or log) to see why. Then tell the user or, if you know what would help, call steer and resume."
	case awaitsDecision(run) && s.granted(GrantApprove):
		return "Call read (plan, diff or checks). Then call approve with waiting.id and any findings that may stand, or resume with feedback to send the work back."
	case awaitsDecision(run):
		return "Only the user may approve this: show them what read gives (plan, diff or checks). " + tellUser + " To send the work back instead, call resume with feedback."
	}
	switch run.Waiting.For {
	case record.NeedAnswer:
		return "The question is waiting.message. Call answer with waiting.id; ask the user first if you do not know."
	case record.NeedRecovery:
		return "The run's process died. Call read (diff) to see any partial edits, then resume with recover set to keep or discard."
	case record.NeedQuota:
		return "An agent's quota is spent: tell the user. If waiting.until is set, a worker resumes the run then; otherwise call resume later."
	case record.NeedBudget:
		return "The run has reached a limit that only the user may raise. " + tellUser
	}
	return "Tell the user what waiting.message says, and call resume once they have dealt with it."
}

func (s *server) afterSuccess(run *millrun.Run) string {
	switch {
	case run.DeliveryRefusal() != nil:
		return "The branch stands, but was NOT delivered: tell the user what error says."
	case run.Commit == "":
		return "Done, with no branch. The answer is summary."
	case !run.Verified:
		return "The branch is made but NOT verified: a check is red, is missing or ran no test. Tell the user so."
	case len(run.Merges)+len(run.PullRequests) > 0:
		return "Done. Tell the user which commits were delivered, and where."
	case s.granted(GrantMerge) || s.granted(GrantPullRequest):
		return "Done and verified; read (diff) shows the change. Tell the user the branch, and deliver it if they asked for that."
	}
	return fmt.Sprintf("Done and verified; read (diff) shows the change. Tell the user the branch. Delivery is theirs: `millrun deliver %s --merge` or `--pr`.", run.ID)
}
