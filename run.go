package millrun

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/fspath"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/record"
)

// RunOptions configures [Runtime.Run]. Every field may be left zero.
type RunOptions struct {
	Watch

	// ID names the run. By default one is made up.
	ID string
	// Queue stores the run for [Runtime.Work] and returns at once.
	Queue bool
	// Dir is where the agent works; the current directory by default.
	Dir string
	// AddDirs are further directories, with the same permission as Dir.
	AddDirs []string
	// Agent defaults to the one in the user's file, or else the first installed.
	Agent  string
	Model  string
	Effort string
	// Fallback agents take over, in order, when a quota runs out.
	Fallback []string
	// Permission defaults to [ReadOnly].
	Permission agent.Permission
	// Schema is a JSON Schema for the answer. [Run.Output] is then the JSON
	// value, validated, after one repair turn if need be.
	Schema json.RawMessage
	// Session is a conversation to continue: the [Run.SessionID] of an earlier run.
	Session string
	Limits  Limits
}

// Run gives an agent one turn, in place, and returns when nothing of it is left
// running. The answer is [Run.Output]. Ending ctx cancels the run. A nil opts
// means the defaults.
func (r *Runtime) Run(ctx context.Context, prompt string, opts *RunOptions) (*Run, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &RunOptions{})

	if err := checkPrompt("prompt", prompt, MaxPrompt); err != nil {
		return nil, err
	}
	flags := &config.Project{Limits: opts.Limits.layer()}
	if err := cmp.Or(flags.Validate(), checkCount("further directories", len(opts.AddDirs)), checkCount("fallback agents", len(opts.Fallback))); err != nil {
		return nil, err
	}
	agents, err := r.roster()
	if err != nil {
		return nil, err
	}
	role, err := cast(agents, Role{Agent: cmp.Or(opts.Agent, agents.User.Agent), Model: opts.Model, Effort: opts.Effort, Fallback: opts.Fallback})
	if err != nil {
		return nil, err
	}
	settings := &record.Settings{
		Roles: map[string]Role{flow.Agent: role}, Limits: config.Layers{&agents.User.Project, flags}.Limits(),
		Permission: cmp.Or(opts.Permission, ReadOnly), Schema: opts.Schema, Session: opts.Session,
	}
	settings.Limits.Attempts = 0

	dirs := append([]string{opts.Dir}, opts.AddDirs...)
	for i := range dirs {
		if dirs[i], err = directory(dirs[i]); err != nil {
			return nil, err
		}
	}
	settings.AddDirs = dirs[1:]
	if settings.Permission == WorkspaceWrite {
		if err := r.keepOwnFilesOut(dirs); err != nil {
			return nil, err
		}
	}
	state, err := r.newState(record.KindRun, opts.ID, dirs[0], prompt, settings)
	if err != nil {
		return nil, err
	}
	if opts.Session != "" {
		session, err := r.store.Conversation(ctx, opts.Session)
		if err != nil {
			return nil, err
		}
		state.SetSeat(flow.Agent, flow.Seat{Session: session})
	}
	return r.start(ctx, state, &step.Performer{Roster: agents, Prompt: prompt}, placement{queue: opts.Queue}, &opts.Watch)
}

// keepOwnFilesOut refuses writable directories that hold the store, or the
// user's file, which says what agents may write and run.
func (r *Runtime) keepOwnFilesOut(dirs []string) error {
	userFile := config.UserFile(r.options.Env)
	if resolved, err := realPath(userFile); err == nil {
		userFile = resolved
	}
	for _, dir := range dirs {
		for _, own := range []string{r.options.Home, userFile} {
			if own != "" && fspath.Holds(dir, own) {
				return agent.Errorf(record.InvalidInput, "an agent that may write %s could change millrun's own %s", dir, own).
					WithHint("name a narrower folder, or move millrun's files out of it")
			}
		}
	}
	return nil
}
