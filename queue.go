package millrun

import (
	"cmp"
	"context"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/record"
)

// enqueue leaves a claimed run for a worker.
func (r *Runtime) enqueue(ctx context.Context, driver *engine.Driver) (*Run, error) {
	run, err := driver.Enqueue()
	driver.Release()
	if err == nil {
		run = r.explained(ctx, driver.State())
	}
	select {
	case r.queued <- struct{}{}:
	default:
	}
	return run, err
}

// requeue is enqueue for a stored run, which may be on its way already.
func (r *Runtime) requeue(ctx context.Context, driver *engine.Driver) (*Run, error) {
	if state := driver.State(); state.Status == Queued {
		driver.Release()
		return nil, agent.Errorf(record.Busy, "run %s is queued already", state.ID).WithHint("to stop it: millrun cancel %s", state.ID)
	}
	return r.enqueue(ctx, driver)
}

// placement says who is to drive a new run.
type placement struct {
	queue  bool
	remote string
	labels []string
}

// roams reports whether a run that is placed so moves between machines.
func (r *Runtime) roams(place placement) bool { return place.queue && r.store.Cluster() != nil }

// place records where a new run is to be driven, and refuses one that no other machine could drive.
func (r *Runtime) place(ctx context.Context, state *flow.State, performer *step.Performer, place placement) error {
	settings := state.Settings
	state.Queue, settings.Labels = place.queue, place.labels
	switch {
	case place.queue && settings.Hosted:
		return agent.Errorf(record.InvalidInput, "a hosted run is driven by the program that owns its worktree, so it cannot be queued")
	case !r.roams(place) && (len(place.labels) > 0 || place.remote != ""):
		return agent.Errorf(record.InvalidInput, "labels and a remote are for runs that are queued for a cluster's workers").
			WithHint("set MILLRUN_DATABASE_URL, and pass --queue")
	case !r.roams(place):
		return nil
	case len(performer.Repos) != 1:
		return agent.Errorf(record.InvalidInput, "a cluster's workers take implementations and goals in one repository").WithHint("run this one here, without --queue")
	}
	if err := checkLabels(place.labels); err != nil {
		return err
	}
	name := place.remote
	if asked := settings.Publication; asked != nil {
		// A worker's mirror knows that remote alone.
		name, settings.Publication = cmp.Or(name, asked.Remote), &Publication{Into: asked.Into, Draft: asked.Draft}
	}
	remote, err := performer.Repos[0].Remote(ctx, name)
	if err != nil {
		return err
	}
	if has, err := remote.Has(ctx, state.Base.Commit); err != nil {
		return r.masked(err)
	} else if !has {
		return agent.Errorf(record.InvalidInput, "%s does not have the base, %s (%.12s), so no worker could fetch it", remote.Name, state.Base.Ref, state.Base.Commit).
			WithHint("push it, or name another with --base")
	}
	state.Base.Remote = remote.Address()
	if len(settings.Copy) > 0 {
		state.Notice("`copy` files do not travel: a worker that lacks %s in its mirror has the run wait, before it calls an agent", strings.Join(settings.Copy, ", "))
	}
	return nil
}

func checkLabels(labels []string) error {
	for _, label := range labels {
		if label == "" || checkID(label) != nil {
			return agent.Errorf(record.InvalidInput, "%.80q cannot be a label", label).WithHint("use up to 64 letters, digits, dots, - and _")
		}
	}
	return nil
}
