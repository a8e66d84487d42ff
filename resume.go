package millrun

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// ResumeOptions says what a person has decided since a run stopped.
type ResumeOptions struct {
	Watch

	// Queue records the request, leaves the run for [Runtime.Work] and returns at
	// once. If the run is queued already, the error is [ErrBusy]. With a [Database]
	// the run itself decides: one that was queued at its start goes back to the
	// workers, and one whose files are on this machine is driven by the call.
	Queue bool
	// WaitID, if set, is the id of the wait that the decision is about. Should
	// the run have moved on to another, the request is refused.
	WaitID string
	// Answer answers the open question, in at most 20,000 characters.
	Answer string
	// Approve opens the gate that the run waits at: "plan" or "archive". It
	// covers only the plan or tree that [Run.Waiting] names.
	Approve []string
	// Reject sends the work back from that gate, with Note saying why.
	Reject string
	Note   string
	// Accept lets findings stand, by their ids. To send them back to the
	// developer instead, set Reject to "verify".
	Accept []string
	// Revise reopens a finished run for more work on the same branch.
	Revise string

	// Recover lets a step that died while it could write go on, with its
	// partial edits. It names the step, or is "all".
	Recover []string
	// Discard rolls those edits back first. They stay reachable under a ref.
	Discard bool
	// Invalidate redoes steps and all that follows them, files included.
	Invalidate []string

	// Checks and Setup replace the run's unless they are nil.
	Checks []string
	Setup  []string
	// Agent takes over every role, and Developer or Reviewer that one. A role that
	// names no agent keeps its own, and changes only in the fields that are set.
	Agent               string
	Developer, Reviewer Role
	// Limits that are not zero replace the run's. Budgets count from the run's start.
	Limits Limits
}

// Resume continues a run from its last committed step, and returns when it next
// waits or ends. Finished steps are not repeated, but evidence is checked again:
// an edit by hand, other checks or another toolchain mean a fresh verification
// and review. The developer gets fresh attempts.
//
// A step that died while it could write is never repeated unless opts.Recover
// names it. If another live process drives the run, the error is [ErrBusy].
// After any refusal the run is as it was. A nil opts means the defaults.
func (r *Runtime) Resume(ctx context.Context, id string, opts *ResumeOptions) (*Run, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &ResumeOptions{})

	flags := &config.Project{Checks: opts.Checks, Setup: opts.Setup, Limits: opts.Limits.layer()}
	if err := flags.Validate(); err != nil {
		return nil, err
	}
	roles := map[string]Role{flow.AnyRole: {Agent: opts.Agent}, flow.Developer: opts.Developer, flow.Reviewer: opts.Reviewer}
	maps.DeleteFunc(roles, func(_ string, role Role) bool { return reflect.ValueOf(role).IsZero() })
	driver, err := r.engine.Resume(ctx, id, &flow.Request{
		Roles: roles,
		Now:   time.Now(), Answer: r.mask.String(opts.Answer), Note: r.mask.String(opts.Note), Revise: r.mask.String(opts.Revise),
		Approve: opts.Approve, Accept: opts.Accept, Reject: opts.Reject, Recover: opts.Recover, Discard: opts.Discard, Invalidate: opts.Invalidate,
		Checks: opts.Checks, Setup: opts.Setup, Limits: flags.Limits.Record(),
	})
	if err != nil {
		return nil, err
	}
	state := driver.State()
	agents, err := r.roster()
	switch {
	case opts.WaitID != "" && (state.Waiting == nil || state.Waiting.ID != opts.WaitID):
		err = agent.Errorf(record.InvalidInput, "run %s has moved on since it asked", id).WithHint("see what it needs now: millrun status %s", id)
	case err == nil && (opts.Limits != (Limits{}) || len(roles) > 0):
		// A missing agent, or a limit that cannot be measured, would be stored, and fail every later resume.
		err = admitHere(agents, state)
	}
	if err != nil {
		driver.Release()
		return nil, err
	}
	// A roaming run is its workers' to drive.
	return r.carryOn(ctx, driver, placement{queue: opts.Queue || state.Roams()}, &opts.Watch)
}

// carryOn drives or queues a stored run. A delivery that is refused leaves the
// run succeeded, so it is reported as the call's error.
func (r *Runtime) carryOn(ctx context.Context, driver *engine.Driver, place placement, watch *Watch) (*Run, error) {
	state := driver.State()
	// On a cluster, what needs this machine's files is done here and now.
	if r.roams(place) && (!state.Roams() || state.Landing()) {
		place.queue = false
	}
	if r.roams(place) {
		return r.requeue(ctx, driver)
	}
	performer, err := r.performerOf(ctx, state)
	if err != nil {
		driver.Release()
		return nil, err
	}
	if place.queue {
		return r.requeue(ctx, driver)
	}
	run, err := r.drive(ctx, driver, performer, watch)
	if refusal := driver.State().Progress.Refusal; err == nil && refusal != nil {
		return nil, refusal
	}
	return run, err
}

// performerOf returns what drives a stored run, with the agents as they are configured now.
func (r *Runtime) performerOf(ctx context.Context, state *flow.State) (*step.Performer, error) {
	agents, err := r.roster()
	if err != nil {
		return nil, err
	}
	performer := &step.Performer{Roster: agents, Prompt: state.Settings.Prompt}
	if state.Kind != record.KindRun && (state.Commit == "" || state.Progress.Order != nil) {
		performer.Repos, err = r.repositoriesOf(ctx, state)
	}
	return performer, err
}

// Cancel stops a run from any process, and returns it once none of its
// processes is left. Its edits are kept, and it can be resumed.
func (r *Runtime) Cancel(ctx context.Context, id string) (*Run, error) {
	run, err := r.signal(ctx, id, store.Signal{Kind: store.Cancel})
	if err != nil {
		return nil, err
	}
	// A goal that had no owner may have tasks at work on a cluster.
	children, err := r.store.QueuedChildren(ctx, id)
	for _, child := range children {
		_, failure := courier{Runtime: r}.Recall(ctx, child)
		err = errors.Join(err, failure)
	}
	return run, err
}

// Pause asks a run to wait once the step under way has ended. It returns when
// the request is recorded, which may be before the run waits.
func (r *Runtime) Pause(ctx context.Context, id string) (*Run, error) {
	return r.signal(ctx, id, store.Signal{Kind: store.Pause})
}

// Steer adds guidance, of at most 20,000 characters, that every later agent
// turn sees. A run does not finish before an agent has seen it.
func (r *Runtime) Steer(ctx context.Context, id, guidance string) (*Run, error) {
	if err := flow.CheckNote("the guidance", guidance, record.InvalidInput); err != nil {
		return nil, err
	}
	return r.signal(ctx, id, store.Signal{Kind: store.Steer, Text: r.mask.String(guidance)})
}

// signalPatience is how long a run's owner has to act on a signal.
const signalPatience = time.Minute

func (r *Runtime) signal(ctx context.Context, id string, signal store.Signal) (*Run, error) {
	limited, cancel := context.WithTimeout(ctx, signalPatience)
	defer cancel()
	if err := r.engine.Signal(limited, id, signal); err != nil {
		if limited.Err() != nil && ctx.Err() == nil {
			return nil, agent.Errorf(record.Busy, "the process that drives run %s has not acted on the %s for a minute", id, signal.Kind).
				WithHint("it may be suspended, and will act when it wakes; to see which it is: millrun store lock")
		}
		return nil, err
	}
	return r.Get(ctx, id)
}
