package millrun

import (
	"context"

	"github.com/millrun/millrun/internal/check"
)

// Project is what millrun finds in a repository by itself.
type Project struct {
	Root string `json:"root"`
	// Checks and Setup are what a run on HEAD would use if none were configured.
	Checks []string `json:"checks"`
	Setup  []string `json:"setup"`
}

// Project looks at the repository that holds dir. It runs nothing but git.
func (r *Runtime) Project(ctx context.Context, dir string) (*Project, error) {
	repo, err := r.repository(ctx, dir)
	if err != nil {
		return nil, err
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	tree, err := openTree(ctx, repo, head.Tree)
	if err != nil {
		return nil, err
	}
	detected := check.Detect(tree)
	return &Project{Root: repo.Root, Checks: append([]string{}, detected.Checks...), Setup: append([]string{}, detected.Setup...)}, nil
}
