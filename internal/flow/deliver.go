package flow

import (
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// The steps that take a run's commit beyond its own branch. Each looks at what
// exists before it acts, so one that was interrupted is simply run again.
const (
	// Land merges the commit into a local branch.
	Land = "land"
	// Publish pushes it and opens a pull request.
	Publish = "publish"
)

// Order is a delivery that a person has asked for. It is stored before anything
// is done about it, and until it has been carried out or refused.
type Order struct {
	// Publication is nil for a local merge, which the other fields are about.
	Publication *record.Publication `json:"publication,omitempty"`
	Into        string              `json:"into,omitempty"`
	// Dir is where a roaming run's merge was asked for.
	Dir string `json:"dir,omitempty"`
	// Accept names findings about the merged tree that may stand.
	Accept []string `json:"accept,omitempty"`
}

func (o *Order) step() string {
	if o.Publication != nil {
		return Publish
	}
	return Land
}

// Landing reports whether a merge into a local branch is owed.
func (s *State) Landing() bool { return s.Progress.Order != nil && s.Progress.Order.step() == Land }

// delivering carries out orders once the flow within it has made a commit.
type delivering struct{ Flow }

func (d delivering) Next(s *State) Decision {
	order := s.Progress.Order
	switch {
	case order != nil && underWay(s, order.step()):
		return ready(order.step())
	case underWay(s, Push):
		return ready(Push)
	case !delivered(s):
		return d.Flow.Next(s)
	case order == nil && !unpushed(s):
		return Decision{}
	}
	if decision, ok := stopped(s); ok {
		return decision
	}
	if unpushed(s) {
		return ready(Push)
	}
	return ready(order.step())
}

func (d delivering) Apply(s *State, step string, outcome *Outcome) Verdict {
	p := &s.Progress
	if step == Push {
		return pushed(s, outcome)
	}
	if step != Land && step != Publish {
		verdict := d.Flow.Apply(s, step, outcome)
		// An order is for one commit. Only the settings ask for every revision.
		if p.Order = nil; delivered(s) && s.Settings.Publication != nil {
			p.Order = &Order{Publication: s.Settings.Publication}
		}
		return verdict
	}

	for _, pull := range outcome.PullRequests {
		s.PullRequests = slices.DeleteFunc(slices.Clone(s.PullRequests), func(known record.PullRequest) bool { return known.URL == pull.URL })
		s.PullRequests = append(s.PullRequests, pull)
	}
	for _, merge := range outcome.Merges {
		if !slices.ContainsFunc(s.Merges, func(known record.Merge) bool {
			return known.Repository == merge.Repository && known.Into == merge.Into && known.Commit == merge.Commit
		}) {
			s.Merges = append(slices.Clip(s.Merges), merge)
		}
	}
	if outcome.Err != nil {
		return undelivered(s, step, outcome.Err)
	}
	p.Order = nil
	return succeeded(outcome.Summary)
}

// undelivered keeps the order if time may mend what went wrong. Otherwise the
// order is dropped: the run's own work is as good as it was.
func undelivered(s *State, step string, err *agent.Error) Verdict {
	p := &s.Progress
	switch {
	case err.Code == record.ForgeRateLimited:
		p.Hold, p.HoldCause = s.wait(record.NeedQuota, step, err.Message), err
		p.Hold.Until = err.ResetAt
		return Verdict{record.StepPaused, err.Message}
	case err.Code == record.ForgeUnavailable:
		p.Hold, p.HoldCause = s.wait(record.NeedEnvironment, step, err.Message), err
		p.Hold.Until = err.ResetAt
		return Verdict{record.StepBlocked, err.Message}
	case err.Code == agent.Cancelled, err.Code == agent.Timeout, step == Publish && s.Settings.Publication != nil:
		return troubled(s, step, err)
	}
	p.Order, p.Refusal = nil, err
	return Verdict{record.StepFailed, err.Message}
}

func (d delivering) Resume(s *State, r *Request) error {
	p := &s.Progress
	switch {
	case r.Order != nil:
		if err := s.CheckDeliverable(); err != nil {
			return err
		}
		if p.Order != nil && p.Order.step() != r.Order.step() {
			s.Notice("the unfinished %s step was dropped in favour of %s", p.Order.step(), r.Order.step())
		}
		// The worktree may have been cleaned away, which matters if the run is steered.
		p.Order, p.Prepared = r.Order, false
		return r.reopen(s, Developer)
	case delivered(s) && s.Status != record.Succeeded && r.Revise == "" && len(r.Invalidate) == 0 && r.Checks == nil && r.Setup == nil:
		// Only the delivery is left, so the commit stands.
		return (&Request{Limits: r.Limits, Roles: r.Roles}).reopen(s, Developer)
	}
	return d.Flow.Resume(s, r)
}

// CheckDeliverable refuses a run that has no commit of its own to deliver.
func (s *State) CheckDeliverable() error {
	switch {
	case s.Kind == record.KindRun:
		return agent.Errorf(record.InvalidInput, "run %s worked in place, so it has no branch to deliver", s.ID)
	case s.Settings.Hosted:
		return agent.Errorf(record.InvalidInput, "run %s is hosted: the program that owns its worktree delivers it", s.ID)
	case s.Parent != "":
		return agent.Errorf(record.InvalidInput, "run %s is a candidate", s.ID).WithHint("deliver the run that chose among them: %s", s.Parent)
	case !delivered(s), unpushed(s):
		return agent.Errorf(record.InvalidInput, "run %s has no commit to deliver", s.ID).WithHint("see where it stands: millrun status %s", s.ID)
	}
	return nil
}
