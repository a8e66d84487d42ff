package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/guard"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// answerBytes is how much of a task's answer the run keeps. The log has it all.
const answerBytes = 16 << 10

// Crew returns the agents that a goal's tasks may name.
func Crew(agents *roster.Roster, settings *record.Settings) role.Crew {
	crew := role.Crew{Names: []string{settings.Roles[flow.Developer].Agent}}
	crew.Admit = func(name string) error { return Admit(agents, settings, flow.Developer, record.Role{Agent: name}) }
	for _, name := range agents.Names() {
		if name != crew.Names[0] && crew.Admit(name) == nil {
			crew.Names = append(crew.Names, name)
		}
	}
	return crew
}

func (w *work) planner(ctx context.Context) error {
	files, err := w.allFiles(ctx)
	if err != nil {
		return err
	}
	crew := Crew(w.Roster, w.State.Settings)
	reply, err := w.read(ctx, w.Seat(), role.Planner(w.State, w.Prompt, role.RepositoryMap(pathsOf(files), w.Prompt), crew))
	if errors.Is(err, agent.OutputInvalid) {
		return agent.Errorf(record.TaskGraphInvalid, "%s", text.Cut(agent.AsError(err, agent.OutputInvalid).Message, 500))
	} else if err != nil {
		return err
	}
	w.outcome.Graph, err = role.DecodeGraph(reply, w.State.Settings.Prompt, crew)
	return err
}

// task does one task of a goal, in a slot that holds its dependencies' results.
func (w *work) task(ctx context.Context) error {
	task, progress := w.State.Task(w.Step), w.State.Progress.Tasks[w.Step]
	if progress.Tries > 0 {
		if err := pause.For(ctx, record.Duration(w.State.Retry(task).BackoffMS)); err != nil {
			return err
		}
	}
	needed := w.headsOf(task.Dependencies)
	likely, _ := w.join(ctx, needed[:min(len(needed), 1)], nil) // One result needs no merge.
	slot, release, err := w.takeSlot(likely)
	if err != nil {
		return err
	}
	defer release()
	given := flow.Errand{Answers: w.answers(w.lineage().indexes(task.Dependencies))}
	given.Start, err = w.join(ctx, needed, func(tree string) (*workspace.Worktree, error) { return slot.Worktree, w.occupy(ctx, slot, tree) })
	switch {
	case err != nil:
		return err
	case w.State.Progress.Errand != nil:
		given = *w.State.Progress.Errand
	case w.State.Roams():
		return w.sendOut(ctx, given)
	}
	return w.attemptTask(ctx, slot, given)
}

// attemptTask has the task's agent work in a slot, and judges what it leaves there.
func (w *work) attemptTask(ctx context.Context, slot *slot, given flow.Errand) error {
	task, progress, start := w.State.Task(w.Step), w.State.Progress.Tasks[w.Step], given.Start
	seat := flow.Seat{Fallback: w.Seat().Fallback, Reply: w.Seat().Reply, Heard: w.Seat().Heard}
	if progress.Partial == "" && w.State.Settings.Permission != agent.ReadOnly {
		seat.Reply = nil // It spoke of edits that are gone.
	}
	if err := w.moveIn(ctx, slot, cmp.Or(progress.Partial, start)); err != nil {
		return err
	}

	w.timeout = record.Duration(w.State.Settings.Schedule.TaskTimeoutMS)
	reply, failure := w.ask(ctx, seat, role.Task(w.State, w.Prompt, task, given.Answers))
	lasting := context.WithoutCancel(ctx)
	tree, err := w.taskSnapshot(lasting, slot.Worktree)
	if err != nil {
		return errors.Join(failure, err)
	}
	resumable := tree
	if failure == nil {
		if failure = w.checkBounds(lasting, slot, task, start, tree); failure != nil {
			resumable = "" // The next attempt starts clean.
		} else {
			failure = w.validate(ctx, slot, task)
		}
	}
	if failure == nil && len(task.ValidationCommands) == 0 {
		slot.holds = tree
	}
	if failure != nil {
		w.outcome.Partial = map[string]string{w.Step: resumable}
		_, err := w.keep(lasting, "discarded/"+tree[:12], tree)
		return errors.Join(failure, err)
	}
	return w.keepResult(lasting, tree, reply)
}

func (w *work) moveIn(ctx context.Context, slot *slot, tree string) error {
	if err := w.occupy(ctx, slot, tree); err != nil {
		return err
	}
	// Looking at the folder spares listing each task's tree where there is nothing to set up.
	if settings := w.State.Settings; settings.SetupFrom != record.Detected || len(settings.Copy) > 0 || check.MayNeedSetup(slot.Path) {
		if broken, err := w.makeReady(ctx, slot.Worktree, tree); err != nil {
			return err
		} else if broken != nil {
			w.notice("set-up fails on the results of earlier tasks: " + broken.Command)
		}
	}
	return slot.SetMark(occupantMark, occupant(w.Step, w.Attempt))
}

// checkBounds refuses edits that a task may not make, or that no tree can hold.
func (w *work) checkBounds(ctx context.Context, slot *slot, task *record.Task, from, to string) error {
	if edited, err := w.editedSubmodules(ctx, slot); err != nil {
		return err
	} else if len(edited) > 0 {
		return agent.Errorf(record.ValidationFailed, "edits inside a submodule cannot be delivered: %s", strings.Join(edited, ", "))
	}
	if outside, err := w.outOfScope(ctx, to); err != nil {
		return err
	} else if len(outside) > 0 {
		return agent.Errorf(record.ValidationFailed, "it changed files outside the goal's scope: %s", text.Cut(strings.Join(outside, ", "), 500))
	}
	readOnly := w.State.Settings.Permission == agent.ReadOnly
	if from == to || len(task.AllowedFiles) == 0 && !readOnly {
		return nil
	}
	outside, err := w.changedOutside(ctx, from, to, task.AllowedFiles)
	switch {
	case readOnly:
		return w.trespass("the worktree", outside)
	case len(outside) > 0:
		return agent.Errorf(record.ValidationFailed, "it changed files outside its allowedFiles: %s", text.Cut(strings.Join(outside, ", "), 500))
	}
	return err
}

// changedOutside lists the changed paths that no pattern or folder covers.
func (w *work) changedOutside(ctx context.Context, from, to string, patterns []string) ([]string, error) {
	changes, err := w.Repo.Changes(ctx, from, to)
	var outside []string
	for _, change := range changes {
		for _, name := range []string{change.OldPath, change.Path} {
			if name != "" && !covered(name, patterns) {
				outside = append(outside, name)
			}
		}
	}
	return outside, err
}

// covered reports whether a path matches one of patterns, or lies in a folder among them.
func covered(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return doublestar.MatchUnvalidated(pattern, name) || strings.HasPrefix(name+"/", pattern+"/") || pattern == "."
	})
}

func (w *work) validate(ctx context.Context, slot *slot, task *record.Task) error {
	w.validating = true
	for _, command := range task.ValidationCommands {
		report, err := runIn(ctx, w, slot.Worktree, command, (*check.Runner).Check)
		if err != nil {
			return err
		}
		if result := guard.Summarise(report); result.Status != record.CheckPassed {
			return agent.Errorf(record.ValidationFailed, "%s failed\n%s", command, result.Excerpt)
		}
	}
	return nil
}

// keepResult makes a task's tree outlast git's garbage collection.
func (w *work) keepResult(ctx context.Context, tree string, reply json.RawMessage) error {
	if tree != w.State.Base.Tree {
		if err := w.hold(ctx, "tasks/"+hash(w.Step), tree); err != nil {
			return err
		}
	}
	w.outcome.Result = tree
	return json.Unmarshal(reply, &w.outcome.Answer)
}
