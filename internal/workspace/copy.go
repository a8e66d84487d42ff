package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// A source is a file or symbolic link in the user's checkout.
type source struct {
	name string
	mode fs.FileMode
}

// CopyIn copies the files and folders that match patterns from the user's
// checkout. They are left out of snapshots and spared by [Worktree.Reset].
// Tracked paths are passed over. A link that a pattern matches gives its
// content; one inside a matched folder stays a link.
func (w *Worktree) CopyIn(ctx context.Context, patterns []string) error {
	if len(patterns) == 0 {
		return nil
	}
	sources, err := w.repo.sources(patterns, record.SetupFailed)
	if err != nil {
		return err
	}
	return w.change(ctx, func(n *notes) error {
		out, err := w.git(ctx, "", "ls-files", "-z")
		if err != nil {
			return err
		}
		tracked := setOf(splitZ(out))
		folders := tracked.parents()
		sources = slices.DeleteFunc(sources, func(s source) bool { return tracked.covers(s.name) || folders[s.name] })
		// Recorded first, so that no crash lets a secret into a snapshot.
		for _, s := range sources {
			n.Excluded[s.name], n.Spared[s.name] = true, true
		}
		if err := w.save(n); err != nil {
			return err
		}
		root, err := os.OpenRoot(w.Path)
		if err != nil {
			return err
		}
		defer root.Close()
		for _, s := range sources {
			if err := w.copyFile(root, s); err != nil {
				return agent.Errorf(record.SetupFailed, "copy %s: %v", s.name, err)
			}
		}
		return nil
	})
}

// CheckCopy refuses patterns that [Worktree.CopyIn] would fail on.
func (r *Repo) CheckCopy(patterns []string) error {
	_, err := r.sources(patterns, record.InvalidConfig)
	return err
}

func (r *Repo) sources(patterns []string, code agent.Code) ([]source, error) {
	var sources []source
	for _, pattern := range patterns {
		matched, err := r.match(pattern)
		if err != nil {
			return nil, agent.Errorf(code, "copy %q: %v", pattern, err).WithHint("`copy` lists files or folders that exist inside %s", r.Root)
		}
		sources = append(sources, matched...)
	}
	return sources, nil
}

func (r *Repo) match(pattern string) ([]source, error) {
	pattern = path.Clean(filepath.ToSlash(pattern))
	if !fs.ValidPath(pattern) {
		return nil, errors.New("it is outside the repository")
	}
	checkout := os.DirFS(r.Root)
	matches, err := doublestar.Glob(checkout, pattern, doublestar.WithNoFollow())
	if err != nil {
		return nil, err
	}
	var sources []source
	for _, match := range matches {
		err := fs.WalkDir(checkout, match, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git"):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case entry.Type()&^fs.ModeSymlink == 0:
				info, err := entry.Info()
				if err != nil {
					return err
				}
				sources = append(sources, source{name, info.Mode()})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(sources) == 0 {
		return nil, errors.New("no file matches")
	}
	return sources, nil
}

func (w *Worktree) copyFile(root *os.Root, s source) error {
	if w.behindLink(s.name) {
		return errors.New("its folder in the worktree is a symbolic link")
	}
	if err := errors.Join(root.MkdirAll(path.Dir(s.name), 0o755), root.RemoveAll(s.name)); err != nil {
		return err
	}
	original := filepath.Join(w.repo.Root, filepath.FromSlash(s.name))
	if s.mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(original)
		if err != nil {
			return err
		}
		return root.Symlink(target, s.name)
	}
	from, err := os.Open(original)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := root.OpenFile(s.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, s.mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
