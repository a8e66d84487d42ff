package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// Mirror returns this machine's clone of a remote, in a folder of its own under
// parent. It has no files checked out, and holds only what has been fetched.
func Mirror(ctx context.Context, parent, address string, env []string) (*Repo, error) {
	dir := filepath.Join(parent, digest([]byte(address)))
	if !exists(dir) {
		if err := makeMirror(ctx, dir, address, env); err != nil && !exists(dir) {
			return nil, agent.AsError(err, record.GitFailed)
		}
	}
	mirror, err := Open(ctx, dir, env)
	if err == nil {
		mirror.mirrored = true
	}
	return mirror, err
}

// Mirrored reports whether the repository came from [Mirror], and so is nobody's checkout.
func (r *Repo) Mirrored() bool { return r.mirrored }

// makeMirror builds the clone aside, so that it is there whole or not at all.
func makeMirror(ctx context.Context, dir, address string, env []string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	aside, err := os.MkdirTemp(filepath.Dir(dir), "new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	program, err := proc.LookPath("git", aside, env)
	if err != nil {
		return agent.Errorf(record.GitFailed, "git is not installed, or not on PATH").WithHint(installGit)
	}
	r := &Repo{Root: aside, program: program, env: gitEnv(env)}
	if _, err := r.run(ctx, call{args: []string{"clone", "--quiet", "--no-checkout", "--origin=origin", "--", address, "clone"}}); err != nil {
		return r.At(address).explain(err)
	}
	return os.Rename(filepath.Join(aside, "clone"), dir)
}

// At returns the remote at an address, whether or not the repository has a name for it.
func (r *Repo) At(address string) *Remote {
	return &Remote{Name: address, URLs: []string{address}, repo: r}
}

// Reach is [Repo.At] for a person's checkout, whose own remote for that address
// may hold the credentials that [Remote.Address] leaves out.
func (r *Repo) Reach(ctx context.Context, address string) *Remote {
	return cmp.Or(r.remoteAt(ctx, address), r.At(address))
}

func (r *Repo) remoteAt(ctx context.Context, address string) *Remote {
	names, _ := r.git(ctx, "remote") // What cannot be read has none.
	for name := range strings.FieldsSeq(names) {
		if remote, err := r.Remote(ctx, name); err == nil && remote.Address() == address {
			return remote
		}
	}
	return nil
}

// Shares reports whether the repository is a clone of the one that has base.
func (r *Repo) Shares(ctx context.Context, base record.Base) bool {
	_, err := r.Resolve(ctx, base.Commit)
	return err == nil || r.remoteAt(ctx, base.Remote) != nil
}

// Address returns the remote's address as other machines are to be told it:
// absolute, and with no credentials.
func (m *Remote) Address() string {
	address := m.URLs[len(m.URLs)-1]
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		if _, hasPassword := parsed.User.Password(); hasPassword || strings.HasPrefix(parsed.Scheme, "http") {
			parsed.User = nil
		}
		return parsed.String()
	}
	if local := filepath.Join(m.repo.Root, address); !filepath.IsAbs(address) && exists(local) {
		return local
	}
	return address
}

// list returns what the remote's refs that match patterns hold, by their names.
func (m *Remote) list(ctx context.Context, patterns ...string) (map[string]string, error) {
	out, err := m.repo.run(ctx, call{args: append([]string{"ls-remote", "--", m.URLs[0]}, patterns...), config: m.config, env: m.env, deadline: personDeadline})
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		object, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		refs[name] = object
	}
	return refs, m.explain(err)
}

// Has reports whether a branch or a tag of the remote holds a commit. It changes no ref.
func (m *Remote) Has(ctx context.Context, commit string) (bool, error) {
	refs, err := m.list(ctx, branches+"*", "refs/tags/*")
	if err != nil || len(refs) == 0 {
		return false, err
	}
	tips := slices.Collect(maps.Values(refs))
	covered := func() (bool, error) {
		beyond, err := m.repo.run(ctx, call{args: []string{"rev-list", "--max-count=1", "--ignore-missing", commit, "--stdin"}, stdin: "^" + strings.Join(tips, "\n^") + "\n"})
		return beyond == "", err
	}
	if has, err := covered(); has || err != nil {
		return has, err
	}
	// The remote may have moved on to commits that this clone has not seen.
	if err := m.fetch(ctx, tips...); err != nil {
		return false, err
	}
	return covered()
}

func (m *Remote) fetch(ctx context.Context, refspecs ...string) error {
	_, err := m.repo.run(ctx, call{
		args:  []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--stdin", "--", m.URLs[0]},
		stdin: strings.Join(refspecs, "\n") + "\n",
	})
	return m.explain(err)
}

// Fetch brings those of commits that the repository lacks, and the refs under
// refs/millrun/ that begin with one of prefixes.
func (m *Remote) Fetch(ctx context.Context, commits, prefixes []string) error {
	var refspecs []string
	for _, prefix := range prefixes {
		if err := requireOwn(prefix); err != nil {
			return err
		}
		refspecs = append(refspecs, "+"+prefix+"*:"+prefix+"*")
	}
	// Two fetches would meet on the lock of a ref.
	turn, err := m.repo.takeTurn(ctx, fetchTurn)
	if err != nil {
		return err
	}
	defer turn.Close()
	if len(refspecs) > 0 {
		if err := m.fetch(ctx, refspecs...); err != nil {
			return err
		}
	}
	for _, commit := range commits {
		if _, err := m.repo.Resolve(ctx, commit); err == nil {
			continue
		}
		// Under a ref it lasts, and tells the next fetch what need not be sent.
		if err := m.fetch(ctx, "+"+commit+":"+fetchedRefs+commit); err != nil {
			return err
		}
	}
	return nil
}

// Ship makes the remote's refs under a prefix of refs/millrun/ equal ours.
func (m *Remote) Ship(ctx context.Context, prefix string) error {
	refs, err := m.repo.Refs(ctx, prefix)
	if err := errors.Join(err, requireOwn(prefix)); err != nil || len(refs) == 0 {
		return err
	}
	var commits []string
	for _, ref := range refs {
		commits = append(commits, ref.Commit)
	}
	if err := m.pushLFS(ctx, commits...); err != nil {
		return err
	}
	return m.push(ctx, "+"+prefix+"/*:"+prefix+"/*")
}

// Shipped returns the names of the remote's refs under refs/millrun/.
func (m *Remote) Shipped(ctx context.Context) ([]string, error) {
	refs, err := m.list(ctx, ownRefs+"*")
	return slices.Sorted(maps.Keys(refs)), err
}

// Prune deletes the remote's refs under a prefix of refs/millrun/.
func (m *Remote) Prune(ctx context.Context, prefix string) error {
	if err := requireOwn(prefix); err != nil {
		return err
	}
	refs, err := m.list(ctx, prefix+"/*")
	for names := range slices.Chunk(slices.Sorted(maps.Keys(refs)), 200) {
		for i := range names {
			names[i] = ":" + names[i]
		}
		err = errors.Join(err, m.push(ctx, names...))
	}
	return err
}

func (m *Remote) push(ctx context.Context, refspecs ...string) error {
	_, err := m.repo.run(ctx, call{args: append([]string{"push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", m.URLs[0]}, refspecs...)})
	return m.explain(err)
}
