package millrun

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/spec"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// readChange reads a person's OpenSpec change as it is in their checkout, and
// returns it with the ticket that it amounts to.
func readChange(repo *workspace.Repo, name, ticket string) (*spec.Change, string, error) {
	change, err := spec.ReadChange(os.DirFS(repo.Root), name)
	if err != nil {
		return nil, "", agent.AsError(err, record.InvalidInput)
	}
	// An archive can keep bytes that are not UTF-8, but no agent can be told them.
	for _, file := range slices.Sorted(maps.Keys(change.Files)) {
		if content := change.Files[file]; path.Ext(file) == ".md" {
			if _, err := text.Read(bytes.NewReader(content), len(content)); err != nil {
				return nil, "", agent.Errorf(record.InvalidInput, "%s of the change %s %v", file, name, err)
			}
		}
	}
	draft := change.Draft()
	ticket = cmp.Or(ticket, "Implement "+name) + "\n\n" + draft.Proposal
	for _, delta := range draft.Deltas {
		ticket += "\n\nThe spec of " + delta.Capability + " changes as follows.\n\n" + delta.Text
	}
	return change, ticket, nil
}

// planFromChange makes a person's change the run's plan, once its merge has been rehearsed.
func planFromChange(ctx context.Context, repo *workspace.Repo, state *flow.State, change *spec.Change) error {
	draft := change.Draft()
	if len(draft.Tasks) == 0 {
		draft.Tasks = []string{"Make the code meet the change's proposal and requirements"}
	}
	plan := &record.Plan{Confidence: "high", Name: role.Slug(change.Name), Design: draft.Design, Tasks: draft.Tasks, Criteria: change.Criteria()}
	plan.Proposal = "Carries out the OpenSpec change " + change.Name + "."
	if len(plan.Criteria) == 0 {
		plan.Criteria = draft.Tasks
	}
	state.Settings.Change = (*record.SpecChange)(change)
	files, err := repo.Files(ctx, state.Base.Tree)
	if err != nil {
		return err
	}
	if _, _, err := step.SpecWrites(repo.FS(ctx, state.Base.Tree, files), &state.Run, plan); err != nil {
		return agent.Errorf(record.InvalidInput, "the change %s cannot be merged into the specs of %s:\n%v", change.Name, state.Base.Ref, err)
	}
	state.Plan, state.Progress.Planned = plan, true
	return nil
}
