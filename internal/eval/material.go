package eval

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// An overlay is files to put over a tree, by slash-separated path. It is kept in
// memory, so that an edit during an evaluation cannot change the rules half way.
type overlay map[string]file

// file has git's mode. With none it stands for a deletion.
type file struct {
	Mode    string
	Content []byte
}

// over returns tree with the overlay's files in it.
func (o overlay) over(ctx context.Context, repo *workspace.Repo, tree string) (string, error) {
	var files []workspace.File
	for _, path := range slices.Sorted(maps.Keys(o)) {
		stored := workspace.File{Path: path}
		if o[path].Mode != "" {
			var err error
			if stored, err = repo.Store(ctx, path, o[path].Content); err != nil {
				return "", err
			}
			stored.Mode = o[path].Mode
		}
		files = append(files, stored)
	}
	return repo.Compose(ctx, tree, files)
}

// gatherer reads what a suite's tickets name, each folder once.
type gatherer struct {
	*source
	env     []string
	folders map[string]overlay
	bytes   int64
}

func (s *Suite) gather(ctx context.Context, env []string) error {
	g := &gatherer{source: s.source, env: env, folders: map[string]overlay{"": nil}}
	for _, t := range s.tickets {
		if err := g.ticket(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) ticket(ctx context.Context, t *ticket) (failure error) {
	read := func(field, name string) overlay {
		files, err := g.read(name)
		if err != nil && failure == nil {
			failure = g.errorf(t.key(field), "names the folder %s, which %v", name, err)
		}
		return files
	}
	t.start, t.hidden, t.solution, t.wrong = read("files", t.Files), read("hidden", t.Hidden), read("solution", t.Solution), nil
	for _, name := range t.Wrong {
		t.wrong = append(t.wrong, read("wrong", name))
	}
	if failure != nil {
		return failure
	}
	if t.Repository == "" {
		return g.checkBase(t, g.resolve(t.Files), slices.Collect(maps.Keys(t.start)))
	}

	unusable := func(field string, err error) error {
		return g.errorf(t.key(field), "cannot be used: %s", agent.AsError(err, record.GitFailed).Message)
	}
	repo, err := workspace.Open(ctx, g.resolve(t.Repository), g.env)
	if err != nil {
		return unusable("repository", err)
	}
	base, err := repo.Resolve(ctx, t.Base)
	if err != nil {
		return unusable("base", err)
	}
	t.gitDir, t.commit = repo.GitDir, base.Commit
	files, err := repo.Files(ctx, base.Tree)
	if err != nil {
		return err
	}
	if t.SolutionCommit != "" {
		if t.solution, err = changesTo(ctx, repo, files, t.SolutionCommit); err != nil {
			return unusable("solution_commit", err)
		}
		hidden := overlay{}
		for _, pattern := range t.HiddenPaths {
			paths := slices.DeleteFunc(slices.Collect(maps.Keys(t.solution)), func(path string) bool { return !doublestar.MatchUnvalidated(pattern, path) })
			if len(paths) == 0 {
				return g.errorf(t.key("hidden_paths"), "has %q, which matches no file that solution_commit changes", pattern)
			}
			for _, path := range paths {
				hidden[path] = t.solution[path]
			}
		}
		maps.Copy(hidden, t.hidden)
		t.hidden = hidden
	}
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return g.checkBase(t, repo.Root, paths)
}

// checkBase refuses a base, with these paths under root, that holds the suite itself
// or has nothing for a pattern to restore.
func (g *gatherer) checkBase(t *ticket, root string, paths []string) error {
	for _, pattern := range t.Restore {
		if !slices.ContainsFunc(paths, func(path string) bool { return doublestar.MatchUnvalidated(pattern, path) }) {
			return g.errorf(t.key("restore"), "has %q, which matches no file of the base", pattern)
		}
	}
	for _, name := range append([]string{filepath.Base(g.path), t.Hidden, t.Solution}, t.Wrong...) {
		inside, err := filepath.Rel(root, g.resolve(name))
		inside = filepath.ToSlash(inside)
		if name != "" && err == nil && slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path+"/", inside+"/") }) {
			return g.errorf(t.key("base"), "holds %s, so the agents would be given what is meant to be hidden", inside).
				WithHint("keep the suite outside the repository, or start from a commit that lacks it")
		}
	}
	return nil
}

// changesTo returns what turns a base's files into those of a commit.
func changesTo(ctx context.Context, repo *workspace.Repo, base []workspace.File, ref string) (overlay, error) {
	revision, err := repo.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	files, err := repo.Files(ctx, revision.Tree)
	if err != nil {
		return nil, err
	}
	changes, written := overlay{}, []workspace.File(nil)
	for _, edit := range workspace.Edits(base, files) {
		if edit.After.Blob == "" {
			changes[edit.Path()] = file{}
		} else {
			written = append(written, edit.After)
		}
	}
	contents, err := repo.Contents(ctx, written)
	for _, f := range written {
		if content, ok := contents[f.Blob]; ok {
			changes[f.Path] = file{f.Mode, content}
		}
	}
	return changes, err
}

// read returns a folder's files. An error's text reads on from "which".
func (g *gatherer) read(name string) (overlay, error) {
	if files, known := g.folders[name]; known {
		return files, nil
	}
	folder, err := g.folder(name)
	if err != nil {
		return nil, err
	}
	files := overlay{}
	err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return errors.New("does not exist")
		case err != nil:
			return fmt.Errorf("cannot be read: %w", err)
		case entry.Name() == ".git":
			return fmt.Errorf("holds a repository (%s)", path)
		case entry.IsDir():
			return nil
		case !entry.Type().IsRegular():
			return fmt.Errorf("holds %s, a link or a special file", path)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if g.bytes += info.Size(); g.bytes > maxFolderBytes || len(files) == maxFolderFiles {
			return fmt.Errorf("is past the limit of %d files in a folder, or %d MiB in all of them", maxFolderFiles, maxFolderBytes>>20)
		}
		f := file{Mode: "100644"}
		if info.Mode()&0o100 != 0 {
			f.Mode = executable
		}
		f.Content, err = fs.ReadFile(folder, path)
		files[path] = f
		return err
	})
	if err == nil && len(files) == 0 {
		err = errors.New("has no files")
	}
	g.folders[name] = files
	return files, err
}

const executable = "100755"
