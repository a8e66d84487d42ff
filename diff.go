package millrun

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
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

	repo *workspace.Repo
	mask *redact.Masker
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
	repo, err := r.repositoryOf(ctx, state)
	if err != nil {
		return nil, err
	}
	diff := &Diff{Base: state.Base.Commit, Tree: state.Tree, Files: []FileChange{}, repo: repo, mask: r.mask}
	// Until it is planned, and during set-up, the worktree holds nobody's edits.
	editable := state.Commit == "" && state.Plan != nil && !state.Progress.NeedsSetup
	if _, err := os.Stat(state.Worktree); err == nil && editable {
		if diff.Tree, err = step.Worktree(repo, r.options.Home, state).Peek(ctx); err != nil {
			return nil, err
		}
	}
	if isTask {
		if diff.Tree, err = taskTree(state, task); err != nil {
			return nil, err
		}
	}
	changes, err := repo.Changes(ctx, diff.Base, diff.Tree)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		diff.Files = append(diff.Files, FileChange{Path: c.Path, OldPath: c.OldPath, Status: c.Status, Added: c.Added, Deleted: c.Deleted, Binary: c.Binary})
	}
	return diff, nil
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
	if err := d.repo.Patch(ctx, masked, d.Base, d.Tree, paths...); err != nil {
		return err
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

func (r *Runtime) repositoryOf(ctx context.Context, state *flow.State) (*workspace.Repo, error) {
	repo, err := r.repository(ctx, state.Dir)
	if err != nil || repo.GitDir != state.Base.Repository {
		// The run may have been started in a linked worktree that has since gone.
		if main, mainErr := r.repository(ctx, filepath.Dir(state.Base.Repository)); mainErr == nil && main.GitDir == state.Base.Repository {
			return main, nil
		}
		err = cmp.Or(err, errors.New("that folder now belongs to another repository"))
	}
	if err != nil {
		return nil, agent.Errorf(record.GitFailed, "the repository of run %s cannot be opened: %s", state.ID, agent.AsError(err, record.GitFailed).Message).
			WithHint("if it has moved, put it back at %s", state.Dir)
	}
	return repo, nil
}
