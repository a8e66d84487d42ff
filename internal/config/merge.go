package config

import (
	"cmp"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

const (
	defaultAttempts = 3
	defaultTimeout  = 4 * time.Hour
)

// Layers are the sources of a run's settings, the weakest first.
type Layers []*Project

// Role returns who performs a role. Its Agent is empty if no layer names one.
func (layers Layers) Role(name string) record.Role {
	var role record.Role
	for _, layer := range layers {
		over := layer.Roles[name]
		if agent := cmp.Or(over.Agent, layer.Agent); agent != "" {
			if role.Agent != "" && role.Agent != agent {
				// A model's name means nothing to another agent.
				role = record.Role{Fallback: role.Fallback}
			}
			role.Agent = agent
		}
		role.Model = cmp.Or(over.Model, role.Model)
		role.Effort = cmp.Or(over.Effort, role.Effort)
		role.StrongerModel = cmp.Or(over.StrongerModel, role.StrongerModel)
		replace(&role.Fallback, over.Fallback)
	}
	return role
}

// Limits returns the limits of a run.
func (layers Layers) Limits() record.Limits {
	limits := record.Limits{Attempts: defaultAttempts, TimeoutMS: defaultTimeout.Milliseconds()}
	for _, layer := range layers {
		limits = limits.With(layer.Limits.Record())
	}
	return limits
}

// Record returns the limits in the form that a run stores.
func (l Limits) Record() record.Limits {
	return record.Limits{
		Attempts: l.Attempts, Turns: l.Turns, Tokens: l.Tokens, CostUSD: l.CostUSD,
		TimeoutMS: l.Timeout.milliseconds(), IdleMS: l.Idle.milliseconds(), CheckTimeoutMS: l.CheckTimeout.milliseconds(),
	}
}

// Workflow returns an implementation's settings, short of its ticket and roles.
// Checks and Setup are nil if no layer sets them.
func (layers Layers) Workflow() *record.Settings {
	settings := &record.Settings{
		Limits: layers.Limits(), Permission: agent.WorkspaceWrite,
		Floors: record.Floors{Score: lowestScore, Security: lowestSecurity, Aspect: lowestAspect},
		Gates:  record.Gates{LowConfidence: "ask"},
	}
	for _, layer := range layers {
		replace(&settings.Checks, layer.Checks)
		replace(&settings.Setup, layer.Setup)
		replace(&settings.Copy, layer.Copy)
		settings.ParallelChecks = *cmp.Or(layer.ParallelChecks, &settings.ParallelChecks)
		replace(&settings.Gates.ApproveBefore, layer.Gates.ApproveBefore)
		settings.Gates.LowConfidence = cmp.Or(layer.Gates.LowConfidence, settings.Gates.LowConfidence)
		settings.Floors = record.Floors{
			Score:    cmp.Or(layer.Review.MinScore, settings.Floors.Score),
			Security: cmp.Or(layer.Review.MinSecurity, settings.Floors.Security),
			Aspect:   cmp.Or(layer.Review.MinAspect, settings.Floors.Aspect),
		}
	}
	return settings
}

func replace(list *[]string, over []string) {
	if over != nil {
		*list = over
	}
}
