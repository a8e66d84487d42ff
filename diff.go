package millrun

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Diff is the change from a run's base to what it has made so far.
type Diff struct {
	Base  string       `json:"base"`
	Tree  string       `json:"tree"`
	Files []FileChange `json:"files"`

	parts []diffPart
	mask  *redact.Masker
}

// diffPart is one repository's share of a diff.
type diffPart struct {
	repo *workspace.Repo
	// prefix is its folder, if there are several.
	prefix, from, to string
}

// FileChange is one path in a [Diff].
type FileChange struct {
	Path string `json:"path"`
	// OldPath is set for a file that was renamed.
	OldPath string `json:"oldPath,omitempty"`
	// Status is added, modified, deleted or renamed.
	Status  string `json:"status"`
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary,omitempty"`
}

// Diff returns what a run has changed: the delivered tree, or else the worktree
// as it is now, partial edits included. It does not disturb a live run. For a
// task of a goal, with those that it depends on, id is RUN/TASK.
func (r *Runtime) Diff(ctx context.Context, id string) (*Diff, error) {
	id, task, isTask := strings.Cut(id, "/")
	state, err := r.store.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if state.Kind == record.KindRun {
		return nil, agent.Errorf(record.InvalidInput, "run %s worked in place, so it has no diff of its own", id).WithHint("see: git -C %q diff", state.Dir)
	}
	repos, err := r.repositoriesOf(ctx, state)
	if err != nil {
		return nil, err
	}
	diff, trees := &Diff{Base: state.Base.Commit, Files: []FileChange{}, mask: r.mask}, flow.Candidate{}
	for i, part := range state.Parts() {
		own := diffPart{repo: repos[i], from: part.Base.Commit}
		if part.PartID != "" {
			own.prefix = part.PartID + "/"
		}
		if isTask {
			own.to, err = taskTree(part, task)
		} else {
			own.to, err = r.currentTree(ctx, own.repo, part)
		}
		if err != nil {
			return nil, err
		}
		if err := diff.add(ctx, own); err != nil {
			return nil, err
		}
		trees[part.PartID] = own.to
	}
	diff.Tree = trees.ID()
	return diff, nil
}

// AttemptDiff returns what changed between the end of one attempt at a step and
// the end of the attempt before it, or the run's base if there is none. Attempts
// count from 1. A run over several repositories has no diff by attempt.
func (r *Runtime) AttemptDiff(ctx context.Context, id, stepID string, number int) (*Diff, error) {
	state, err := r.store.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(state.Settings.Repositories) > 0 {
		return nil, agent.Errorf(record.InvalidInput, "run %s changes several repositories, so it has no diff by attempt", id).WithHint("see the whole change: millrun diff %s", id)
	}
	part := diffPart{from: state.Base.Commit}
	if i := slices.IndexFunc(state.Steps, func(s record.Step) bool { return s.ID == stepID }); i >= 0 {
		for _, attempt := range state.Steps[i].Attempts {
			if attempt.Number < number {
				part.from = cmp.Or(attempt.Tree, part.from)
			} else if attempt.Number == number {
				part.to = attempt.Tree
			}
		}
	}
	if part.to == "" {
		return nil, agent.Errorf(record.InvalidInput, "run %s has no finished attempt %d at %q", id, number, stepID).WithHint("see its steps: millrun status %s", id)
	}
	repos, err := r.repositoriesOf(ctx, state)
	if err != nil {
		return nil, err
	}
	part.repo = repos[0]
	diff := &Diff{Base: part.from, Tree: part.to, Files: []FileChange{}, mask: r.mask}
	if err := diff.add(ctx, part); err != nil {
		return nil, err
	}
	return diff, nil
}

// currentTree returns what a run's worktree holds now, or else its candidate.
func (r *Runtime) currentTree(ctx context.Context, repo *workspace.Repo, state *flow.State) (string, error) {
	// Until it is planned, and during set-up, the worktree holds nobody's edits.
	editable := !state.Roams() && state.Commit == "" && state.Plan != nil && !state.Progress.NeedsSetup
	if _, err := os.Stat(state.Worktree); err != nil || !editable {
		return state.Tree, nil //nolint:nilerr // A worktree that is gone has its last snapshot.
	}
	return step.Worktree(repo, r.options.Home, state).Peek(ctx)
}

func (d *Diff) add(ctx context.Context, part diffPart) error {
	changes, err := part.repo.Changes(ctx, part.from, part.to)
	for _, c := range changes {
		if c.OldPath != "" {
			c.OldPath = part.prefix + c.OldPath
		}
		d.Files = append(d.Files, FileChange{Path: part.prefix + c.Path, OldPath: c.OldPath, Status: c.Status, Added: c.Added, Deleted: c.Deleted, Binary: c.Binary})
	}
	d.parts = append(d.parts, part)
	return err
}

// taskTree returns a task's partial edits if it has any, and else its result.
func taskTree(state *flow.State, id string) (string, error) {
	name := flow.StepOf(id)
	tree := state.Progress.Tasks[name].Partial
	for _, step := range state.Steps {
		if step.ID == name && step.Status == record.StepSucceeded && tree == "" {
			tree = step.Attempts[len(step.Attempts)-1].Tree
		}
	}
	if tree == "" || state.Task(name) == nil {
		return "", agent.Errorf(record.InvalidInput, "run %s has no task %q with edits on record", state.ID, id).WithHint("see its tasks: millrun status %s", state.ID)
	}
	return tree, nil
}

// WritePatch writes the unified diff, of the given paths if there are any, with
// secrets masked.
func (d *Diff) WritePatch(ctx context.Context, w io.Writer, paths ...string) error {
	masked := maskingWriter{w, d.mask.Stream()}
	for _, part := range d.parts {
		var own []string
		for _, path := range paths {
			if inside, ok := strings.CutPrefix(strings.TrimSuffix(path, "/")+"/", part.prefix); ok {
				own = append(own, "./"+strings.TrimSuffix(inside, "/"))
			}
		}
		if len(own) == 0 && len(paths) > 0 {
			continue
		}
		if part.prefix != "" {
			if _, err := io.WriteString(masked, "# In "+part.prefix+"\n"); err != nil {
				return err
			}
		}
		if err := part.repo.Patch(ctx, masked, part.from, part.to, own...); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, masked.stream.Flush())
	return err
}

type maskingWriter struct {
	to     io.Writer
	stream *redact.Stream
}

func (m maskingWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(m.to, m.stream.Write(string(p)))
	return len(p), err
}
