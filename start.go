package millrun

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/inspect"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/internal/shape"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// Limits on what a run is given, in bytes.
const (
	MaxTicket = 256 << 10
	MaxPrompt = 8 << 20
	MaxGraph  = 8 << 20
	MaxSchema = shape.MaxSchema
)

// Limits bound a whole run. A zero field leaves the configured or default limit.
type Limits struct {
	// Attempts is how often the developer may try; 3 by default.
	Attempts int
	// Timeout is for the time spent working, not waiting; 4 hours by default.
	Timeout time.Duration
	// Idle is the longest that an agent may be silent; 10 minutes by default,
	// and three times as long while one of its tools runs.
	Idle time.Duration
	// CheckTimeout is for each check and set-up command; 30 minutes by default.
	CheckTimeout time.Duration
	Turns        int
	// Tokens counts input, cached or not, plus output.
	Tokens  int64
	CostUSD float64
}

func (l Limits) layer() config.Limits {
	return config.Limits{
		Attempts: l.Attempts, Turns: l.Turns, Tokens: l.Tokens, CostUSD: l.CostUSD,
		Timeout: config.DurationOf(l.Timeout), Idle: config.DurationOf(l.Idle), CheckTimeout: config.DurationOf(l.CheckTimeout),
	}
}

// newState returns a run that has not started.
func (r *Runtime) newState(kind record.Kind, id, dir, prompt string, settings *record.Settings) (*flow.State, error) {
	var trace [16]byte
	rand.Read(trace[:])
	traceID := hex.EncodeToString(trace[:])
	if id == "" {
		id = "r" + traceID[22:]
	}
	if err := checkID(id); err != nil {
		return nil, err
	}
	settings.Prompt = r.mask.String(prompt)
	return &flow.State{Version: flow.Version, Run: record.Run{
		Summary: record.Summary{
			SchemaVersion: record.RunSchema, ID: id, Kind: kind, Status: record.Queued, Dir: dir,
			Title: text.Title(settings.Prompt, 120), Usage: agent.NoUsage(), CreatedAt: time.Now(),
		},
		TraceID: traceID, Settings: settings, Steps: []record.Step{}, Findings: []record.Finding{},
	}}, nil
}

// checkID allows only what is safe in a file name, a git ref and a command line.
func checkID(id string) error {
	const longest = 64
	plain := func(c rune) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' }
	allowed := func(c rune) bool { return plain(c) || c == '-' || c == '_' || c == '.' }
	if len(id) > longest || !plain(rune(id[0])) || strings.Contains(id, "..") || strings.TrimFunc(id, allowed) != "" {
		return agent.Errorf(record.InvalidInput, "%q cannot be a run's id", text.Cut(id, 2*longest)).
			WithHint("use up to %d letters, digits, dots, - and _, starting with a letter or digit", longest)
	}
	return nil
}

func checkPrompt(what, prompt string, maxBytes int) error {
	switch {
	case len(prompt) > maxBytes:
		return agent.Errorf(record.InvalidInput, "the %s has %d KiB; the limit is %d KiB", what, len(prompt)>>10, maxBytes>>10).
			WithHint("put long material in a file in the repository, and name it in the %s", what)
	case strings.TrimSpace(prompt) == "":
		return agent.Errorf(record.InvalidInput, "the %s is empty", what).WithHint("say what you want done")
	case !utf8.ValidString(prompt) || strings.ContainsRune(prompt, 0):
		return agent.Errorf(record.InvalidInput, "the %s is not UTF-8 text", what).WithHint("convert it to UTF-8")
	}
	return nil
}

// checkCount refuses a list that is longer than any real one.
func checkCount(what string, count int) error {
	if count > config.MaxList {
		return agent.Errorf(record.InvalidInput, "there are %d %s; the limit is %d", count, what, config.MaxList)
	}
	return nil
}

// directory returns the real path of a directory; "" is the current one.
func directory(path string) (string, error) {
	dir, err := realPath(path)
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return "", agent.Errorf(record.InvalidInput, "%s is not a directory", path)
	}
	return dir, nil
}

// cast gives a role the default agent if it names none.
func cast(agents *roster.Roster, role record.Role) (_ record.Role, err error) {
	if role.Agent == "" {
		role.Agent, err = agents.Default()
	}
	return role, err
}

// admit refuses a run that any of its agents could not perform as asked, so
// that it fails before a model is paid rather than half way.
func admit(agents *roster.Roster, state *flow.State) error {
	settings := state.Settings
	if err := refuseSecretModels(agents.Env, settings); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Roles)) {
		role := settings.Roles[name]
		casts := []record.Role{role}
		if role.StrongerModel != "" {
			casts = append(casts, record.Role{Agent: role.Agent, Model: role.StrongerModel, Effort: role.Effort})
		}
		for _, fallback := range role.Fallback {
			casts = append(casts, record.Role{Agent: fallback})
		}
		if name == flow.Developer {
			casts = append(casts, settings.Rivals...)
		}
		for _, cast := range casts {
			if err := step.Admit(agents, settings, name, cast); err != nil {
				return err
			}
		}
	}
	return nil
}

// admitHere is admit for the process that is asked for a run. The agents of a
// roaming one are its worker's, and need not be on this machine.
func admitHere(agents *roster.Roster, state *flow.State) error {
	if state.Roams() {
		return refuseSecretModels(agents.Env, state.Settings)
	}
	return admit(agents, state)
}

// start admits a new run, and drives or queues it.
func (r *Runtime) start(ctx context.Context, state *flow.State, performer *step.Performer, place placement, watch *Watch) (*Run, error) {
	if err := checkCount("labels", len(place.labels)); err != nil {
		return nil, err
	}
	if err := r.place(ctx, state, performer, place); err != nil {
		return nil, err
	}
	if err := admitHere(performer.Roster, state); err != nil {
		return nil, err
	}
	if !state.Roams() {
		if err := r.admitPublication(ctx, state, performer); err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(state.Settings.Roles)) {
			if notice := inspect.BillingNotice(performer.Roster, state.Settings.Roles[name].Agent); notice != "" {
				state.Notice("%s", notice)
			}
		}
	}
	driver, err := r.engine.Start(ctx, state)
	if err != nil {
		return nil, err
	}
	if state.Queue {
		return r.enqueue(ctx, driver)
	}
	return r.drive(ctx, driver, performer, watch)
}
