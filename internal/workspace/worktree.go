package workspace

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/fstree"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// Worktree is a detached linked worktree. Our index and notes for it are in a
// folder beside it, Path + ".state", which agents must not be able to write.
type Worktree struct {
	Path string

	repo  *Repo
	index string
	// state is the folder of our own files.
	state    string
	borrowed bool
}

// Worktree returns the worktree at an absolute path, which need not exist yet.
func (r *Repo) Worktree(path string) *Worktree {
	return r.WorktreeApart(path, filepath.Clean(path)+".state")
}

// WorktreeApart is [Repo.Worktree] with our own files in the folder state, for
// where the folder beside the worktree is one that agents can write.
func (r *Repo) WorktreeApart(path, state string) *Worktree {
	return &Worktree{Path: filepath.Clean(path), repo: r, state: state, index: filepath.Join(state, "index")}
}

func (w *Worktree) private(name string) string { return filepath.Join(w.state, name) }

func (w *Worktree) file(name string) string { return filepath.Join(w.Path, filepath.FromSlash(name)) }

// admin returns a path in the folder where git registers the worktree. Only the
// agent's git uses that folder; ours relies on nothing in it.
func (w *Worktree) admin(name string) string {
	return filepath.Join(w.repo.GitDir, "worktrees", "millrun-"+digest([]byte(w.Path)), name)
}

// git runs a command on the worktree's files and our index.
func (w *Worktree) git(ctx context.Context, stdin string, args ...string) (string, error) {
	return w.repo.run(ctx, w.call(stdin, args...))
}

func (w *Worktree) call(stdin string, args ...string) call {
	return call{
		args: args, stdin: stdin, dir: w.Path,
		env: []string{"GIT_DIR=" + w.repo.GitDir, "GIT_WORK_TREE=" + w.Path, "GIT_INDEX_FILE=" + w.index},
		config: []string{
			"core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.untrackedCache=false", "index.version=2",
			"core.ignoreStat=false", "core.trustctime=true", "core.checkStat=default", "core.safecrlf=false",
		},
	}
}

// coded gives a file system error a code.
func (w *Worktree) coded(err error) error {
	if _, has := errors.AsType[*agent.Error](err); has || err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return agent.Errorf(record.GitFailed, "worktree %s: %v", w.Path, err).WithHint("check the free space and the permissions there")
}

// Ensure makes the worktree exist with HEAD at base. A missing or half-made one
// is built holding tree, and reported as created; otherwise no file changes.
func (w *Worktree) Ensure(ctx context.Context, base, tree string) (created bool, err error) {
	if base, err = w.repo.commitID(ctx, base); err != nil {
		return false, err
	}
	if w.borrowed {
		return false, w.coded(w.adopt(ctx, base))
	}
	if isDir(w.Path) && exists(w.private("notes")) {
		return false, w.change(ctx, func(n *notes) error {
			if n.Head == base {
				return nil
			}
			n.Head = base
			return errors.Join(w.registerAfresh(ctx, base), w.save(n))
		})
	}
	if err := w.Remove(ctx); err != nil {
		return false, err
	}
	if err := w.build(ctx, base, tree); err != nil {
		return false, errors.Join(w.coded(err), w.Remove(ctx))
	}
	return true, nil
}

func (w *Worktree) build(ctx context.Context, base, tree string) error {
	if err := errors.Join(os.MkdirAll(w.private(""), 0o700), os.MkdirAll(w.Path, 0o755)); err != nil {
		return err
	}
	if err := writeFile(w.private("litter"), litter); err != nil {
		return err
	}
	if err := w.checkout(ctx, base); err != nil {
		return err
	}
	if err := w.requireLFS(ctx); err != nil {
		return err
	}
	if err := w.register(ctx, base, w.index); err != nil {
		return err
	}
	if known, _ := w.repo.trees.Load(base); tree != "" && tree != base && known != tree {
		if err := w.checkout(ctx, tree); err != nil {
			return err
		}
	}
	n := newNotes(base)
	found, err := w.list(ctx, "--modified")
	if err != nil {
		return err
	}
	w.notePristine(n, found)
	return w.save(n)
}

// checkout makes the index, and every file in it, equal tree.
func (w *Worktree) checkout(ctx context.Context, tree string) error {
	_, err := w.git(ctx, "", "read-tree", "--reset", "-u", "--end-of-options", tree)
	if err != nil && strings.Contains(err.Error(), "git-lfs") && !w.repo.hasLFS() {
		return missingLFS()
	}
	if known, isCommit := w.repo.trees.Load(tree); isCommit && err == nil {
		w.noteIndexed(known.(string))
	}
	return err
}

func (r *Repo) hasLFS() bool {
	_, err := proc.LookPath("git-lfs", r.Root, r.env)
	return err == nil
}

func missingLFS() error {
	return agent.Errorf(record.SetupFailed, "the repository keeps files in Git LFS, which is not installed").
		WithHint("install git-lfs and run `git lfs install`")
}

// requireLFS fails if git, knowing no LFS filter, has quietly checked out
// pointers in place of files.
func (w *Worktree) requireLFS(ctx context.Context) error {
	index, err := os.ReadFile(w.index)
	if err != nil || !bytes.Contains(index, []byte(".gitattributes\x00")) || w.repo.hasLFS() {
		return err
	}
	out, err := w.git(ctx, "", "ls-files", "-z", "--", ":(attr:filter=lfs)")
	for _, name := range splitZ(out) {
		if strings.HasPrefix(readLine(w.file(name)), "version https://git-lfs") {
			return missingLFS()
		}
	}
	return err
}

// register writes what `git worktree add` would, as gitrepository-layout(5)
// describes it. That command starts several processes, copies sparse settings,
// and can fail while another is half-way. The agent gets a copy of index.
func (w *Worktree) register(ctx context.Context, head, index string) error {
	if err := os.MkdirAll(w.admin(""), 0o755); err != nil {
		return err
	}
	if err := errors.Join(writeFile(w.admin("commondir"), "../..\n"), w.link(), copyIndex(index, w.admin("index"))); err != nil {
		return err
	}
	if err := w.setHead(ctx, head); err != nil {
		return err
	}
	// Git passes over the folder until this file is there.
	return writeFile(w.admin("gitdir"), filepath.ToSlash(w.file(".git"))+"\n")
}

// registerAfresh registers the worktree when our index does not hold head.
func (w *Worktree) registerAfresh(ctx context.Context, head string) error {
	scratch := Worktree{Path: w.Path, repo: w.repo, index: w.private("head-index")}
	if err := scratch.seedIndex(ctx, head); err != nil {
		return err
	}
	return w.register(ctx, head, scratch.index)
}

// seedIndex fills the index from a commit without touching a file.
func (w *Worktree) seedIndex(ctx context.Context, commit string) error {
	if err := os.RemoveAll(w.index + ".lock"); err != nil {
		return err
	}
	_, err := w.git(ctx, "", "read-tree", commit)
	return err
}

func (w *Worktree) setHead(ctx context.Context, commit string) error {
	if !w.repo.hasReftables() {
		return writeFile(w.admin("HEAD"), commit+"\n")
	}
	// With reftables the file is a stand-in, and only git can write the value.
	if err := errors.Join(os.MkdirAll(w.admin("reftable"), 0o755), os.RemoveAll(w.admin("reftable/tables.list.lock")),
		writeFile(w.admin("HEAD"), "ref: refs/heads/.invalid\n")); err != nil {
		return err
	}
	_, err := w.repo.run(ctx, call{args: []string{"update-ref", "--no-deref", "HEAD", commit}, env: []string{"GIT_DIR=" + w.admin("")}})
	return err
}

// link makes the worktree's .git file name its admin folder.
func (w *Worktree) link() error {
	want := "gitdir: " + filepath.ToSlash(w.admin(""))
	if w.borrowed {
		want = readLine(w.private("link"))
	}
	if readLine(w.file(".git")) == want {
		return nil
	}
	if err := fstree.Remove(w.file(".git")); err != nil {
		return err
	}
	return os.WriteFile(w.file(".git"), []byte(want+"\n"), 0o644)
}

// change mends what a crash, an agent or `git worktree prune` did to the
// worktree's plumbing, and then calls do with its notes.
func (w *Worktree) change(ctx context.Context, do func(*notes) error) (err error) {
	defer func() { err = w.coded(err) }()
	n, err := w.load()
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(w.index+".lock"), w.link()); err != nil {
		return err
	}
	if !exists(w.index) {
		if err := w.seedIndex(ctx, n.Head); err != nil {
			return err
		}
	}
	if !w.borrowed && !exists(w.admin("gitdir")) {
		if err := w.registerAfresh(ctx, n.Head); err != nil {
			return err
		}
	}
	return do(n)
}

// Remove deletes the worktree, our files for it and git's record of it. It
// follows no link, and succeeds if they are gone already.
func (w *Worktree) Remove(context.Context) error {
	if w.borrowed {
		return w.coded(fstree.Remove(w.state))
	}
	// The notes go first, so that what a crash leaves counts as half-made.
	for _, name := range []string{w.private("notes"), w.admin("gitdir"), w.Path, w.private(""), w.admin("")} {
		if err := fstree.Remove(name); err != nil {
			return w.coded(err)
		}
	}
	return nil
}
