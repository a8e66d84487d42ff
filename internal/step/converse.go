package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/shape"
	"github.com/millrun/millrun/record"
)

// maxBackoff bounds the total wait between the retries of one attempt.
const maxBackoff = time.Minute

// conversation is one attempt's exchange with an agent: a turn, its retries and
// at most one repair.
type conversation struct {
	*work

	adapter agent.Adapter
	request *agent.Request
	seat    flow.Seat
	turn    role.Turn

	repaired, restarted, stalled bool
	retries                      int
	waited                       time.Duration
}

// converse gets a valid reply to a turn, and leaves the role's seat updated.
func (w *work) converse(ctx context.Context, seat flow.Seat, turn role.Turn) (agent.Result, error) {
	adapter, request, err := w.Roster.Request(roleOf(w.Step), w.State.Cast(w.Step))
	if err != nil {
		return agent.Result{}, err
	}
	w.place(request)
	request.Schema = turn.Schema
	c := &conversation{work: w, adapter: adapter, request: request, seat: seat, turn: turn}

	for purpose := record.PurposeWork; ; {
		result, err := c.invoke(ctx, purpose)
		if err == nil {
			return result, nil
		}
		if purpose, err = c.recover(ctx, result, agent.AsError(err, agent.ExecutionFailed)); err != nil {
			return result, err
		}
	}
}

// place says where, and as whom, the agent works.
func (w *work) place(request *agent.Request) {
	s := w.State
	request.Dir, request.AddDirs = cmp.Or(w.dir, s.Worktree, s.Dir), s.Settings.AddDirs
	request.Permission = permission(s.Settings, w.Step)
	request.Sandbox.Protected = w.protected()
	request.StateDir, request.Tag = filepath.Join(w.Home, "conversations"), s.Key()
	roleName := ""
	if w.Repo != nil {
		for _, part := range w.parts() {
			request.Env = check.Relocate(request.Env, part.Repo.Root, cmp.Or(w.dir, part.State.Worktree))
		}
		request.Env, roleName = check.Environ(request.Dir, request.Env), roleOf(w.Step)
	}
	run, attempt := s.ID, w.Attempt
	if errand := s.Progress.Errand; errand != nil {
		run, attempt = s.Parent, attempt+errand.Earlier
	}
	request.Env = append(request.Env, "MILLRUN_RUN="+run, "MILLRUN_ROLE="+roleName, "MILLRUN_ATTEMPT="+strconv.Itoa(attempt), "MILLRUN_TASK="+w.TaskID)
	request.Env = append(request.Env, w.env...)
}

// invoke launches the agent once: reserved before, settled after.
func (c *conversation) invoke(ctx context.Context, purpose record.Purpose) (agent.Result, error) {
	request := *c.request
	request.Prompt = c.turn.Full
	if c.adapter.Capabilities().Resume && c.seat.Session.ID != "" {
		request.Session = c.seat.Session
		if c.seat.Briefed {
			request.Prompt = c.turn.FollowUp
		}
	}
	invocation := record.Invocation{Agent: c.State.Cast(c.Step).Agent, Model: request.Model, Purpose: purpose}
	var err error
	if request.Limits, err = c.Reserve(ctx, invocation); err != nil {
		return agent.Result{}, err
	}

	if c.timeout > 0 {
		request.Limits.Timeout = min(c.timeout, cmp.Or(request.Limits.Timeout, c.timeout))
	}
	began := time.Now()
	result, err := agent.Run(ctx, c.adapter, &request, c.relay)
	c.seat.Session = result.Session
	if err == nil || errors.Is(err, agent.OutputInvalid) {
		c.seat.Briefed, c.seat.Heard = true, len(c.State.Notes)
		err = c.judge(&result, err)
	}

	invocation.Model, invocation.SessionID, invocation.Boundary = cmp.Or(result.Model, request.Model), result.Session.ID, result.Boundary
	invocation.Turns, invocation.Usage, invocation.DurationMS = result.Turns, result.Usage, time.Since(began).Milliseconds()
	if err != nil {
		invocation.Error = agent.AsError(err, agent.ExecutionFailed).Code
	}
	c.Settle(invocation, c.seat)
	return result, err
}

// relay logs an agent's event. The run has a start, an end and an error of its
// own, so an in-place run's agent does not repeat them.
func (c *conversation) relay(event agent.Event) {
	if c.Step == flow.Agent && (event.Type == agent.RunStarted || event.Type == agent.RunFinished || event.Type == agent.ErrorEvent) {
		return
	}
	c.Emit(event)
	if event.Type == agent.UsageEvent {
		c.Progress(*event.Usage)
	}
	if event.SessionID != "" && event.SessionID != c.seat.Session.ID && c.request.Permission != agent.ReadOnly {
		// After a crash, a writer carries on in the conversation that made the edits.
		c.seat.Session, c.seat.Briefed = agent.Session{ID: event.SessionID}, false
		_ = c.Save(c.seat) // A store that has failed stops the run by itself.
	}
}

// judge holds a role's reply to its rules. invalid is the adapter's own complaint.
func (c *conversation) judge(result *agent.Result, invalid error) error {
	if c.turn.Accept == nil {
		return invalid
	}
	if invalid != nil {
		// An agent that skipped its structured-output tool may still have said the
		// right thing, which is not worth a repair turn.
		schema, err := shape.Compile(c.turn.Schema)
		if err != nil {
			return err
		}
		if result.Structured, err = schema.Extract(result.Text); err != nil {
			return invalid
		}
	}
	if err := c.turn.Accept(result.Structured); err != nil {
		return agent.Errorf(agent.OutputInvalid, "%v", err)
	}
	return nil
}

// recover readies another invocation after a failure, or returns the error that
// ends the attempt.
func (c *conversation) recover(ctx context.Context, result agent.Result, failure *agent.Error) (record.Purpose, error) {
	switch {
	case failure.Code == agent.OutputInvalid && c.turn.Schema != nil:
		if c.repaired {
			return "", agent.Errorf(agent.OutputInvalid, "the %s's reply was not valid, even after a repair turn: %s", c.Step, failure.Message)
		}
		c.repaired, c.turn = true, c.turn.Repair(result.Text, errors.New(failure.Message))
		c.warn("the reply was not valid, asking again: " + failure.Message)
		return record.PurposeRepair, nil

	case failure.Code == agent.SessionLost && !c.restarted, failure.Code == agent.ContextOverflow && !c.restarted && c.seat.Briefed:
		c.restarted, c.seat.Session, c.seat.Briefed = true, agent.Session{}, false
		memory := "with the full context"
		if c.Step == flow.Agent {
			memory = "with this prompt alone"
		}
		c.notice(fmt.Sprintf("the %s's conversation could not go on (%s), so a new one was started %s", c.Step, failure.Message, memory))
		return record.PurposeRetry, nil

	case failure.Code == agent.LimitReached && c.State.Settings.Sharers > 1 && result.Turns > 0:
		// It has used up its share, which need not be the whole budget.
		return record.PurposeRetry, nil

	case !failure.Retryable || c.retries == len(c.Backoff):
		return "", failure

	case failure.Code == agent.Stalled:
		// Each stall costs a whole idle limit, and a person who asked for one turn is waiting.
		if c.stalled || c.Step == flow.Agent {
			return "", failure
		}
		c.stalled = true
	}
	return record.PurposeRetry, c.backOff(ctx, failure)
}

func (c *conversation) backOff(ctx context.Context, failure *agent.Error) error {
	wait := max(c.Backoff[c.retries], time.Until(failure.ResetAt))
	if c.retries, c.waited = c.retries+1, c.waited+wait; c.waited > maxBackoff {
		if !failure.ResetAt.IsZero() {
			// A limit that lifts only much later is a quota by another name.
			return &agent.Error{Code: agent.QuotaExhausted, Message: failure.Message, ResetAt: failure.ResetAt}
		}
		return failure
	}
	c.warn(fmt.Sprintf("%s; trying again in %s", failure.Message, wait.Round(time.Millisecond)))
	if err := c.Save(c.seat); err != nil {
		return err
	}
	return pause.For(ctx, wait)
}

func (c *conversation) warn(message string) {
	c.Emit(agent.Event{Type: agent.Status, Level: agent.Warning, Message: message})
}
