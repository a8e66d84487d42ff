package millrun

import (
	"context"

	"github.com/millrun/millrun/internal/step"
)

// Report describes a run as it stands, in Markdown: its ticket, plan, checks and
// review, as in the body of its pull request. What a person or an agent wrote is
// inside code fences.
func (r *Runtime) Report(ctx context.Context, id string) (string, error) {
	state, err := r.store.Get(ctx, id)
	if err != nil {
		return "", err
	}
	return step.Report(state, r.options.Home, r.options.Env), nil
}
