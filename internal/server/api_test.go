package server

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
)

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	s.start("queued", "say 1 0 0s")
	s.call("GET /api/v1/openapi.json", "") // Describing the API must not loosen it.
	for _, tt := range []struct {
		call, body string
		status     int
		code       agent.Code
		says       string
	}{
		{"POST /runs", `{`, 400, millrun.ErrInvalidInput, "JSON"},
		{"POST /runs", `{"agent":"talker"}`, 400, millrun.ErrInvalidInput, "the ticket is empty"},
		{"POST /runs", `{"prompt":"x","aproveBefore":["plan"]}`, 400, millrun.ErrInvalidInput, "aproveBefore"},
		{"POST /runs", `{"prompt":"x","kind":"run","checks":[]}`, 400, millrun.ErrInvalidInput, "checks does not apply"},
		{"POST /runs", `{"prompt":"x","kind":"job"}`, 400, millrun.ErrInvalidInput, "body.kind"},
		{"POST /runs", `{"prompt":"x","agent":"nobody"}`, 400, agent.Unavailable, "nobody"},
		{"POST /runs", `{"prompt":"x","agent":"talker","dir":"missing"}`, 400, millrun.ErrInvalidInput, "not a directory"},
		{"POST /runs", `{"prompt":"x","agent":"talker","limits":{"timeoutMs":-1}}`, 400, millrun.ErrInvalidInput, "timeout"},
		{"POST /runs", talk("queued", "say 1 0 0s"), 400, millrun.ErrInvalidInput, "already a run"},
		{"GET /runs?limit=1001", "", 400, millrun.ErrInvalidInput, "query.limit"},
		{"GET /runs?state=failed", "", 400, millrun.ErrInvalidInput, "query.state"},
		{"GET /runs/none", "", 404, millrun.ErrNotFound, "none"},
		{"GET /runs/none/events", "", 404, millrun.ErrNotFound, "none"},
		{"GET /runs/none/patch", "", 404, millrun.ErrNotFound, "none"},
		{"POST /runs/..%2Fnone/cancel", "", 404, millrun.ErrNotFound, "none"},
		{"GET /runs/queued/events?after=99", "", 400, millrun.ErrInvalidInput, "no event 99"},
		{"GET /runs/queued/patch?path=../x", "", 400, millrun.ErrInvalidInput, "not a path"},
		{"POST /runs", `{"prompt":"x","agent":"talker","labels":["gpu"]}`, 400, millrun.ErrInvalidInput, "cluster"},
		{"POST /runs", `{"prompt":"x","limits":{"atempts":1}}`, 400, millrun.ErrInvalidInput, "atempts"},
		{"POST /runs/queued/resume", "", 409, millrun.ErrBusy, "queued already"},
		{"GET /runs/queued/diff", "", 400, millrun.ErrInvalidInput, "in place"},
		{"POST /runs/queued/resume", `{}`, 409, millrun.ErrBusy, "queued already"},
		{"POST /runs/queued/deliver", `{}`, 400, millrun.ErrInvalidInput, "pullRequest"},
		{"POST /runs/queued/steer", `{"text":""}`, 400, millrun.ErrInvalidInput, "guidance"},
		{"GET /agents?name=nobody", "", 400, agent.Unavailable, "nobody"},
		{"DELETE /runs/queued", "", 404, noRoute, "DELETE"},
	} {
		got := s.call(strings.Replace(tt.call, " ", " "+apiPrefix, 1), tt.body)
		var body failure
		if json.Unmarshal([]byte(got.body), &body) != nil || got.status != tt.status || body.Cause == nil || body.Cause.Code != tt.code || !strings.Contains(body.Cause.Message, tt.says) {
			t.Errorf("%s %s = %d %s; want %d %s with %q", tt.call, tt.body, got.status, got.body, tt.status, tt.code, tt.says)
		}
	}
}

func TestControl(t *testing.T) {
	t.Parallel()
	s := newStage(t, working())
	s.start("r1", "await go")
	s.await("r1", millrun.Running)
	decode[failure](t, s.call("POST /api/v1/runs/r1/resume", "{}"), http.StatusConflict)
	if run := decode[millrun.Run](t, s.call("POST /api/v1/runs/r1/cancel", ""), http.StatusOK); run.Status != millrun.Cancelled {
		t.Fatalf("after a cancel the run is %s", run.Status)
	}
	s.release("go")
	decode[millrun.Run](t, s.call("POST /api/v1/runs/r1/resume", "{}"), http.StatusAccepted)
	s.await("r1", millrun.Succeeded)

	metrics := s.call("GET /metrics", "").body
	for _, want := range []string{`millrun_runs{status="succeeded"} 1`, `millrun_http_requests_total{route="POST /api/v1/runs/{id}/resume",code="409"} 1`} {
		if !strings.Contains(metrics, want+"\n") {
			t.Errorf("the metrics lack %s:\n%s", want, metrics)
		}
	}
}

func TestListIsPaged(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	for _, id := range []string{"a", "b", "c"} {
		s.start(id, "say 1 0 0s")
	}
	first := decode[millrun.Page](t, s.call("GET /api/v1/runs?limit=2&status=queued", ""), http.StatusOK)
	last := decode[millrun.Page](t, s.call("GET /api/v1/runs?limit=2&before="+first.Next, ""), http.StatusOK)
	var ids []string
	for _, run := range slices.Concat(first.Runs, last.Runs) {
		ids = append(ids, run.ID)
	}
	if !slices.Equal(ids, []string{"c", "b", "a"}) || last.Next != "" {
		t.Errorf("the pages hold %v, and then %q", ids, last.Next)
	}
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	const start, key, body = "POST /api/v1/runs", "Idempotency-Key: order 7", `{"kind":"run","agent":"talker","prompt":"say 1 0 0s"}`
	decode[failure](t, s.call(start, `{"kind":"run","agent":"nobody","prompt":"x"}`, key), http.StatusBadRequest)

	results := make([]result, 8)
	var clients sync.WaitGroup
	for i := range results {
		clients.Go(func() { results[i] = s.call(start, body, key) })
	}
	clients.Wait()
	s.stop()
	s.serve(s.rt, Options{})
	results = append(results, s.call(start, `{"prompt":"say 1 0 0s", "agent":"talker", "kind":"run"}`, key))

	runs := decode[millrun.Page](t, s.call("GET /api/v1/runs", ""), http.StatusOK).Runs
	for _, got := range results {
		if run := decode[millrun.Run](t, got, http.StatusAccepted); len(runs) != 1 || run.ID != runs[0].ID || got.header.Get("Location") != "/api/v1/runs/"+run.ID {
			t.Fatalf("got run %s at %s, of %d runs", run.ID, got.header.Get("Location"), len(runs))
		}
	}
	for _, other := range [][2]string{
		{strings.Replace(body, "say 1", "say 2", 1), key},
		{talk("named", "say 1 0 0s"), key},
		{talk(runs[0].ID, "say 1 0 0s"), "Idempotency-Key: order 8"},
	} {
		if got := decode[failure](t, s.call(start, other[0], other[1]), http.StatusConflict); got.Cause.Code != keyReused {
			t.Errorf("%v: %v", other, got.Cause)
		}
	}
	decode[millrun.Run](t, s.call(start, body, "Idempotency-Key: order 8"), http.StatusAccepted)
}

func TestIdempotencyKeyOfADeadServer(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	request := newRun{Kind: "run", Agent: "talker", Prompt: "say 1 0 0s"}
	body, err := json.Marshal(request)
	must(t, err)
	// It died between taking the key and storing the run.
	_, err = s.rt.Remember(t.Context(), "start "+digest([]byte("k")), digest(body)+" gone")
	must(t, err)
	decode[failure](t, s.call("POST /api/v1/runs", talk("other", "say 1 0 0s"), "Idempotency-Key: k"), http.StatusConflict)
	decode[millrun.Run](t, s.call("POST /api/v1/runs", string(body), "Idempotency-Key: k"), http.StatusAccepted)
}

func TestProject(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	if project := decode[millrun.Project](t, s.call("GET /api/v1/project", ""), http.StatusOK); !slices.Contains(project.Checks, "go test ./...") {
		t.Errorf("detected %v", project.Checks)
	}
	const put = "PUT /api/v1/project/config"
	change := func(config millrun.ProjectConfig, members string) string {
		return `{"version":"` + config.Version + `",` + members + "}"
	}
	none := decode[millrun.ProjectConfig](t, s.call("GET /api/v1/project/config", ""), http.StatusOK)
	first := decode[millrun.ProjectConfig](t, s.call(put, change(none, `"text":"checks = ['a'] # mine\n"`)), http.StatusOK)
	second := decode[millrun.ProjectConfig](t, s.call(put, change(first, `"settings":{"checks":[],"review":{"minScore":80}}`)), http.StatusOK)

	decode[failure](t, s.call(put, change(first, `"text":""`)), http.StatusConflict)
	for _, members := range []string{
		`"settings":{"review":{"minScore":10}}`, `"settings":{"agent":"nobody"}`, `"settings":{"copy":["missing"]}`, `"settings":{"roles":{"a]\n[b":{"agent":"talker"}}}`,
		`"text":"[agents.x]\nkind = 'command'"`, `"text":"checks = "`, `"text":"", "settings":{}`,
	} {
		decode[failure](t, s.call(put, change(second, members)), http.StatusBadRequest)
	}
	path := filepath.Join(s.repo, "millrun.toml")
	if content, _ := os.ReadFile(path); string(content) != "checks = [] # mine\n\n[review]\nmin_score = 80\n" {
		t.Errorf("the file holds %q", content)
	}

	must(t, os.WriteFile(path, []byte("chekcs = []\n"), 0o600))
	if broken := decode[millrun.ProjectConfig](t, s.call("GET /api/v1/project/config", ""), http.StatusOK); broken.Problem == nil || broken.Text != "chekcs = []\n" {
		t.Errorf("a wrong file reads as %+v", broken)
	}
}

func TestResponsesMatchTheDocument(t *testing.T) {
	t.Parallel()
	s := newStage(t, working())
	s.start("r1", "say 2 10 0s")
	s.await("r1", millrun.Succeeded)
	document := s.call("GET /api/v1/openapi.json", "")
	document.body = strings.ReplaceAll(document.body, "#/components/schemas/", "#/$defs/")
	schemas := decode[struct {
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}](t, document, http.StatusOK).Components.Schemas

	if schemas["NewRun"].AdditionalProperties == nil {
		t.Error("a start is said to take unknown fields")
	}
	check := func(name, body string) {
		body = strings.ReplaceAll(strings.Replace(body, `{"`, `{"addedLater":1,"`, 1), `"usage":{"`, `"usage":{"addedLater":1,"`)
		resolved, err := (&jsonschema.Schema{Ref: "#/$defs/" + name, Defs: schemas}).Resolve(nil)
		must(t, err)
		var value any
		must(t, json.Unmarshal([]byte(body), &value))
		if err := resolved.Validate(value); err != nil {
			t.Errorf("%s: %v\n%s", name, err, body)
		}
	}
	for name, path := range map[string]string{
		"Run": "/runs/r1", "Page": "/runs", "Failure": "/runs/none", "AgentList": "/agents?name=talker", "WorkerList": "/workers", "Project": "/project", "ProjectConfig": "/project/config",
	} {
		check(name, s.call("GET "+apiPrefix+path, "").body)
	}
	for m := range messages(strings.NewReader(s.call("GET /api/v1/runs/r1/events", "").body)) {
		check(map[string]string{"": "Event", "stopped": "Summary"}[m.name], m.data)
	}
}
