package step

import (
	"context"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// watchRepositories returns a function that says what has changed, since this
// call, in their refs, configuration and hooks.
func watchRepositories(ctx context.Context, repos ...*workspace.Repo) (_ func() ([]string, error), err error) {
	before := make([]workspace.Fingerprint, len(repos))
	for i, repo := range repos {
		if before[i], err = repo.Guard(ctx); err != nil {
			return nil, err
		}
	}
	return func() (changes []string, _ error) {
		for i, repo := range repos {
			after, err := repo.Guard(context.WithoutCancel(ctx))
			if err != nil {
				return nil, err
			}
			changes = append(changes, before[i].Diff(after)...)
		}
		return changes, nil
	}, nil
}

func (w *work) trespass(place string, changes []string) *agent.Error {
	return agent.Errorf(record.BoundaryViolated, "%s changed while the %s, who may not change it, was at work: %s",
		place, w.Step, text.Cut(strings.Join(changes, ", "), 500))
}
