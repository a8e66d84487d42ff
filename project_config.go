package millrun

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/fspath"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// ErrConfigChanged is returned by [Runtime.SaveProjectConfig] if someone else has
// changed the file since it was read.
const ErrConfigChanged agent.Code = "CONFIG_CHANGED"

// ProjectConfig is a repository's millrun.toml.
type ProjectConfig struct {
	// Path is where the file is, or would be.
	Path string `json:"path"`
	// Version changes whenever Text does.
	Version string `json:"version"`
	// Text is empty if there is no file.
	Text string `json:"text"`
	// Settings is what Text says; nothing, if it cannot be parsed.
	Settings ProjectSettings `json:"settings"`
	// Problem is why a run would refuse the file, if it would.
	Problem *Error `json:"problem,omitempty"`
}

// ProjectSettings is what a millrun.toml sets. A zero field is left to the user's
// file or the default. A nil list is unset too, but an empty one means "none".
type ProjectSettings struct {
	// Agent performs every role that names none.
	Agent          string   `json:"agent,omitzero"`
	Checks         []string `json:"checks,omitzero"`
	Setup          []string `json:"setup,omitzero"`
	Copy           []string `json:"copy,omitzero"`
	ParallelChecks *bool    `json:"parallelChecks,omitzero"`
	// Roles may have architect, developer, reviewer and planner.
	Roles  map[string]ProjectRole `json:"roles,omitzero"`
	Limits ProjectLimits          `json:"limits,omitzero"`
	Review ProjectReview          `json:"review,omitzero"`
	Gates  record.Gates           `json:"gates,omitzero"`
}

// ProjectRole is a [Role] of which any part may be left unset.
type ProjectRole struct {
	Agent         string   `json:"agent,omitzero"`
	Model         string   `json:"model,omitzero"`
	Effort        string   `json:"effort,omitzero"`
	StrongerModel string   `json:"strongerModel,omitzero"`
	Fallback      []string `json:"fallback,omitzero"`
}

// DurationText is a length of time with its unit, such as "30m".
type DurationText = config.Duration

// ProjectLimits are [Limits] as a file holds them.
type ProjectLimits struct {
	Attempts     int          `json:"attempts,omitzero"`
	Timeout      DurationText `json:"timeout,omitzero"`
	Idle         DurationText `json:"idle,omitzero"`
	CheckTimeout DurationText `json:"checkTimeout,omitzero"`
	Turns        int          `json:"turns,omitzero"`
	Tokens       int64        `json:"tokens,omitzero"`
	CostUSD      float64      `json:"costUsd,omitzero"`
}

// ProjectReview holds the lowest review scores that pass. They can only be raised
// from 70, 75 and 60.
type ProjectReview struct {
	MinScore    int `json:"minScore,omitzero"`
	MinSecurity int `json:"minSecurity,omitzero"`
	MinAspect   int `json:"minAspect,omitzero"`
}

// ConfigChange is a new content for a millrun.toml: set Settings or Text.
type ConfigChange struct {
	// Version is the [ProjectConfig.Version] that the change was made to.
	Version string `json:"version"`
	// Settings replaces all the settings. Only the values that differ are
	// rewritten, and the file's comments stay.
	Settings *ProjectSettings `json:"settings,omitzero"`
	// Text replaces the whole file.
	Text *string `json:"text,omitzero"`
}

// ProjectConfig reads the millrun.toml of the repository that holds dir. A file
// that is missing or wrong is not an error: see [ProjectConfig.Problem].
func (r *Runtime) ProjectConfig(ctx context.Context, dir string) (*ProjectConfig, error) {
	repo, err := r.repository(ctx, dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(repo.Root, config.FileName)
	content, err := config.ReadProject(path)
	if err != nil {
		return nil, err
	}
	return r.examineConfig(repo, path, content), nil
}

// SaveProjectConfig replaces the millrun.toml of the repository that holds dir, in
// one step. It refuses what a run would refuse with [ErrInvalidConfig], and a
// change to an older version with [ErrConfigChanged]. Runs under way are not affected.
func (r *Runtime) SaveProjectConfig(ctx context.Context, dir string, change ConfigChange) (*ProjectConfig, error) {
	if (change.Settings == nil) == (change.Text == nil) {
		return nil, agent.Errorf(record.InvalidInput, "give either the settings or the text")
	}
	repo, err := r.repository(ctx, dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(repo.Root, config.FileName)
	target, _ := realPath(path)
	if target = cmp.Or(target, path); !fspath.Holds(repo.Root, target) {
		return nil, agent.Errorf(record.InvalidConfig, "%s is a link to %s, outside the repository", path, target).WithHint("edit that file yourself")
	}

	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(r.options.Home, "config.lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, agent.Errorf(record.IOFailed, "wait for another save to end: %v", err)
	}
	defer lock.Close()

	content, err := config.ReadProject(path)
	switch {
	case err != nil:
		return nil, err
	case versionOf(content) != change.Version:
		return nil, agent.Errorf(ErrConfigChanged, "%s has changed since it was read", path).WithHint("read it again, and make your change to that version")
	case change.Text != nil:
		content = *change.Text
	default:
		if content, err = config.Edit(path, content, change.Settings.layer()); err != nil {
			return nil, err
		}
	}
	saved := r.examineConfig(repo, path, content)
	if saved.Problem != nil {
		return nil, saved.Problem
	}
	if err := maybe.WriteFile(target, []byte(content), 0o666); err != nil {
		return nil, agent.Errorf(record.IOFailed, "save %s: %v", path, err)
	}
	return saved, nil
}

func versionOf(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:12])
}

func (r *Runtime) examineConfig(repo *workspace.Repo, path, content string) *ProjectConfig {
	project, err := config.ParseProject(path, content)
	if err == nil {
		err = cmp.Or(repo.CheckCopy(project.Copy), r.checkAgentNames(project))
	}
	return &ProjectConfig{
		Path: path, Version: versionOf(content), Text: content,
		Settings: settingsOf(cmp.Or(project, &config.Project{})), Problem: agent.AsError(err, record.InvalidConfig),
	}
}

// checkAgentNames does not ask that the agents be installed: the file is shared with other machines.
func (r *Runtime) checkAgentNames(project *config.Project) error {
	agents, err := r.roster()
	if err != nil {
		return err
	}
	names := []string{project.Agent}
	for _, role := range project.Roles {
		names = append(append(names, role.Agent), role.Fallback...)
	}
	for _, name := range names {
		if _, err := agents.Adapter(name); name != "" && err != nil {
			unknown := agent.AsError(err, record.InvalidConfig)
			unknown.Code = record.InvalidConfig
			return unknown
		}
	}
	return nil
}

func settingsOf(p *config.Project) ProjectSettings {
	roles := map[string]ProjectRole{}
	for name, role := range p.Roles {
		roles[name] = ProjectRole(role)
	}
	return ProjectSettings{
		Agent: p.Agent, Checks: p.Checks, Setup: p.Setup, Copy: p.Copy, ParallelChecks: p.ParallelChecks, Roles: roles,
		Limits: ProjectLimits(p.Limits), Review: ProjectReview(p.Review), Gates: record.Gates(p.Gates),
	}
}

func (s *ProjectSettings) layer() *config.Project {
	roles := map[string]config.Role{}
	for name, role := range s.Roles {
		roles[name] = config.Role(role)
	}
	return &config.Project{
		Agent: s.Agent, Checks: s.Checks, Setup: s.Setup, Copy: s.Copy, ParallelChecks: s.ParallelChecks, Roles: roles,
		Limits: config.Limits(s.Limits), Review: config.Review(s.Review), Gates: config.Gates(s.Gates),
	}
}
