package step

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/workspace"
)

// parts returns the work as each of the run's repositories sees it. With only
// one, that is the work itself.
func (w *work) parts() []*work {
	states := w.State.Parts()
	if states[0] == w.State {
		return []*work{w}
	}
	parts := make([]*work, len(states))
	for i, state := range states {
		parts[i] = &work{Performer: w.Performer, Job: w.Job, State: state, Repo: w.Repos[i], whole: w.State, outcome: &flow.Outcome{}}
	}
	return parts
}

// inEach does something in every repository, and gathers the outcomes.
func (w *work) inEach(ctx context.Context, do func(*work, context.Context) error) error {
	for _, part := range w.parts() {
		err := do(part, ctx)
		if part != w {
			if w.outcome.Candidate == nil {
				w.outcome.Candidate = maps.Clone(w.State.Progress.Candidate)
			}
			w.outcome.Absorb(part.State.PartID, part.outcome)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prefix is what the agents, who see all the repositories, put before this one's paths.
func (w *work) prefix() string {
	if w.State.PartID == "" {
		return ""
	}
	return w.State.PartID + "/"
}

// allFiles lists the candidate's files within the run's scope, as the agents know them.
func (w *work) allFiles(ctx context.Context) (all []workspace.File, err error) {
	for _, part := range w.parts() {
		files, err := part.files(ctx, part.State.Tree)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if scope := w.State.Settings.Scope; len(scope) == 0 || covered(file.Path, scope) {
				file.Path = part.prefix() + file.Path
				all = append(all, file)
			}
		}
	}
	return all, nil
}

// besideSiblings runs checks in each repository with the others' clean rooms
// beside it, at the trees that tree chooses, since one may be built against another.
func (w *work) besideSiblings(ctx context.Context, tree func(*flow.State) string, do func(*work, context.Context) error) error {
	return w.inEach(ctx, func(part *work, ctx context.Context) error {
		for _, sibling := range w.parts() {
			if sibling.State.PartID == part.State.PartID {
				continue
			}
			if _, err := sibling.enterCleanRoom(ctx, tree(sibling.State)); err != nil {
				return err
			}
		}
		return do(part, ctx)
	})
}

// strays lists what an agent has put between the repositories, where no tree holds it.
func (w *work) strays() (names []string) {
	if len(w.State.Settings.Repositories) == 0 {
		return nil
	}
	entries, _ := os.ReadDir(w.State.Worktree) // A folder that is gone fails the snapshot.
	for _, entry := range entries {
		// Agents keep folders of their own, such as .codex, wherever they stand.
		if entry.Name()[0] != '.' && !slices.ContainsFunc(w.State.Parts(), func(part *flow.State) bool { return part.PartID == entry.Name() }) {
			names = append(names, entry.Name())
		}
	}
	return names
}
