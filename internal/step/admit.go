package step

import (
	"fmt"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/record"
)

// permission returns what a step's agent may do.
func permission(settings *record.Settings, step string) agent.Permission {
	if step == flow.Architect || step == flow.Reviewer || step == flow.Planner {
		return agent.ReadOnly
	}
	return settings.Permission
}

// roleOf returns the name by which configuration and agents know a step's role.
func roleOf(step string) string {
	switch step {
	case flow.Agent:
		return config.RunRole
	case flow.Architect, flow.Reviewer, flow.Planner:
		return step
	}
	return flow.Developer
}

// Admit refuses an agent that could not perform a step as the settings ask.
func Admit(agents *roster.Roster, settings *record.Settings, step string, cast record.Role) error {
	adapter, request, err := agents.Request(roleOf(step), cast)
	if err != nil {
		return err
	}
	request.Permission, request.Schema, request.Session.ID = permission(settings, step), settings.Schema, settings.Session
	request.Limits = agent.Limits{Turns: settings.Limits.Turns, Tokens: settings.Limits.Tokens, CostUSD: settings.Limits.CostUSD}
	refusal := agent.AsError(agent.Admit(adapter, request), agent.Unsupported)
	if refusal == nil {
		return nil
	}
	if refusal.Code != agent.InvalidRequest {
		refusal.Message = fmt.Sprintf("%s (%s): %s", cast.Agent, step, refusal.Message)
	}
	return refusal
}
