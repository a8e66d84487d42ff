package workspace

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Remote is one of the repository's remotes.
type Remote struct {
	Name string
	// URLs has the address that a push goes to, and then the one that is configured.
	URLs []string

	repo *Repo
	// helped says that git has a credential helper of the user's for this remote.
	helped      bool
	config, env []string
}

// Remote returns the remote of that name; for "", origin or else the only one.
func (r *Repo) Remote(ctx context.Context, name string) (*Remote, error) {
	settings, err := r.config(ctx)
	if err != nil {
		return nil, err
	}
	remote := &Remote{Name: cmp.Or(name, "origin"), repo: r}
	var names []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if rest, ok := strings.CutPrefix(key, "remote."); ok && strings.HasSuffix(rest, ".url") {
			names = append(names, strings.TrimSuffix(rest, ".url"))
		}
	}
	if name == "" && len(names) == 1 {
		remote.Name = names[0]
	}
	if !slices.Contains(names, remote.Name) {
		return nil, agent.Errorf(record.InvalidInput, "%s has no remote called %q", r.Root, remote.Name).WithHint("add one with `git remote add`, or name one with --remote")
	}
	pushed, err := r.git(ctx, "remote", "get-url", "--push", "--", remote.Name)
	remote.URLs = []string{strings.TrimSpace(pushed), settings["remote."+remote.Name+".url"][0]}
	helper, _ := r.git(ctx, "config", "--get-urlmatch", "credential.helper", remote.URLs[0]) // It fails if there is none.
	remote.helped = strings.TrimSpace(helper) != ""
	return remote, err
}

// Offer lets git use token at site, such as https://github.com, and nowhere else,
// unless the user has a credential helper. The token stays off the command line.
func (m *Remote) Offer(site, token string) {
	if !m.helped {
		m.config = []string{"credential." + site + `.helper=!f() { test "$1" != get || printf 'username=x-access-token\npassword=%s\n' "$MILLRUN_PUSH_TOKEN"; }; f`}
		m.env = []string{"MILLRUN_PUSH_TOKEN=" + token}
	}
}

// Tips returns the commit of each of these branches that the remote has.
func (m *Remote) Tips(ctx context.Context, names ...string) (map[string]string, error) {
	var patterns []string
	for _, name := range names {
		patterns = append(patterns, branches+name)
	}
	refs, err := m.list(ctx, patterns...)
	tips := map[string]string{}
	for name, commit := range refs {
		tips[strings.TrimPrefix(name, branches)] = commit
	}
	return tips, err
}

// pushLFS uploads large files, as a hook would have: our git runs none.
func (m *Remote) pushLFS(ctx context.Context, commits ...string) error {
	if !isDir(filepath.Join(m.repo.GitDir, "lfs", "objects")) || !m.repo.hasLFS() {
		return nil
	}
	_, err := m.repo.run(ctx, call{args: append([]string{"lfs", "push", m.Name}, commits...), config: m.config, env: m.env})
	return m.explain(err)
}

// Push sends commit to a branch, and nothing else. It never forces.
func (m *Remote) Push(ctx context.Context, commit, branch string) error {
	if err := m.pushLFS(ctx, commit); err != nil {
		return err
	}
	var report strings.Builder
	_, err := m.repo.run(ctx, call{
		args:   []string{"push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", "--", m.Name, commit + ":" + branches + branch},
		config: m.config, env: m.env, stdout: &report,
	})
	switch {
	case err != nil && strings.Contains(report.String(), "[rejected]"):
		return agent.Errorf(record.TargetMoved, "%s on %s has commits that the run does not, and was left as it is", branch, m.Name).
			WithHint("fetch that branch, merge %.12s into it and push by hand", commit)
	case err != nil && strings.Contains(report.String(), "[remote rejected]"):
		_, reason, _ := strings.Cut(report.String(), "[remote rejected] ")
		reason, _, _ = strings.Cut(reason, "\n")
		return agent.Errorf(record.ForgeRefused, "%s refused the branch %s %s: %v", m.Name, branch, reason, err)
	}
	return m.explain(err)
}

// explain tells a remote that refuses the user from one that cannot be reached.
func (m *Remote) explain(err error) error {
	if err == nil {
		return nil
	}
	message := agent.AsError(err, record.GitFailed).Message
	for _, refusal := range []string{"authentication failed", "could not read username", "denied", "not found", "error: 403", "host key verification", "does not appear to be", "does not exist", "declined"} {
		if strings.Contains(strings.ToLower(message), refusal) {
			return agent.Errorf(record.ForgeRefused, "%s", message).WithHint("see that `git push %s` works without asking anything", m.Name)
		}
	}
	return &agent.Error{Code: record.ForgeUnavailable, Message: message, Retryable: true, Hint: "try again when " + m.Name + " can be reached"}
}
