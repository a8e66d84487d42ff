package millrun

import (
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/record"
)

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
