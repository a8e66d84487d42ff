package config

import (
	"errors"
	"maps"
	"testing"

	"github.com/millrun/millrun/agent"
)

func FuzzProject(f *testing.F) {
	f.Add("agent = \"a\" # b\nchecks = [\n  'make test',\n]\n[roles.developer]\nmodel = \"m\"\n[limits]\nattempts = 2\ntimeout = \"1h\"\n")
	f.Add("limits = {attempts = 2, cost_usd = 1.5}\nreview.min_score = 80\nroles.reviewer = {fallback = [\"é\"]}\n")
	f.Add("[[gates]]\napprove_before = [[1]]\n[agents.a]\n")
	f.Fuzz(func(t *testing.T, content string) {
		wanted, err := ParseProject(FileName, content)
		if err != nil {
			if _, coded := errors.AsType[*agent.Error](err); !coded {
				t.Errorf("the error has no code: %v", err)
			}
			return
		}
		wanted.Checks, wanted.Limits.Attempts, wanted.Review.MinScore = []string{`say "é"`}, 7, 0
		edited, err := Edit(FileName, content, wanted)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := ParseProject(FileName, edited); err != nil || !maps.Equal(got.values(), wanted.values()) {
			t.Errorf("the file was edited to %q, which reads as %+v, %v; want %+v", edited, got, err, wanted)
		}
	})
}
