package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestEdit(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, before string
		wanted       Project
		after        string
	}{
		{"what is the same keeps its form", "checks = [\n  'a', # why\n]\n", Project{Checks: []string{"a"}}, "checks = [\n  'a', # why\n]\n"},
		{"a value changes in place", "# top\n[limits]\n  Attempts  = 2 # few", Project{Limits: Limits{Attempts: 5}}, "# top\n[limits]\n  Attempts  = 5 # few\n"},
		{"a list's comments move above it", "checks = [ # one\n  'a', # two\n  # three\n]\n", Project{Checks: []string{"b"}}, "# one\n# two\n# three\nchecks = [\"b\"]\n"},
		{"a removed key leaves its comment", "agent = 'a' # why\nsetup = []\n", Project{}, "# why\n"},
		{"a top key stays above the tables", "[limits]\nturns = 1\n", Project{Agent: "a", Limits: Limits{Turns: 1}}, "agent = \"a\"\n[limits]\nturns = 1\n"},
		{"a dotted key gets a neighbour", "limits.turns = 1\n", Project{Limits: Limits{Turns: 1, Idle: "1m"}}, "limits.turns = 1\nlimits.idle = \"1m\"\n"},
		{"an inline table stays one", "limits = {turns = 1} # why\n", Project{Limits: Limits{Turns: 1, CostUSD: 0.5}}, "limits = { cost_usd = 0.5, turns = 1 } # why\n"},
		{"a new file", "", Project{Roles: map[string]Role{"reviewer": {Agent: "a", Model: "m"}}}, "[roles.reviewer]\nagent = \"a\"\nmodel = \"m\"\n"},
		{"a bad value can be mended", "[review]\nmin_score = 1\n", Project{Review: Review{MinScore: 80}}, "[review]\nmin_score = 80\n"},
		{"so can a zero", "[limits]\nturns = 0\n", Project{}, "[limits]\n"},
	} {
		if got, err := Edit(FileName, tt.before, &tt.wanted); got != tt.after || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tt.name, got, err, tt.after)
		}
	}
}

// fill sets fields at random, by reflection, so that a key that Edit does not know fails the test.
func fill(t *rapid.T, value reflect.Value, name string) {
	set := func(v any) { value.Set(reflect.ValueOf(v).Convert(value.Type())) }
	switch kind := value.Kind(); {
	case kind == reflect.Struct:
		for field, inner := range value.Fields() {
			fill(t, inner, field.Name)
		}
	case rapid.Bool().Draw(t, name+" unset"):
	case kind == reflect.Map:
		roles := map[string]Role{}
		for _, name := range rapid.SliceOf(rapid.SampledFrom(roleNames())).Draw(t, "roles") {
			role := Role{Effort: "high"}
			fill(t, reflect.ValueOf(&role).Elem(), name)
			roles[name] = role
		}
		if len(roles) > 0 {
			set(roles)
		}
	case kind == reflect.Slice:
		set(rapid.SampledFrom([][]string{{}, {"plan"}, {"plan", "archive"}}).Draw(t, name))
	case kind == reflect.Pointer:
		set(new(rapid.Bool().Draw(t, name)))
	case value.Type() == reflect.TypeFor[Duration]():
		set("90s")
	case name == "LowConfidence":
		set("ask")
	case kind == reflect.String:
		set("x" + rapid.String().Draw(t, name))
	default:
		set(rapid.IntRange(75, 100).Draw(t, name))
	}
}

func TestEditSaysWhatIsWanted(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.SampledFrom([]string{
			"# mine\n",
			"checks = [\r\n'a', # mine\r\n]\r\n[roles.developer]\r\n'agent' = 'a'\r\n[roles]\r\nreviewer.agent = 'b'\r\n",
			"roles.developer.agent = '''a\n# b''' # mine\nlimits.turns = 2\nagent = 'a'\n[Review]\n",
			"roles = {developer = {agent = 'a'}, reviewer.model = 'b'} # mine\ngates = {}\n",
			"[roles] # mine\ndeveloper = {agent = 'a'}\n[roles.planner]\n",
		}).Draw(t, "file")
		for range 3 {
			var wanted Project
			fill(t, reflect.ValueOf(&wanted).Elem(), "")
			edited, err := Edit(FileName, content, &wanted)
			if err != nil {
				t.Fatal(err)
			}
			got, err := ParseProject(FileName, edited)
			if err != nil || !strings.Contains(edited, "# mine") {
				t.Fatalf("%v in:\n%s", err, edited)
			}
			for name, role := range got.Roles {
				if reflect.ValueOf(role).IsZero() {
					delete(got.Roles, name)
				}
			}
			if len(got.Roles) == 0 {
				got.Roles = nil
			}
			if diff := cmp.Diff(&wanted, got); diff != "" {
				t.Fatalf("%s\nin:\n%s", diff, edited)
			}
			content = edited
		}
	})
}
