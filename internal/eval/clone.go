package eval

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/fspath"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// gitDeadline leaves room for a very large tree.
const gitDeadline = 15 * time.Minute

// clone is a throw-away repository. It has a ticket's base commit and nothing
// else: no other history, no remote, and no note of where it came from.
type clone struct {
	*workspace.Repo
	base workspace.Revision
}

// worktree is beside the clone, whose own files are thus out of reach of whoever may write it.
func (c *clone) worktree() *workspace.Worktree {
	return c.Worktree(filepath.Join(filepath.Dir(c.Root), "work"))
}

// clone makes one under folder, in place of whatever is there.
func (l *lab) clone(ctx context.Context, t *ticket, folder string) (*clone, error) {
	dir := filepath.Join(folder, "repo")
	if err := errors.Join(l.remove(ctx, folder), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	format := "sha1"
	if len(t.commit) == 64 {
		format = "sha256"
	}
	steps := [][]string{{"init", "--quiet", "--template=", "--initial-branch=main", "--object-format=" + format}, {"config", "commit.gpgSign", "false"}}
	if t.commit != "" {
		steps = append(steps,
			[]string{"fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", t.gitDir, t.commit},
			[]string{"reset", "--quiet", "--hard", t.commit})
	} else {
		if err := t.start.write(dir); err != nil {
			return nil, err
		}
		steps = append(steps, []string{"add", "--all", "--force"}, []string{"commit", "--quiet", "--message=Start"})
	}
	for _, args := range steps {
		if err := l.git(ctx, dir, args); err != nil {
			return nil, err
		}
	}
	return l.openClone(ctx, folder)
}

// remove deletes a clone's folder, whole or half made.
func (l *lab) remove(ctx context.Context, folder string) error {
	if os.RemoveAll(filepath.Join(folder, "work")) != nil {
		// A worktree's own removal copes with read-only folders.
		if c, err := l.openClone(context.WithoutCancel(ctx), folder); err == nil {
			_ = c.worktree().Remove(ctx) // What is left is reported below.
		}
	}
	return os.RemoveAll(folder)
}

func (l *lab) openClone(ctx context.Context, folder string) (*clone, error) {
	dir := filepath.Join(folder, "repo")
	repo, err := workspace.Open(ctx, dir, l.env)
	if err != nil {
		return nil, err
	}
	if !fspath.Holds(folder, repo.Root) { // Git has found one that holds our home.
		return nil, agent.Errorf(record.GitFailed, "the repository %s is gone", dir)
	}
	base, err := repo.Resolve(ctx, "HEAD")
	return &clone{repo, base}, err
}

// see lets c read another clone's objects. Nothing goes the other way.
func (c *clone) see(other *clone) error {
	return os.WriteFile(filepath.Join(c.GitDir, "objects", "info", "alternates"), []byte(filepath.ToSlash(filepath.Join(other.GitDir, "objects"))+"\n"), 0o600)
}

func (o overlay) write(dir string) error {
	for name, f := range o {
		path, mode := filepath.Join(dir, filepath.FromSlash(name)), os.FileMode(0o644)
		if f.Mode == executable {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.Content, mode)); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) git(ctx context.Context, dir string, args []string) error {
	limited, cancel := context.WithTimeout(ctx, gitDeadline)
	defer cancel()
	argv := []string{"git"}
	for _, setting := range []string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false", "protocol.version=2", "protocol.file.allow=always",
		"submodule.recurse=false", "user.name=millrun", "user.email=millrun@millrun.invalid",
	} {
		argv = append(argv, "-c", setting)
	}
	var stderr bytes.Buffer
	exit, err := proc.Run(limited, proc.Spec{Args: append(argv, args...), Dir: dir, Env: workspace.CleanEnv(l.env), Stderr: &stderr, Tag: l.tag()})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return agent.Errorf(record.GitFailed, "git %s: %v", args[0], err)
	case exit != proc.Exit{}:
		return agent.Errorf(record.GitFailed, "git %s: %s", args[0], text.Cut(string(bytes.TrimSpace(stderr.Bytes())), 2000))
	}
	return nil
}
