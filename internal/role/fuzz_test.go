package role

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/shape"
	"github.com/millrun/millrun/record"
)

func FuzzReplies(f *testing.F) {
	f.Add(`{"confidence":"high","name":"é","proposal":"p","design":"d","tasks":["git push"],"criteria":["c"],"checks":["a 'b"],"specs":[]}`)
	f.Add(`All set: {"status":"done","summary":"s","done":[1,2,-1]}`)
	f.Add(`{"verdict":"approve","score":90,"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90},"criteria":[{"id":1,"met":true}]}`)
	all, schemas := turns(planned(), "material"), map[string]*shape.Schema{}
	for name, turn := range all {
		schema, err := shape.Compile(turn.Schema)
		if err != nil {
			f.Fatal(err)
		}
		schemas[name] = schema
	}
	f.Fuzz(func(t *testing.T, reply string) {
		reply = strings.ToValidUTF8(reply, "?") // As every agent's answer is.
		for name, turn := range all {
			value, err := schemas[name].Extract(reply)
			if err == nil {
				err = turn.Accept(value)
			}
			if err != nil {
				if repair := turn.Repair(reply, err).FollowUp; !utf8.ValidString(repair) || len(repair) > 2*maxFeedback {
					t.Errorf("%s: the repair prompt is long, or not UTF-8: %q", name, repair)
				}
				continue
			}
			var review record.Review
			if name == flow.Reviewer && (json.Unmarshal(value, &review) != nil || review.Verdict == "approve" && len(review.Criteria) != 1) {
				t.Errorf("an approval that does not judge the one criterion was accepted: %s", value)
			}
		}
	})
}

func FuzzGraph(f *testing.F) {
	f.Add(`{"name":"é 日本","tasks":[{"id":"b","title":"t","objective":"o","dependencies":["a"],"allowedFiles":["src/**"]},` +
		`{"id":"a","title":"t","objective":"o","dependencies":[],"validationCommands":["make 'a b'"],"retryPolicy":{"maxAttempts":2}}]}`)
	f.Add(`{"tasks":[{"id":"a","title":"t","objective":"o","dependencies":["a"]},]}`)
	f.Fuzz(func(t *testing.T, content string) {
		graph, err := ParseGraph(content)
		if err == nil {
			graph, err = orderGraph(*graph, content, Crew{Admit: func(string) error { return nil }})
		}
		if err != nil {
			return
		}
		if graph.Name == "" || Slug(graph.Name) != graph.Name {
			t.Errorf("the name %q is not a slug", graph.Name)
		}
		var earlier []string
		for _, task := range graph.Tasks {
			if slices.ContainsFunc(task.Dependencies, func(id string) bool { return !slices.Contains(earlier, id) }) || slices.Contains(earlier, task.ID) {
				t.Errorf("task %+v comes after %q", task, earlier)
			}
			earlier = append(earlier, task.ID)
		}
	})
}
