package web

import (
	"cmp"
	"context"
	"net/http"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func (s *site) newRun(w http.ResponseWriter, r *http.Request) error {
	return show(w, r, startView(s.dir))
}

func (s *site) start(w http.ResponseWriter, r *http.Request) error {
	f, err := readForm(r)
	if err != nil {
		return err
	}
	run, err := s.queue(r.Context(), f)
	if err != nil {
		return err
	}
	return proceed(w, r, runAddress(run.ID))
}

func (s *site) queue(ctx context.Context, f *form) (*millrun.Run, error) {
	var (
		prompt, id, dir, base = f.text("prompt"), f.text("name"), cmp.Or(f.text("dir"), s.dir), f.text("base")
		agentName, model      = f.text("agent"), f.text("model")
		checks, gates, limits = f.list("checks", "\n"), f.all("gate"), f.limits()
		labels                = f.list("labels", ",")
	)
	if f.err != nil {
		return nil, f.err
	}
	switch kind := record.Kind(f.text("kind")); kind {
	case record.KindImplement:
		return s.rt.Implement(ctx, prompt, &millrun.ImplementOptions{
			Queue: true, ID: id, Dir: dir, Base: base, Agent: agentName, Model: model, Checks: checks, ApproveBefore: gates, Limits: limits, Labels: labels,
		})
	case record.KindGoal:
		return s.rt.Goal(ctx, prompt, &millrun.GoalOptions{
			Queue: true, ID: id, Dir: dir, Base: base, Agent: agentName, Model: model, Checks: checks, ApproveBefore: gates, Limits: limits, Labels: labels,
		})
	case record.KindRun:
		if base != "" || checks != nil || gates != nil || labels != nil {
			return nil, agent.Errorf(record.InvalidInput, "a question has no base, checks, approvals or labels").WithHint("clear them, or start a ticket")
		}
		return s.rt.Run(ctx, prompt, &millrun.RunOptions{Queue: true, ID: id, Dir: dir, Agent: agentName, Model: model, Limits: limits})
	default:
		return nil, agent.Errorf(record.InvalidInput, "%q is not a kind of run", kind).WithHint("choose implement, goal or run")
	}
}
