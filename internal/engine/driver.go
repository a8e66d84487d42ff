package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// Driver is one process's hold on one run.
type Driver struct {
	// OnStored, if set, is called once the first transition is in the store.
	OnStored func()

	engine *Engine
	claim  *store.Claim
	flow   flow.Flow

	// mu guards everything below, which jobs change while the loop waits.
	mu    sync.Mutex
	state *flow.State
	// next collects what the coming commit will store besides the state.
	next store.Transition
	// places finds a step by its id.
	places  map[string]int
	running map[string]*Job
	// noticed is how many of the run's notices have been announced.
	noticed int
	// clock is when the run's active time was last brought up to date.
	clock time.Time
	// heartbeat brings about a commit when no transition has, and due is when.
	heartbeat *time.Timer
	due       time.Time
	// leaving ends once this process is to give the run up: see [Driver.HandOver].
	leaving context.Context
	leave   context.CancelFunc
	// span is this drive's, and ended are the attempts that have none yet.
	span  trace.Span
	ended []ended
	// spent is what this process's invocations have used.
	spent agent.Usage
	// settled is the usage of the run's own invocations that are not under way.
	settled agent.Usage
}

func (e *Engine) newDriver(claim *store.Claim, logic flow.Flow, state *flow.State) *Driver {
	d := &Driver{
		engine: e, claim: claim, flow: logic, state: state,
		places: map[string]int{}, running: map[string]*Job{}, spent: agent.NoUsage(), settled: state.Usage,
		heartbeat: time.NewTimer(time.Hour),
	}
	d.leaving, d.leave = context.WithCancel(claim.Held())
	state.Epoch = max(claim.Epoch(), 1)
	for i, step := range state.Steps {
		d.places[step.ID] = i
	}
	if len(state.Rivals) > 0 {
		d.settled = agent.NoUsage()
		for _, step := range state.Steps {
			d.settled = d.settled.Add(step.Usage)
		}
	}
	return d
}

// State returns the run as it will be driven.
func (d *Driver) State() *flow.State { return d.state.View() }

// Relocate says where the run's agents work under this owner.
func (d *Driver) Relocate(worktree string) { d.state.Worktree = worktree }

// Sequence returns the number of the run's last event so far.
func (d *Driver) Sequence() int64 { return d.claim.Sequence() }

// Release gives the run up. It must be called exactly once.
func (d *Driver) Release() {
	d.heartbeat.Stop()
	d.claim.Release()
}

// finished is a job with its outcome.
type finished struct {
	job     *Job
	outcome *flow.Outcome
}

// Drive runs steps until the run waits or ends; ending ctx cancels it. An error
// means that the store failed: the run is left as a crash would leave it.
func (d *Driver) Drive(ctx context.Context, performer Performer) (*record.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The loop may be stuck on the store just when the agents must stop.
	defer context.AfterFunc(d.claim.Held(), cancel)()
	results := make(chan finished)
	d.mu.Lock()
	defer d.mu.Unlock()

	d.state.InvocationUsage = &d.spent
	if d.settledForGood() {
		return &d.state.Run, nil
	}
	ctx, endSpan := d.startSpan(ctx)
	defer endSpan()
	err := d.begin(ctx, cancel)
	for err == nil {
		var stopped bool
		if stopped, err = d.advance(ctx, performer, results); stopped && err == nil {
			return &d.state.Run, nil
		}
		if err == nil {
			err = d.await(ctx, cancel, results)
		}
	}
	cancel()
	for len(d.running) > 0 {
		d.mu.Unlock()
		done := <-results
		d.mu.Lock()
		delete(d.running, done.job.Step)
	}
	return nil, err
}

// settledForGood reports whether the run has succeeded, and nothing more is asked of it.
func (d *Driver) settledForGood() bool {
	decision := d.flow.Next(d.state)
	return d.state.Status == record.Succeeded && len(decision.Ready) == 0 && decision.Wait == nil
}

func (d *Driver) begin(ctx context.Context, cancel context.CancelFunc) error {
	d.clock = time.Now()
	d.state.Status, d.state.Waiting, d.state.Error = record.Running, nil, nil
	d.narrate(record.Payload{Type: agent.RunStarted, Usage: new(d.state.Usage)})
	if d.claim.Epoch() == 0 {
		return nil
	}
	return d.handleSignals(ctx, cancel, "")
}

// advance commits one transition: the outcomes so far, and either the start of
// what is ready or the run's stop. Steps are launched only once it is synced.
func (d *Driver) advance(ctx context.Context, performer Performer, results chan<- finished) (stopped bool, err error) {
	decision := d.flow.Next(d.state)
	if ctx.Err() != nil && (len(decision.Ready) > 0 || decision.Wait != nil || decision.Error != nil) {
		decision = flow.Decision{Error: errCancelled()}
	}
	handOver := d.leaving.Err() != nil && len(decision.Ready) > 0
	if handOver {
		decision.Ready = nil
	}

	var launch []*Job
	for _, task := range decision.Ready {
		if d.running[task.Step] == nil {
			launch = append(launch, d.startAttempt(task))
		}
	}
	if len(decision.Ready) == 0 {
		if stopped = len(d.running) == 0; stopped && handOver {
			d.state.HandOver()
			d.queue()
		} else if stopped {
			d.conclude(decision)
		}
		d.abandonBackground()
	}
	if err := d.commit(); err != nil {
		for _, job := range launch {
			delete(d.running, job.Step)
		}
		return false, err
	}
	for _, job := range launch {
		jobCtx, cancel := context.WithCancel(ctx)
		job.cancel, job.State = cancel, d.state.View()
		go func() {
			defer cancel()
			outcome := performer.Perform(jobCtx, job)
			switch {
			case outcome.Err == nil:
			case jobCtx.Err() != nil:
				outcome.Err = errCancelled()
			case outcome.Err.Code == agent.Cancelled:
				outcome.Err = agent.Errorf(record.Stopped, "the agent was stopped by something other than millrun")
			}
			results <- finished{job, outcome}
		}()
	}
	return stopped, nil
}

// abandonBackground stops background work once nothing else is under way.
func (d *Driver) abandonBackground() {
	jobs := slices.Collect(maps.Values(d.running))
	if !slices.ContainsFunc(jobs, func(job *Job) bool { return !job.background }) {
		for _, job := range jobs {
			job.cancel()
		}
	}
}

// await blocks until a step ends or a signal comes.
func (d *Driver) await(ctx context.Context, cancel context.CancelFunc, results <-chan finished) error {
	d.mu.Unlock()
	var done finished
	select {
	case done = <-results:
	case <-d.claim.Wake():
	case <-d.heartbeat.C:
	}
	d.mu.Lock()

	var step string
	if done.job != nil {
		step = done.job.Step
		d.finishAttempt(done)
	}
	for _, job := range d.running {
		if !job.background {
			step = job.Step
		}
	}
	// Looking at every boundary means that no step starts after a signal was sent.
	return d.handleSignals(ctx, cancel, step)
}
