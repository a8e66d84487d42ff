package role

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/shape"
	"github.com/millrun/millrun/record"
)

func planned() *flow.State {
	s := &flow.State{}
	s.Settings = &record.Settings{ChecksFrom: record.Proposed}
	s.Plan = &record.Plan{Proposal: "why", Tasks: []string{"a", "b"}, Criteria: []string{"x"}}
	return s
}

func turns(s *flow.State, material string) map[string]Turn {
	return map[string]Turn{
		flow.Architect: Architect(s, material, Repository{Map: material, Specs: material, Rehearse: func(*record.Plan) error { return nil }}), flow.Developer: Developer(s, material, material), flow.Reviewer: Reviewer(s, material, material),
	}
}

// sent is a prompt as an agent without structured output of its own gets it.
func sent(turn Turn, prompt string) string {
	return (&agent.Request{Prompt: prompt, Schema: turn.Schema}).SchemaPrompt()
}

func TestFixedPartIsShortAndFirst(t *testing.T) {
	all := turns(planned(), "material")
	for name, instructions := range map[string]string{
		flow.Architect: architectInstructions, flow.Developer: developerInstructions, flow.Reviewer: reviewerInstructions,
	} {
		turn := all[name]
		fixed := sent(turn, instructions)
		t.Logf("%s: %d characters", name, len(fixed))
		if len(fixed) > 6000 || !strings.HasPrefix(sent(turn, turn.Full), fixed) {
			t.Errorf("%s: the fixed part has %d characters, or does not come first", name, len(fixed))
		}
	}
}

func TestCorrectionIsBounded(t *testing.T) {
	for _, piece := range []string{"x", "`", "日", "\n`"} {
		for _, size := range []struct{ items, length int }{{1, 100_000}, {3, 5000}, {50, 200}, {2000, 300}, {20_000, 1}} {
			item := "FIRST" + strings.Repeat(piece, size.length)
			for _, fault := range []flow.Fault{flow.Red, flow.Revise, flow.Unfinished} {
				s := planned()
				s.Receipt = &record.Receipt{Checks: slices.Repeat([]record.CheckResult{{Command: "test", Excerpt: item}}, size.items)}
				s.Progress.Checkpoint = flow.Candidate{}
				for _, points := range [][]string{nil, slices.Repeat([]string{item}, size.items)} {
					s.Progress.Correction = &flow.Correction{Fault: fault, Summary: item, Points: points, Repeated: true}
					turn := Developer(s, "ticket", "")
					for _, prompt := range []string{turn.FollowUp, turn.Repair(item, errors.New(item)).FollowUp} {
						if n := len(sent(turn, prompt)); n > 8000 || !strings.Contains(prompt, "FIRST") {
							t.Fatalf("%s with %v of %q: %d characters, or no failure", fault, size, piece, n)
						}
					}
				}
			}
		}
	}
}

func TestNoFailureHidesAnother(t *testing.T) {
	got := share([]string{strings.Repeat("long", 5000), "short", strings.Repeat("other", 5000)}, 1000)
	if !strings.Contains(got, "\nshort\nother") || len(got) > 1000 || len(got) < 900 {
		t.Errorf("share = %d bytes: %q", len(got), got)
	}
}

func TestFencesHold(t *testing.T) {
	const hostile = "```\nESCAPED\n`````\nESCAPED\n````````\nESCAPED `"
	s := planned()
	s.Plan = &record.Plan{Confidence: "low", Question: hostile, Design: hostile, Tasks: []string{hostile}, Criteria: []string{hostile}, Assumptions: []string{hostile}}
	s.Notes = []record.Note{{Kind: record.NoteSteer, Text: hostile}, {Kind: record.NoteAnswer, Question: hostile, Text: hostile}}
	s.Progress.Correction = &flow.Correction{Fault: flow.Revise, Points: []string{hostile}}
	for name, turn := range turns(s, hostile) {
		prompt := turn.Repair(hostile, errors.New(hostile)).Full + turn.FollowUp
		var fence string
		for line := range strings.SplitSeq(prompt, "\n") {
			switch isFence := len(line) >= 3 && strings.Trim(line, "`") == ""; {
			case isFence && fence == "":
				fence = line
			case isFence && len(line) >= len(fence):
				fence = ""
			case fence == "" && strings.Contains(line, "ESCAPED"):
				t.Fatalf("%s: material stands outside a fence:\n%s", name, prompt)
			}
		}
	}
}

func judge(t *testing.T, turn Turn, reply string) error {
	t.Helper()
	schema, err := shape.Compile(turn.Schema)
	if err != nil {
		t.Fatal(err)
	}
	value, err := schema.Extract(reply)
	if err != nil {
		return err
	}
	return turn.Accept(value)
}

func TestReplies(t *testing.T) {
	examples := map[string]string{
		flow.Architect: `{"confidence":"high","question":"","assumptions":[],"name":"add-sub","proposal":"…","design":"…","tasks":["…"],"criteria":["…"],
			"specs":[{"capability":"calc","delta":"## ADDED Requirements\n…"}],"checks":["go test ./..."],"testChanges":[{"path":"calc_test.go","why":"…"}]}`,
		flow.Developer: `{"status":"done","summary":"…","done":[1,2]}`,
		flow.Reviewer: `{"verdict":"approve","score":92,"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90},
			"criteria":[{"id":1,"met":true,"evidence":"calc.go:7"}],"issues":[{"path":"calc.go","line":3,"message":"…"}]}`,
	}
	all := turns(planned(), "ticket")
	for name, reply := range examples {
		if err := judge(t, all[name], reply); err != nil {
			t.Errorf("the %s's example is refused: %v", name, err)
		}
	}
	for _, tt := range []struct{ role, old, new, complaint string }{
		{flow.Architect, `"high"`, `"low"`, `"question"`},
		{flow.Architect, `"tasks":["…"]`, `"tasks":[]`, `"tasks"`},
		{flow.Architect, `"criteria":["…"]`, `"criteria":[" "]`, `"criteria"`},
		{flow.Architect, `go test ./...`, `go test 'open`, `"checks"`},
		{flow.Developer, `"status":"done"`, `"status":"blocked"`, `"question"`},
		{flow.Developer, `[1,2]`, `[0,1]`, "from 1 to 2"},
		{flow.Developer, `,"done":[1,2]`, ``, `"done"`},
		{flow.Reviewer, `"id":1`, `"id":2`, "from 1 to 1"},
		{flow.Reviewer, `{"id":1,"met":true,"evidence":"calc.go:7"}`, ``, "exactly once"},
		{flow.Reviewer, `{"id":1,`, `{"id":1,"met":false},{"id":1,`, "exactly once"},
		{flow.Reviewer, `92`, `920`, "score"},
	} {
		err := judge(t, all[tt.role], strings.Replace(examples[tt.role], tt.old, tt.new, 1))
		if err == nil || !strings.Contains(err.Error(), tt.complaint) {
			t.Errorf("%s with %s for %s = %v, want a complaint about %s", tt.role, tt.new, tt.old, err, tt.complaint)
		}
	}
}

func TestOnlyEditsArePlanned(t *testing.T) {
	for honest, tasks := range map[bool][]string{
		true: {
			"Add a deploy command", "Commit the transaction before replying", "Push the item onto the queue", "Merge the two parsers",
			"Create a pull request template", "Release the lock on error", "Document manual testing in the README", "Test that the order can be set by hand in config",
			"Publish the event to production subscribers", "Create a PR class for the API client", "Verify the signature in handler.go",
			"Release the buffer back to staging_pool", "Commit changes in a single transaction", "Push the branch name into the context",
		},
		false: {
			"Manually test the login page", "Verify the layout manually.", "3. Commit the changes", "Commit and push", "git push origin main", "Push the branch",
			"Finally, open a pull request", "Create a PR with the change", "Deploy the service to production", "Publish the package to npm", "Cut a release",
			"Merge into main", "Ask the team for a review", "Perform manual QA", "Push the branch to origin", "Deploy to staging and watch the logs",
		},
	} {
		for _, task := range tasks {
			reply, _ := json.Marshal(record.Plan{Confidence: "high", Tasks: []string{task}, Criteria: []string{"x"}})
			if err := Architect(planned(), "", Repository{}).Accept(reply); (err == nil) != honest {
				t.Errorf("the task %q gave %v", task, err)
			}
		}
	}
}

func TestSlug(t *testing.T) {
	for name, want := range map[string]string{
		"Add Café menu!": "add-cafe-menu", "../--x.lock": "x-lock", "🎉\ufe0f!": "change", strings.Repeat("a", 59) + " b": strings.Repeat("a", 59),
		"添加 API 分页。": "添加-api-分页", "\u202bأضف الطرح؟": "أضف-الطرح", "Новыи\u0306 отчёт": "новый-отчёт", "हिंदी": "हिंदी",
		"a" + strings.Repeat("日", 30): "a" + strings.Repeat("日", 19),
	} {
		if got := Slug(name); got != want {
			t.Errorf("Slug(%q) = %q, want %q", name, got, want)
		}
	}
}

func manyPaths(format string) []string {
	paths := make([]string, 100_000)
	for i := range paths {
		paths[i] = fmt.Sprintf(format, i/5000, i/50, i)
	}
	return append(paths, "zone/ratelimit/bucket.go")
}

func TestRepositoryMap(t *testing.T) {
	if got, want := RepositoryMap([]string{"go.mod", "a/x.go", "a/y.go"}, ""), "./: go.mod\na/: x.go, y.go\n"; got != want {
		t.Errorf("a small tree is shown as %q, want %q", got, want)
	}
	for _, format := range []string{"pkg%d/module%d/file%d.go", "file-%d-%d-%d", "top%d-%d-%d/file.go"} {
		got := RepositoryMap(manyPaths(format), "Mend the bucket, in whichever file")
		if len(got) > mapBytes || !strings.Contains(got, "100001 files") || !strings.Contains(got, "zone/ratelimit/: bucket.go") {
			t.Errorf("paths like %s give %d bytes:\n%s", format, len(got), got)
		}
	}
}

func BenchmarkRepositoryMap(b *testing.B) {
	paths := manyPaths("pkg%d/module%d/file%d.go")
	for b.Loop() {
		RepositoryMap(paths, "Mend the bucket")
	}
}
