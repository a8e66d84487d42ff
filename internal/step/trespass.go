package step

import (
	"context"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// watchRepository returns a function that says what has changed, since this
// call, in a repository's refs, configuration and hooks.
func watchRepository(ctx context.Context, repo *workspace.Repo) (func() ([]string, error), error) {
	before, err := repo.Guard(ctx)
	return func() ([]string, error) {
		after, err := repo.Guard(context.WithoutCancel(ctx))
		if err != nil {
			return nil, err
		}
		return before.Diff(after), nil
	}, err
}

func (w *work) trespass(place string, changes []string) *agent.Error {
	return agent.Errorf(record.BoundaryViolated, "%s changed while the %s, who may not change it, was at work: %s",
		place, w.Step, text.Cut(strings.Join(changes, ", "), 500))
}
