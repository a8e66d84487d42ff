package millrun

import (
	"maps"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/record"
)

// cast gives a role the default agent if it names none.
func cast(agents *roster.Roster, role record.Role) (_ record.Role, err error) {
	if role.Agent == "" {
		role.Agent, err = agents.Default()
	}
	return role, err
}

// admit refuses a run that any of its agents could not perform as asked, so
// that it fails before a model is paid rather than half way.
func admit(agents *roster.Roster, state *flow.State) error {
	settings := state.Settings
	if err := refuseSecretModels(agents.Env, settings); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Roles)) {
		role := settings.Roles[name]
		casts := []record.Role{role}
		if role.StrongerModel != "" {
			casts = append(casts, record.Role{Agent: role.Agent, Model: role.StrongerModel, Effort: role.Effort})
		}
		for _, fallback := range role.Fallback {
			casts = append(casts, record.Role{Agent: fallback})
		}
		if name == flow.Developer {
			casts = append(casts, settings.Rivals...)
		}
		for _, cast := range casts {
			if err := step.Admit(agents, settings, name, cast); err != nil {
				return err
			}
		}
	}
	return nil
}

// admitHere is admit for the process that is asked for a run. The agents of a
// roaming one are its worker's, and need not be on this machine.
func admitHere(agents *roster.Roster, state *flow.State) error {
	if state.Roams() {
		return refuseSecretModels(agents.Env, state.Settings)
	}
	return admit(agents, state)
}

// refuseSecretModels catches a key that was given where a model's name belongs.
// It could not be stored masked, since a resume needs the name as it was given.
func refuseSecretModels(env []string, settings *record.Settings) error {
	var models []string
	for _, role := range settings.Roles {
		models = append(models, role.Model, role.StrongerModel)
	}
	for _, rival := range settings.Rivals {
		models = append(models, rival.Model, rival.StrongerModel)
	}
	mask := redact.New(env)
	for _, model := range models {
		if masked := mask.String(model); masked != model {
			return agent.Errorf(record.InvalidInput, "the model %q looks like a secret, and a run stores its models' names", masked).
				WithHint("name a model, and give the agent its key in an environment variable")
		}
	}
	return nil
}
