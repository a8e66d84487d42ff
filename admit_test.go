package millrun_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

func TestATokenIsRefusedAsAModel(t *testing.T) {
	b := newBench(t, scripts{"main": planning()})
	token := "sk-ant-" + strings.Repeat("aB3x", 10)
	refused := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, record.InvalidInput) || !strings.Contains(err.Error(), "looks like a secret") || strings.Contains(err.Error(), token) {
			t.Errorf("%s: error = %v, want a refusal that does not repeat the token", what, err)
		}
	}
	for what, opts := range map[string]millrun.ImplementOptions{
		"a model":          {Reviewer: millrun.Role{Model: token}},
		"a stronger model": {Developer: millrun.Role{StrongerModel: token}},
		"a candidate":      {Candidates: []millrun.Role{{Agent: "main"}, {Agent: "main", Model: token}}},
		"its stronger one": {Candidates: []millrun.Role{{Agent: "main"}, {Agent: "main", StrongerModel: token}}},
	} {
		opts.ID, opts.Dir, opts.Agent = "r1", b.repo, "main"
		_, err := b.Implement(t.Context(), "Greet", &opts)
		refused(what, err)
	}

	// The id is still free, so nothing was stored.
	b.implement(millrun.Waiting, millrun.ImplementOptions{ID: "r1", ApproveBefore: []string{"plan"}, Developer: millrun.Role{Model: "vendor/Big-Coder-480B-A35B:free"}})
	_, err := b.Resume(t.Context(), "r1", &millrun.ResumeOptions{Developer: millrun.Role{Agent: "main", Model: token}})
	refused("a resume", err)
	if run := b.resume(millrun.Waiting, "r1", millrun.ResumeOptions{}); run.Settings.Roles["developer"].Model == token {
		t.Error("the refused resume stored the token")
	}
}
