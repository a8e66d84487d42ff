package millrun

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/inspect"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/record"
)

func (d *doctor) agents(ctx context.Context, agents *roster.Roster, layers config.Layers) {
	needed := d.roles(agents, layers)
	inspector := inspect.Inspector{Roster: agents, Home: d.runtime.options.Home, Refresh: true}
	d.report.Agents = inOrder(slices.Collect(inspector.Agents(ctx, agents.Names())), agents.Names())
	for _, info := range d.report.Agents {
		subject, problem := "agent "+info.Name, info.Problem
		_, defined := agents.User.Agents[info.Name]
		switch {
		case problem == nil:
			d.ok(subject, "%s", cmp.Or(strings.TrimSpace(info.Version+" "+info.Path), info.Billing.Endpoint, "found"))
		// A run does not probe, so an agent that fails only a probe may still work.
		case slices.Contains(needed, info.Name) && problem.Class != ProbeFailed && problem.Class != UnsupportedFlag:
			d.add(subject, HealthFailed, problem.Message, problem.Hint)
		case problem.Class != NotInstalled || defined:
			d.add(subject, HealthWarning, problem.Message, problem.Hint)
		}
		if info.Notice != "" {
			d.add(subject, HealthWarning, info.Notice, "")
		}
	}
}

// roles puts the configured roles through a run's admission, and returns the
// agents that such a run could not do without.
func (d *doctor) roles(agents *roster.Roster, layers config.Layers) (needed []string) {
	settings := layers.Workflow()
	settings.Roles = map[string]Role{}
	var casting []string
	for _, name := range []string{flow.Architect, flow.Developer, flow.Reviewer} {
		role, err := cast(agents, layers.Role(name))
		if failure := agent.AsError(err, agent.Unavailable); failure != nil && failure.Code == record.InvalidInput {
			d.add("agents", HealthWarning, "there is no default agent", failure.Hint)
			return needed
		} else if failure != nil {
			d.fail("agents", failure)
			return needed
		}
		settings.Roles[name], needed = role, append(needed, role.Agent)
		casting = append(casting, name+" "+role.Agent)
	}
	if err := admit(agents, &flow.State{Settings: settings}); err != nil {
		d.fail("agents", err)
	} else {
		d.ok("agents", "%s", strings.Join(casting, ", "))
	}
	return needed
}
