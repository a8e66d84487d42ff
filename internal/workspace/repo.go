// Package workspace makes worktrees, snapshots and branches through the git
// program, and leaves the user's checkout, index, HEAD and configuration alone.
//
// Every operation can be repeated after a crash. The caller must be the only
// one to use a given worktree or ref; many callers may share a repository.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

const (
	minMajor, minMinor = 2, 38
	installGit         = "install git 2.38 or newer"
)

// Repo is a user's repository. It is safe for concurrent use.
type Repo struct {
	// Root is the top of the user's checkout.
	Root string
	// GitDir is the directory that all the repository's worktrees share.
	GitDir string

	// checkoutDir holds Root's HEAD. It differs from GitDir in a linked worktree.
	checkoutDir string
	mirrored    bool
	program     string
	env         []string
	// trees remembers the tree of each resolved commit, to save a process.
	trees sync.Map
	// indexes remembers what each of our index files last held, for the same reason.
	indexes sync.Map
	blobs   blobCache
}

// Revision is a commit and its tree.
type Revision struct{ Commit, Tree string }

// Open finds the repository that holds dir. A nil env means this process's.
func Open(ctx context.Context, dir string, env []string) (*Repo, error) {
	if env == nil {
		env = os.Environ()
	}
	if info, err := os.Stat(cmp.Or(dir, ".")); err != nil || !info.IsDir() {
		return nil, agent.Errorf(record.InvalidInput, "%s is not a folder", dir).WithHint("name a git checkout with -C")
	}
	program, err := proc.LookPath("git", dir, env)
	if err != nil {
		return nil, agent.Errorf(record.GitFailed, "git is not installed, or not on PATH").WithHint(installGit)
	}
	r := &Repo{Root: dir, program: program, env: gitEnv(env)}

	// The trace opens with git's version, which saves asking for it.
	var trace strings.Builder
	out, err := r.run(ctx, call{
		args:   []string{"rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-dir"},
		env:    []string{"GIT_TRACE2=2", "GIT_TRACE2_BRIEF=1"},
		stderr: &trace,
	})
	if !recentEnough(trace.String()) {
		version, err := r.git(ctx, "version")
		if err != nil {
			return nil, err
		}
		if !recentEnough(version) {
			return nil, agent.Errorf(record.GitFailed, "%s is too old", strings.TrimSpace(version)).WithHint(installGit)
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	paths := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if err != nil || len(paths) != 3 {
		return nil, notACheckout(dir, trace.String())
	}
	r.Root, r.GitDir, r.checkoutDir = filepath.Clean(paths[0]), filepath.Clean(paths[1]), filepath.Clean(paths[2])
	return r, nil
}

func recentEnough(text string) bool {
	var major, minor int
	_, version, _ := strings.Cut(text, "version ")
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major > minMajor || major == minMajor && minor >= minMinor)
}

func notACheckout(dir, stderr string) error {
	_, cause, _ := strings.Cut(stderr, "fatal: ")
	cause, _, _ = strings.Cut(cause, "\n")
	if cause == "" || strings.HasPrefix(cause, "not a git repository") {
		return agent.Errorf(record.InvalidInput, "%s is not a git repository", dir).
			WithHint("run millrun inside one, name one with -C, or start one with `git init` and a first commit")
	}
	return agent.Errorf(record.InvalidInput, "git cannot use %s: %s", dir, cause).WithHint("`git status` there says more")
}

// Resolve returns the commit that ref names in the user's checkout; HEAD if
// ref is empty.
func (r *Repo) Resolve(ctx context.Context, ref string) (Revision, error) {
	ref = cmp.Or(ref, "HEAD")
	unknown := agent.Errorf(record.InvalidInput, "%q is not a commit in %s", ref, r.Root).
		WithHint("name a branch, tag or commit; `git branch --all` lists the branches")
	if ref[0] == '-' || strings.ContainsAny(ref, "\x00\r\n") {
		return Revision{}, unknown
	}
	out, err := r.run(ctx, call{args: []string{"cat-file", "--batch=%(objectname)"}, stdin: ref + "^{commit}\n"})
	if ctx.Err() != nil {
		return Revision{}, ctx.Err()
	}
	if err != nil {
		unknown.Message += ": " + err.Error()
		return Revision{}, unknown
	}
	var rev Revision
	if _, err := fmt.Sscanf(out, "%s\ntree %s", &rev.Commit, &rev.Tree); err == nil {
		r.trees.Store(rev.Commit, rev.Tree)
		return rev, nil
	}
	if ref == "HEAD" {
		return Revision{}, agent.Errorf(record.InvalidInput, "%s has no commit yet", r.Root).
			WithHint("make one: git add -A && git commit --allow-empty -m Start")
	}
	return Revision{}, unknown
}

// commitID returns the full id of a commit, with no process if it is one.
func (r *Repo) commitID(ctx context.Context, ref string) (string, error) {
	if (len(ref) == 40 || len(ref) == 64) && strings.Trim(ref, "0123456789abcdef") == "" {
		return ref, nil
	}
	rev, err := r.Resolve(ctx, ref)
	return rev.Commit, err
}

// Uncommitted lists the edited and untracked paths in the user's checkout. A
// wholly untracked folder is one entry, ending in a slash.
func (r *Repo) Uncommitted(ctx context.Context) ([]string, error) {
	out, err := r.git(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
	paths := splitZ(out)
	for i, entry := range paths {
		paths[i] = entry[len("XY "):]
	}
	return paths, err
}

// config returns the settings in the user's configuration files, each with its
// values in order.
func (r *Repo) config(ctx context.Context) (map[string][]string, error) {
	out, err := r.git(ctx, "config", "--list", "--show-scope", "-z")
	settings := map[string][]string{}
	for fields := splitZ(out); len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		// The command scope has the user's GIT_CONFIG_COUNT, and our own override.
		if fields[0] != "command" || key != "core.hookspath" {
			settings[key] = append(settings[key], value)
		}
	}
	return settings, err
}

func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}
