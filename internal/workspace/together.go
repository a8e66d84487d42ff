package workspace

import (
	"context"
	"errors"
	"slices"
)

// Share is one repository's part of a delivery to several.
type Share struct {
	Repo *Repo
	Delivery
}

// DeliverAll is [Repo.Deliver] for several repositories: each gets its commit on a
// branch of the same name, or none does. Every commit is made before any branch,
// and a repeat after a crash completes what was begun.
func DeliverAll(ctx context.Context, shares []Share) (branch string, commits []string, err error) {
	tips := make([][]tip, len(shares))
	for i, share := range shares {
		if tips[i], err = share.Repo.rivals(ctx, share.Delivery); err != nil {
			return "", nil, err
		}
		if err := errors.Join(requireOwn(share.Ref), blocked(tips[i], share.Branch)); err != nil {
			return "", nil, err
		}
		intent := named(tips[i], share.Ref)
		if intent.tree != share.Tree || intent.parent != share.Parent {
			if intent.Commit, err = share.Repo.commitAsUser(ctx, share.Delivery); err != nil {
				return "", nil, err
			}
		}
		commits = append(commits, intent.Commit)
	}

	expected := make([]string, len(shares))
	for n, taken := 1, true; taken; n++ {
		branch, taken = numbered(shares[0].Branch, n), false
		for i, share := range shares {
			var free bool
			expected[i], free = share.Repo.available(tips[i], share.Delivery, branch)
			taken = taken || !free && named(tips[i], branches+branch).Commit != commits[i]
		}
	}

	ref := branches + branch
	for i, share := range shares {
		if named(tips[i], ref).Commit == commits[i] {
			continue
		}
		if err = share.Repo.moveBranch(ctx, ref, commits[i], expected[i]); err != nil {
			return "", nil, errors.Join(err, withdraw(ctx, shares, ref, commits))
		}
	}
	return branch, commits, nil
}

// withdraw takes back the branches of a delivery that could not be completed.
func withdraw(ctx context.Context, shares []Share, ref string, commits []string) (err error) {
	for i, share := range shares {
		tips, failure := share.Repo.tips(ctx, "", ref)
		if failure == nil && slices.ContainsFunc(tips, func(t tip) bool { return t.Name == ref && t.Commit == commits[i] }) {
			args := []string{"update-ref", "--no-deref", "-d", ref, commits[i]}
			if share.Advance && ref == branches+share.Branch {
				args = []string{"update-ref", "--no-deref", ref, share.Parent, commits[i]}
			}
			_, failure = share.Repo.git(ctx, args...)
		}
		err = errors.Join(err, failure)
	}
	return err
}
