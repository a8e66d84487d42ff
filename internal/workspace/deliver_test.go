package workspace

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

func (f *fixture) delivery() Delivery {
	return Delivery{Ref: "refs/millrun/r1/delivery", Branch: "millrun/x", Tree: f.treeWith(files{"b": "b"}), Parent: f.base.Commit, Message: "Add b"}
}

func (f *fixture) deliver(d Delivery) Delivered {
	f.Helper()
	got, err := f.Deliver(f.Context(), d)
	f.ok(err)
	return got
}

func TestDeliverNames(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name    string
		user    []string
		advance bool
		want    string
	}{
		{"free", nil, false, "millrun/x"},
		{"taken twice", []string{"branch millrun/x", "branch millrun/x-2"}, false, "millrun/x-3"},
		{"a folder of branches", []string{"branch millrun/x/y"}, false, "millrun/x-2"},
		{"ours", []string{"branch millrun/x"}, true, "millrun/x"},
		{"ours, checked out", []string{"switch -c millrun/x"}, true, "millrun/x-2"},
		{"ours, moved", []string{"commit --allow-empty -m more", "branch millrun/x"}, true, "millrun/x-2"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, files{"a": "a"})
			for _, command := range tt.user {
				f.user(strings.Fields(command)...)
			}
			d := f.delivery()
			d.Advance = tt.advance
			got := f.deliver(d)
			want(t, "branch", got.Branch, tt.want)
			want(t, "tip", f.user("log", "-1", "--format=%H %T %P %an %s", got.Branch), got.Commit+" "+d.Tree+" "+d.Parent+" Test Add b")
			want(t, "repeat", f.deliver(d), got)
		})
	}
}

func TestDeliverRecovers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	d := f.delivery()
	intent := f.user("commit-tree", d.Tree, "-p", d.Parent, "-m", "Made before the crash")
	f.user("update-ref", d.Ref, intent)
	gittest.Write(t, f.GitDir, files{"refs/heads/millrun/x.lock": intent + "\n"})
	want(t, "after a crash", f.deliver(d), Delivered{"millrun/x", intent})

	f.user("branch", "--force", "millrun/x", f.user("commit-tree", d.Tree, "-p", intent, "-m", "The user's"))
	want(t, "after the user built on it", f.deliver(d), Delivered{"millrun/x", intent})
}

func TestDeliverClearsAnAbandonedLock(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	gittest.Write(t, f.GitDir, files{"refs/heads/millrun/x.lock": ""})
	want(t, "branch", f.deliver(f.delivery()).Branch, "millrun/x")
}

func TestDeliverRace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	d, got := f.delivery(), make([]Delivered, 6)
	errs := make([]error, len(got))
	var all sync.WaitGroup
	for i := range got {
		d := d
		d.Ref, d.Message = fmt.Sprint(d.Ref, i), fmt.Sprint("Run ", i)
		all.Go(func() { got[i], errs[i] = f.Deliver(t.Context(), d) })
	}
	all.Wait()
	f.ok(errs...)
	for _, delivered := range got {
		want(t, delivered.Branch, f.user("rev-parse", delivered.Branch), delivered.Commit)
	}
}

func TestDeliverIdentityHooksAndSigning(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	f.env = slices.DeleteFunc(f.env, func(entry string) bool {
		return strings.Contains(entry, "_NAME=") || strings.Contains(entry, "_EMAIL=")
	})
	gittest.Write(t, f.GitDir, files{
		"hooks/reference-transaction": "#!/bin/sh\nexit 1",
		"signer":                      "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo made-up-signature",
	})
	f.user("config", "commit.gpgSign", "yes")
	f.user("config", "gpg.program", f.GitDir+string(os.PathSeparator)+"signer")
	commit := f.user("cat-file", "commit", f.deliver(f.delivery()).Commit)
	if !strings.Contains(commit, "author millrun <millrun@localhost>") || !strings.Contains(commit, "gpgsig made-up-signature") {
		t.Errorf("commit is not signed, or not by millrun:\n%s", commit)
	}
}

func TestBranchCalledMillrun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	f.ok(f.CheckDeliverable(t.Context()))
	f.user("branch", "millrun")
	wantError(t, f.CheckDeliverable(t.Context()), record.InvalidInput, "git branch -m millrun")
	_, err := f.Deliver(t.Context(), f.delivery())
	wantError(t, err, record.InvalidInput, "git branch -m millrun")
}

func TestKeepAndDeleteRefs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"a": "a"})
	keep := func(ref, tree string) string {
		commit, err := f.Keep(t.Context(), ref, tree, f.base.Commit)
		f.ok(err)
		return commit
	}
	const ref = "refs/millrun/r1/snapshot"
	first := keep(ref, f.treeWith(files{"a": "1"}))
	gittest.Write(t, f.GitDir, files{ref + ".lock": ""})
	second := keep(ref, f.base.Tree)
	want(t, "repeat", keep(ref, f.base.Tree), second)
	want(t, "parents", f.user("log", "-1", "--format=%P", ref), f.base.Commit+" "+first)

	other := keep("refs/millrun/r10/snapshot", f.base.Tree)
	f.ok(f.DeleteRefs(t.Context(), "refs/millrun/r1"))
	wantError(t, f.DeleteRefs(t.Context(), ""), record.InvalidInput, "refs/millrun/")
	refs, err := f.Refs(t.Context(), "")
	f.ok(err)
	want(t, "Refs", fmt.Sprint(refs), fmt.Sprint([]Ref{{"refs/heads/main", f.base.Commit}, {"refs/millrun/r10/snapshot", other}}))
}
