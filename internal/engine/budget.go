package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// TimeLeft returns what remains of the run's time, or 0 if it has no limit. Once
// none remains the error has the code [agent.Timeout].
func (j *Job) TimeLeft() (time.Duration, error) {
	j.driver.mu.Lock()
	defer j.driver.mu.Unlock()
	return j.driver.timeLeft()
}

func (d *Driver) timeLeft() (time.Duration, error) {
	d.tick()
	limit := d.state.Settings.Limits.TimeoutMS
	if limit == 0 {
		return 0, nil
	}
	if d.state.ActiveMS >= limit {
		return 0, agent.Errorf(agent.Timeout, "the run has used its time limit of %s", record.Duration(limit))
	}
	return record.Duration(limit - d.state.ActiveMS), nil
}

// Reserve records an invocation before it is launched, and returns what it may
// spend. If the budget is gone the error has the code [agent.LimitReached] or
// [agent.Timeout]. Every Reserve that succeeds must be followed by [Job.Settle].
func (j *Job) Reserve(ctx context.Context, invocation record.Invocation) (agent.Limits, error) {
	d := j.driver
	budget := j.State.Settings.Limits
	capped := budget.Turns > 0 || budget.Tokens > 0 || budget.CostUSD > 0
	if capped {
		d.engine.reserving.Lock()
		defer d.engine.reserving.Unlock()
		if j.State.Settings.Sharers > 1 {
			release, err := d.engine.Store.BudgetTurn(ctx, cmp.Or(j.State.Parent, j.State.ID))
			if err != nil {
				return agent.Limits{}, err
			}
			defer release()
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()

	timeLeft, err := d.timeLeft()
	if err != nil {
		return agent.Limits{}, err
	}
	limits := agent.Limits{Timeout: timeLeft, Idle: record.Duration(budget.IdleMS)}
	if capped {
		if err := d.allot(ctx, &limits); err != nil {
			return agent.Limits{}, err
		}
	}

	invocation.Usage, invocation.Open = agent.UnknownUsage(), true
	step := d.edit(j.Step)
	attempt := lastAttempt(step)
	attempt.Invocations = append(attempt.Invocations, invocation)
	j.reserved, j.used = &limits, agent.UnknownUsage()
	d.total(step)
	return limits, d.commit()
}

// allot gives an invocation its share of what the run and its kin have not spent
// or reserved. One that uses its share up may ask again.
func (d *Driver) allot(ctx context.Context, limits *agent.Limits) error {
	kin, err := d.engine.Store.HeldByKin(ctx, d.state.ID, cmp.Or(d.state.Parent, d.state.ID))
	if err != nil {
		return err
	}
	own, budget := d.held(), d.state.Settings.Limits
	if budget.Turns > 0 {
		if limits.Turns = budget.Turns - own.Turns - kin.Turns; limits.Turns <= 0 {
			return agent.Errorf(agent.LimitReached, "the run has used %d of its %d turns", own.Turns+kin.Turns, budget.Turns)
		}
	}
	if budget.Tokens > 0 {
		if limits.Tokens = budget.Tokens - own.Tokens - kin.Tokens; limits.Tokens <= 0 {
			return agent.Errorf(agent.LimitReached, "the run has used %d of its %d tokens", own.Tokens+kin.Tokens, budget.Tokens)
		}
	}
	if budget.CostUSD > 0 {
		if limits.CostUSD = budget.CostUSD - own.CostUSD - kin.CostUSD; limits.CostUSD <= 0 {
			return agent.Errorf(agent.LimitReached, "the run has spent $%.4g of its $%.4g", own.CostUSD+kin.CostUSD, budget.CostUSD)
		}
	}
	if sharers := d.state.Settings.Sharers; sharers > 1 {
		limits.Turns = (limits.Turns + sharers - 1) / sharers
		limits.Tokens = (limits.Tokens + int64(sharers) - 1) / int64(sharers)
		limits.CostUSD /= float64(sharers)
	}
	return nil
}

// held is what the run has spent, as far as is known, and has reserved.
func (d *Driver) held() store.Spend {
	known := d.settled.Known()
	held := store.Spend{Turns: d.state.Turns, Tokens: known.Tokens(), CostUSD: known.CostUSD + d.state.PresumedUSD}
	for _, job := range d.running {
		if job.reserved != nil {
			held.Turns += job.reserved.Turns
			held.Tokens += job.reserved.Tokens
			held.CostUSD += job.reserved.CostUSD
		}
	}
	return held
}

// Progress notes what the invocation under way has used so far, which the engine
// stores within moments, so that a crash does not hand the budget out again.
func (j *Job) Progress(usage agent.Usage) {
	d := j.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	step := d.edit(j.Step)
	invocations := lastAttempt(step).Invocations
	open := &invocations[len(invocations)-1]
	open.Usage, open.Turns, j.used = usage.Partial(), open.Turns+1, usage.Partial()
	d.total(step)
	d.commitSoon()
}

// settleOrphan closes the invocation that a dead process left open in a step.
// Its usage is in the run's total already.
func (d *Driver) settleOrphan(step *record.Step) {
	invocations := lastAttempt(step).Invocations
	if len(invocations) == 0 || !invocations[len(invocations)-1].Open {
		return
	}
	open := &invocations[len(invocations)-1]
	open.Open, open.Error = false, record.Interrupted
	d.state.Turns += open.Turns
	d.presume(*open, d.state.Settings.Limits.CostUSD)
}

// presume charges a cost limit for tokens whose cost was never reported: at the
// rate that the same agent has charged in this run or, failing that, all that
// the invocation was allowed.
func (d *Driver) presume(invocation record.Invocation, allowed float64) {
	used := invocation.Usage.Known()
	if d.state.Settings.Limits.CostUSD == 0 || used.Tokens() == 0 || used.CostUSD > 0 || invocation.Usage.CostUSD != nil {
		return
	}
	priced := agent.NoUsage()
	for _, step := range d.state.Steps {
		for _, attempt := range step.Attempts {
			for _, earlier := range attempt.Invocations {
				if earlier.Agent == invocation.Agent && earlier.Usage.CostUSD != nil {
					priced = priced.Add(earlier.Usage)
				}
			}
		}
	}
	if known := priced.Known(); known.Tokens() > 0 {
		allowed = known.CostUSD / float64(known.Tokens()) * float64(used.Tokens())
	}
	d.state.PresumedUSD += allowed
}

// Settle replaces the reservation with what the invocation used, and moves the
// role's conversation on. The next commit stores both.
func (j *Job) Settle(invocation record.Invocation, seat flow.Seat) {
	d := j.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	step := d.edit(j.Step)
	invocations := lastAttempt(step).Invocations
	invocations[len(invocations)-1] = invocation
	d.presume(invocation, j.reserved.CostUSD)
	j.reserved = nil
	d.spent, d.settled = d.spent.Add(invocation.Usage), d.settled.Add(invocation.Usage)
	d.state.Turns += invocation.Turns
	d.total(step)

	d.state.SetSeat(j.Step, seat)
	if seat.Session.Total != nil {
		d.next.Conversations = append(d.next.Conversations, seat.Session)
	}
}

// total recomputes a step's sums and the run's. An invocation under way counts
// as a lower bound, which is what it stays if this process dies.
func (d *Driver) total(step *record.Step) {
	step.Calls, step.Usage = 0, agent.NoUsage()
	for _, attempt := range step.Attempts {
		for _, invocation := range attempt.Invocations {
			step.Calls++
			step.Usage = step.Usage.Add(invocation.Usage)
		}
	}
	d.state.Usage = d.settled
	for _, rival := range d.state.Rivals {
		d.state.Usage = d.state.Usage.Add(rival.Usage)
	}
	for _, job := range d.running {
		if job.reserved != nil {
			d.state.Usage = d.state.Usage.Add(job.used).Partial()
		}
	}
}

// absorb makes what a child has spent the spending of a step's attempt.
func (d *Driver) absorb(id string, child *flow.State) {
	step := d.edit(id)
	attempt := lastAttempt(step)
	for _, own := range child.Steps {
		for _, made := range own.Attempts {
			attempt.Invocations, attempt.Owner = append(attempt.Invocations, made.Invocations...), made.Owner
		}
	}
	attempt.Run, d.next.Absorbed = child.ID, append(d.next.Absorbed, child.ID)
	d.spent, d.settled = d.spent.Add(child.Usage), d.settled.Add(child.Usage)
	d.state.Turns += child.Turns
	d.state.PresumedUSD += child.PresumedUSD
	d.total(step)
}
