package millrun

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// explained returns a run with a notice for whatever keeps it, or its tasks, in
// a cluster's queue. Those hold only for now, so they are never stored.
func (r *Runtime) explained(ctx context.Context, state *flow.State) *Run {
	if !state.Roams() || r.store.Cluster() == nil {
		return &state.Run
	}
	var queued []*flow.State
	if state.Status == Queued {
		queued = append(queued, state)
	} else if state.Status == Running && state.Kind == record.KindGoal {
		children, _ := r.store.QueuedChildren(ctx, state.ID) // The run itself has been read, which is what counts.
		for _, id := range children {
			if child, err := r.store.Get(ctx, id); err == nil && child.Status == Queued {
				queued = append(queued, child)
			}
		}
	}
	run := state.Run
	for _, waiting := range queued {
		if delay := r.delayOf(ctx, waiting); delay != "" {
			run.Notices = append(slices.Clip(run.Notices), delay)
		}
	}
	return &run
}

// delayOf says why no worker will take a queued run. It is empty if one will, or if that is not known.
func (r *Runtime) delayOf(ctx context.Context, state *flow.State) string {
	workers, err := r.store.Workers(ctx)
	if err != nil {
		return ""
	}
	what, needs := "this run", state.Needs()
	if state.Progress.Errand != nil {
		what = "task " + state.Settings.Graph.Tasks[0].ID
	}
	workers = slices.DeleteFunc(workers, func(worker record.Worker) bool { return worker.State != "working" })
	if slices.ContainsFunc(workers, needs.MetBy) {
		if setback, _ := r.store.Cluster().Setback(ctx, state.ID); setback != "" {
			return fmt.Sprintf("a worker could not begin %s, and it will be tried again: %s", what, text.Line(setback, 500))
		}
		return ""
	}
	needed := equipment(needs.Agents, needs.Labels)
	if len(workers) == 0 {
		return fmt.Sprintf("no worker is at work: %s waits for one with %s", what, needed)
	}
	var offers []string
	for _, worker := range workers {
		offer := equipment(worker.Agents, worker.Labels)
		if worker.FlowVersion != needs.Version {
			offer += " but another version of millrun, " + worker.Version
		}
		offers = append(offers, offer)
	}
	slices.Sort(offers)
	return fmt.Sprintf("no worker can take %s: it needs %s; the workers have %s", what, needed, text.Line(strings.Join(slices.Compact(offers), ", or "), 500))
}

func equipment(agents, labels []string) string {
	return fmt.Sprintf("agents %v and labels %v", agents, labels)
}
