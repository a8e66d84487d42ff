package mcpserver

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

type runInput struct {
	Run string `json:"run" jsonschema:"The run's id."`
}

type startInput struct {
	ID string `json:"id,omitempty" jsonschema:"A name for the run, of letters, digits and dashes. One that is taken is refused, so a repeated call cannot start a second run."`
}

type implementInput struct {
	Ticket string `json:"ticket" jsonschema:"What to change and how to tell that it is done. The agents see the repository, but not your conversation."`
	startInput
}

func (s *server) implement(ctx context.Context, _ *mcp.CallToolRequest, in implementInput) (*standing, error) {
	if millrun.IsIssueURL(in.Ticket) {
		// It would be fetched with the user's token, from a host of the caller's choosing.
		return nil, agent.Errorf(record.NotAllowed, "the ticket is only the address of an issue").WithHint("read the issue, and pass its text")
	}
	return s.start(ctx, func(root string) (*millrun.Run, error) {
		return s.rt.Implement(ctx, in.Ticket, &millrun.ImplementOptions{Queue: true, Dir: root, ID: in.ID})
	})
}

func (s *server) start(ctx context.Context, queue func(root string) (*millrun.Run, error)) (*standing, error) {
	root, err := s.repository(ctx)
	if err != nil {
		return nil, err
	}
	return s.standingOf(queue(root))
}

type goalInput struct {
	Objective string `json:"objective" jsonschema:"What to achieve. The agents see the repository, but not your conversation."`
	startInput
}

func (s *server) goal(ctx context.Context, _ *mcp.CallToolRequest, in goalInput) (*standing, error) {
	return s.start(ctx, func(root string) (*millrun.Run, error) {
		return s.rt.Goal(ctx, in.Objective, &millrun.GoalOptions{Queue: true, Dir: root, ID: in.ID})
	})
}

// waitInput ties a decision to what the caller has seen.
type waitInput struct {
	runInput
	WaitID string `json:"waitId" jsonschema:"The waiting.id from watch. If the run has moved on since, the call is refused."`
}

// awaiting returns a run, if it still waits for what the caller saw.
func (s *server) awaiting(ctx context.Context, in waitInput) (*millrun.Run, error) {
	run, err := s.directable(ctx, in.Run)
	if err == nil && (run.Waiting == nil || run.Waiting.ID != in.WaitID) {
		return nil, agent.Errorf(record.InvalidInput, "run %s has no open wait with that id", in.Run).WithHint("call watch to see what it needs now")
	}
	return run, err
}

type answerInput struct {
	waitInput
	Answer string `json:"answer" jsonschema:"At most 20,000 characters."`
}

func (s *server) answer(ctx context.Context, _ *mcp.CallToolRequest, in answerInput) (*standing, error) {
	if _, err := s.awaiting(ctx, in.waitInput); err != nil {
		return nil, err
	}
	return s.standingOf(s.rt.Resume(ctx, in.Run, &millrun.ResumeOptions{Queue: true, WaitID: in.WaitID, Answer: in.Answer}))
}

type steerInput struct {
	runInput
	Guidance string `json:"guidance" jsonschema:"At most 20,000 characters."`
}

func (s *server) steer(ctx context.Context, _ *mcp.CallToolRequest, in steerInput) (*standing, error) {
	run, err := s.directable(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	if beingDelivered(run) {
		return nil, errBeingDelivered(run)
	}
	return s.standingOf(s.rt.Steer(ctx, in.Run, in.Guidance))
}

func (s *server) cancel(ctx context.Context, _ *mcp.CallToolRequest, in runInput) (*standing, error) {
	if _, err := s.directable(ctx, in.Run); err != nil {
		return nil, err
	}
	return s.standingOf(s.rt.Cancel(ctx, in.Run))
}

// recovery is what becomes of the edits of a step whose process died. It needs no
// grant: they are in the run's own worktree, and every check and gate is still ahead.
type recovery string

const (
	keepEdits    recovery = "keep"
	discardEdits recovery = "discard"
)

type resumeInput struct {
	runInput
	Feedback string   `json:"feedback,omitempty" jsonschema:"What to change. It sends back work that waits for approval or has findings, or reopens a finished run on the same branch."`
	Recover  recovery `json:"recover,omitempty" jsonschema:"For a run that waits for recovery: whether to go on from the partial edits or roll them back."`
}

func (s *server) resume(ctx context.Context, _ *mcp.CallToolRequest, in resumeInput) (*standing, error) {
	run, err := s.directable(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	if in.Feedback != "" && beingDelivered(run) {
		return nil, errBeingDelivered(run)
	}
	opts := &millrun.ResumeOptions{Queue: true, Discard: in.Recover == discardEdits}
	if in.Recover != "" {
		opts.Recover = []string{"all"}
	}
	if in.Feedback != "" && awaitsDecision(run) {
		opts.WaitID, opts.Reject, opts.Note = run.Waiting.ID, run.Waiting.Step, in.Feedback
	} else {
		opts.Revise = in.Feedback
	}
	return s.standingOf(s.rt.Resume(ctx, in.Run, opts))
}

type approveInput struct {
	waitInput
	Findings []string `json:"findings,omitempty" jsonschema:"If the run waits with findings: the ids of those that may stand."`
}

func (s *server) approve(ctx context.Context, _ *mcp.CallToolRequest, in approveInput) (*standing, error) {
	run, err := s.awaiting(ctx, in.waitInput)
	if err != nil {
		return nil, err
	}
	opts := &millrun.ResumeOptions{Queue: true, WaitID: in.WaitID, Accept: in.Findings}
	switch {
	case run.Waiting.For == record.NeedApproval:
		opts.Approve = []string{run.Waiting.Step}
	case len(in.Findings) == 0:
		return nil, agent.Errorf(record.InvalidInput, "run %s is at no gate, and no finding is named", in.Run).WithHint("call watch to see what it needs")
	}
	return s.standingOf(s.rt.Resume(ctx, in.Run, opts))
}

func (s *server) merge(ctx context.Context, _ *mcp.CallToolRequest, in runInput) (*standing, error) {
	return s.deliver(ctx, in.Run, &millrun.DeliverOptions{Queue: true, Merge: &millrun.MergeOptions{}})
}

type pullRequestInput struct {
	runInput
	Draft bool `json:"draft,omitempty"`
}

func (s *server) openPullRequest(ctx context.Context, _ *mcp.CallToolRequest, in pullRequestInput) (*standing, error) {
	return s.deliver(ctx, in.Run, &millrun.DeliverOptions{Queue: true, PullRequest: &millrun.Publication{Draft: in.Draft}})
}

func (s *server) deliver(ctx context.Context, id string, opts *millrun.DeliverOptions) (*standing, error) {
	run, err := s.directable(ctx, id)
	if err != nil {
		return nil, err
	}
	if run.Status == millrun.Succeeded && !run.Verified {
		return nil, agent.Errorf(record.NotAllowed, "run %s is not verified, so only the user may deliver it", id).WithHint("ask them to see: millrun status %s", id)
	}
	return s.standingOf(s.rt.Deliver(ctx, id, opts))
}
