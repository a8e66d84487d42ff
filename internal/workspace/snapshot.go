package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// litter is what tools leave behind in projects that forgot to ignore it. A
// project's own ignore files outrank it, so `!node_modules/` takes a folder back.
const litter = `node_modules
__pycache__/
.pytest_cache/
.mypy_cache/
.ruff_cache/
.tox/
.venv
*.egg-info/
.gradle/
.DS_Store
Thumbs.db
.millrun-*.tmp
`

// A listing is how the files differ from the index.
type listing struct {
	// modified includes deleted files.
	modified []string
	// untracked has a slash after a folder.
	untracked []string
}

func (w *Worktree) list(ctx context.Context, options ...string) (listing, error) {
	out, err := w.git(ctx, "", append([]string{"ls-files", "-z", "-t"}, options...)...)
	var found listing
	for _, entry := range splitZ(out) {
		if name := entry[len("? "):]; entry[0] == '?' {
			found.untracked = append(found.untracked, name)
		} else {
			found.modified = append(found.modified, name)
		}
	}
	return found, err
}

func (w *Worktree) ignoreOptions() []string {
	return []string{"--exclude-from=" + w.private("litter"), "--exclude-standard"}
}

// visible lists the differences that belong in a snapshot. The only folders in
// it are nested repositories.
func (w *Worktree) visible(ctx context.Context, n *notes) (listing, error) {
	found, err := w.list(ctx, append(w.ignoreOptions(), "--modified", "--others")...)
	found.untracked = slices.DeleteFunc(found.untracked, func(name string) bool {
		if made, ok := n.Made[path.Clean(name)]; ok && (isDependency(path.Dir(name)) || made == fileStamp(w.file(name))) {
			return true
		}
		// Checks find their programs in the top .venv, so no rule can take that back.
		return strings.HasPrefix(strings.ToLower(name), ".venv/") || n.Excluded.covers(path.Clean(name)) ||
			w.inTarget(name, "Cargo.toml") || w.inTarget(name, "pom.xml")
	})
	return found, err
}

// inTarget reports whether name is in a target folder that is beside manifest.
func (w *Worktree) inTarget(name, manifest string) bool {
	project, _, found := strings.Cut("/"+name, "/target/")
	return found && exists(w.file(project+"/"+manifest))
}

func (w *Worktree) notePristine(n *notes, found listing) {
	clear(n.Pristine)
	for _, name := range found.modified {
		if sum := fileDigest(w.file(name)); sum != "" {
			n.Pristine[name] = sum
		}
	}
}

// Snapshot returns the id of the tree that the files make. Untracked files are
// left out if they are ignored, well-known litter, set-up products or copied
// in. A nested repository gives its files; a submodule keeps its commit.
func (w *Worktree) Snapshot(ctx context.Context) (tree string, err error) {
	err = w.change(ctx, func(n *notes) error {
		tree, err = w.snapshot(ctx, n, w.save)
		return err
	})
	return tree, err
}

// Peek is [Worktree.Snapshot] for a process that does not own the worktree. It
// changes nothing but git's object store.
func (w *Worktree) Peek(ctx context.Context) (tree string, err error) {
	defer func() { err = w.coded(err) }()
	dir, err := os.MkdirTemp("", "millrun-peek-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	n, err := w.load()
	if err != nil {
		return "", err
	}
	scratch := Worktree{Path: w.Path, repo: w.repo, state: w.state, index: filepath.Join(dir, "index")}
	if err := copyIndex(w.index, scratch.index); err != nil {
		return "", err
	}
	return scratch.snapshot(ctx, n, func(*notes) error { return nil })
}

// snapshot does what `git add --all` would, in two halves, so that the list of
// paths can be corrected in between.
func (w *Worktree) snapshot(ctx context.Context, n *notes, save func(*notes) error) (string, error) {
	found, err := w.visibleThroughNested(ctx, n)
	if err != nil {
		return "", err
	}
	pristine, deleted := len(n.Pristine), len(n.Deleted)
	add, drop := w.sortModified(n, found.modified)
	back, ignored, err := w.followIgnoreRules(ctx, n, found)
	if err != nil {
		return "", err
	}
	drop = append(drop, ignored...)
	dropped := setOf(drop)
	add = slices.DeleteFunc(slices.Concat(add, found.untracked, back), func(name string) bool { return dropped[name] })

	if len(n.Pristine) != pristine || len(n.Deleted) != deleted {
		if err := save(n); err != nil {
			return "", err
		}
	}
	if err := w.updateIndex(ctx, drop, "--force-remove", "--stdin"); err != nil {
		return "", err
	}
	if err := w.updateIndex(ctx, add, "--add", "--remove", "--replace", "--stdin"); err != nil {
		return "", err
	}
	return w.writeTree(ctx)
}

func (w *Worktree) updateIndex(ctx context.Context, lines []string, options ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := w.git(ctx, joinZ(lines), append([]string{"update-index", "-z"}, options...)...)
	return err
}

// visibleThroughNested lists the files of nested repositories too. Git looks
// into any folder that the index has an entry under, so each gets an entry for
// a file that does not exist, which the snapshot then drops as deleted.
// Submodules are left out of the result.
func (w *Worktree) visibleThroughNested(ctx context.Context, n *notes) (listing, error) {
	for {
		found, err := w.visible(ctx, n)
		if err != nil {
			return listing{}, err
		}
		folders := slices.DeleteFunc(slices.Clone(found.modified), func(name string) bool { return !isDir(w.file(name)) || w.behindLink(name) })
		submodules, err := w.gitlinks(ctx, folders)
		if err != nil {
			return listing{}, err
		}
		folders = slices.DeleteFunc(folders, submodules.covers)
		for _, name := range found.untracked {
			if strings.HasSuffix(name, "/") {
				folders = append(folders, path.Clean(name))
			}
		}
		if len(folders) == 0 {
			found.modified = slices.DeleteFunc(found.modified, submodules.covers)
			return found, nil
		}
		for i, folder := range folders {
			folders[i] = "100644 " + n.Head + "\t" + folder + "/.millrun-absent"
		}
		if err := w.updateIndex(ctx, folders, "--add", "--replace", "--index-info"); err != nil {
			return listing{}, err
		}
	}
}

// gitlinks returns the index's submodules, if there are folders to ask about.
func (w *Worktree) gitlinks(ctx context.Context, folders []string) (pathSet, error) {
	links := pathSet{}
	if len(folders) == 0 {
		return links, nil
	}
	out, err := w.git(ctx, "", "ls-files", "-z", "--stage")
	for _, entry := range splitZ(out) {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, modeGitlink) {
			links[name] = true
		}
	}
	return links, err
}

// sortModified splits tracked paths into those to read again and those that git
// would refuse to read, and brings the notes up to date.
func (w *Worktree) sortModified(n *notes, modified []string) (add, drop []string) {
	for _, name := range modified {
		if sum, ok := n.Pristine[name]; ok && sum == fileDigest(w.file(name)) {
			continue
		}
		delete(n.Pristine, name)
		info, err := os.Lstat(w.file(name))
		if err != nil {
			n.Deleted[name] = true
		}
		if w.behindLink(name) || err == nil && info.Mode().Type()&^os.ModeSymlink != 0 {
			drop = append(drop, name)
		} else {
			add = append(add, name)
		}
	}
	return add, drop
}

// behindLink reports whether a folder above name is really a symbolic link.
func (w *Worktree) behindLink(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(w.file(dir)); err == nil && info.Mode()&(os.ModeSymlink|os.ModeIrregular) != 0 {
			return true
		}
	}
	return false
}

// followIgnoreRules keeps earlier snapshots from deciding what is tracked. It
// returns the base's files that are back after a deletion though ignored, and
// the files that an earlier snapshot added and a changed .gitignore now hides.
func (w *Worktree) followIgnoreRules(ctx context.Context, n *notes, found listing) (back, ignored []string, err error) {
	for name := range n.Deleted {
		if file := w.file(name); exists(file) && !isDir(file) && !w.behindLink(name) {
			back = append(back, name)
		}
	}
	if slices.ContainsFunc(slices.Concat(found.modified, found.untracked), isIgnoreFile) {
		out, err := w.git(ctx, "", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
		if err != nil {
			return nil, nil, err
		}
		ignored = splitZ(out)
	}
	if len(back)+len(ignored) == 0 {
		return nil, nil, nil
	}
	out, err := w.git(ctx, "", "ls-tree", "-r", "-z", "--name-only", n.Head)
	base := setOf(splitZ(out))
	back = slices.DeleteFunc(back, func(name string) bool { _, same := n.Pristine[name]; return same || !base[name] })
	return back, slices.DeleteFunc(ignored, func(name string) bool { return base[name] }), err
}

func isIgnoreFile(name string) bool { return path.Base(name) == ".gitignore" }
