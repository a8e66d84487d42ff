//go:build unix

package millrun_test

import (
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/gittest"
)

func TestTokenIsOfferedDespiteAnotherHostsHelper(t *testing.T) {
	h := newHub(t, "Done.")
	gittest.Git(t, h.repo, "config", "credential.https://other.example.helper", "!echo username=other; echo password=other; true")
	h.onlyPull(h.implement(millrun.Succeeded, millrun.ImplementOptions{ID: "r1", PullRequest: &millrun.Publication{}}))
}

func TestUnpushedBaseIsNoticed(t *testing.T) {
	commit := func(h hub) { gittest.Git(h.t, h.repo, "commit", "--allow-empty", "--message=Mine") }
	fetch := func(h hub) { gittest.Git(h.t, h.repo, "fetch", h.Bare, "main:refs/remotes/origin/main") }
	moveOn := func(h hub) { h.pushAsColleague("main", "main") }
	for _, tt := range []struct {
		name    string
		history []func(hub)
		want    bool
	}{
		{"level", nil, false},
		{"ahead", []func(hub){commit}, true},
		{"behind", []func(hub){moveOn, fetch}, false},
		{"behind, not fetched", []func(hub){fetch, moveOn}, false},
		{"diverged", []func(hub){commit, moveOn, fetch}, true},
		{"diverged, not fetched", []func(hub){fetch, commit, moveOn}, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := newHub(t, "Done.")
			for _, happen := range tt.history {
				happen(h)
			}
			run := h.implement(millrun.Succeeded, millrun.ImplementOptions{ID: "r1", PullRequest: &millrun.Publication{}})
			if h.onlyPull(run); noticed(run, "is not on origin/main") != tt.want {
				t.Errorf("notices = %q; want one about the base: %t", run.Notices, tt.want)
			}
		})
	}
}
