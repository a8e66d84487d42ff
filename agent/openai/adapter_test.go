package openai

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	mt "github.com/millrun/millrun/millruntest"
)

const testKey = "made-up-value-8412"

// rig is a workspace and an adapter that is pointed at a server.
type rig struct {
	adapter Adapter
	req     agent.Request
	model   *mt.Model
	events  []agent.Event
}

func newRig(t *testing.T, url string) *rig {
	t.Helper()
	return &rig{
		adapter: Adapter{BaseURL: url + "/v1/", Model: "small", APIKeyEnv: "LOCAL"},
		req: agent.Request{
			Prompt: "work", Dir: t.TempDir(), StateDir: t.TempDir(), Permission: agent.WorkspaceWrite,
			Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LOCAL=" + testKey},
		},
	}
}

func scripted(t *testing.T, script func(mt.ModelRequest) mt.Reply) *rig {
	t.Helper()
	model, err := mt.NewModel(script)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	r := newRig(t, model.URL())
	r.model = model
	return r
}

func (r *rig) run(ctx context.Context) (agent.Result, error) {
	return agent.Run(ctx, r.adapter, &r.req, func(event agent.Event) { r.events = append(r.events, event) })
}

func (r *rig) mustRun(t *testing.T) agent.Result {
	t.Helper()
	result, err := r.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (r *rig) last() mt.ModelRequest {
	requests := r.model.Requests()
	return requests[len(requests)-1]
}

func (r *rig) seen(kind agent.EventType) []agent.Event {
	return slices.DeleteFunc(slices.Clone(r.events), func(event agent.Event) bool { return event.Type != kind })
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func content(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func TestLoop(t *testing.T) {
	t.Parallel()
	r := scripted(t, mt.Script(mt.Together(mt.Say("First this."), mt.WriteFile("a/b.txt", "hello"), mt.ReadFile("a/b.txt")), mt.Say(`{"ok":true}`)))
	r.req.Schema, r.req.Model, r.req.Effort = []byte(`{"type":"object","required":["ok"]}`), "large", "high"
	put(t, r.req.Dir+"/AGENTS.md", "Indent with tabs.")
	result := r.mustRun(t)

	if string(result.Structured) != `{"ok":true}` || result.Turns != 2 || result.Model != "large" {
		t.Errorf("result = %+v", result)
	}
	if want := (agent.Amount{InputTokens: 2200, CachedTokens: 2000, OutputTokens: 40}); result.Usage.Known() != want || result.Usage.CostUSD != nil {
		t.Errorf("usage = %+v, want %+v at an unknown cost", result.Usage.Known(), want)
	}
	last := r.last()
	if last.ToolResults[1] != "hello" || last.Header.Get("Authorization") != "Bearer "+testKey {
		t.Errorf("the model got %q with %v", last.ToolResults, last.Header)
	}
	for _, want := range []string{"Indent with tabs.", `"reasoning_effort":"high"`, `\"required\":[\"ok\"]`} {
		if !strings.Contains(string(last.Body), want) {
			t.Errorf("the request lacks %s", want)
		}
	}
	if files := r.seen(agent.FileEvent); len(files) != 1 || files[0].Path != "a/b.txt" || files[0].Change != "add" {
		t.Errorf("file events = %+v", files)
	}
}

func TestReadOnly(t *testing.T) {
	t.Parallel()
	r := scripted(t, mt.Script(mt.WriteFile("f", "x"), mt.Shell("echo x >f"), mt.Say("done")))
	r.req.Permission = agent.ReadOnly
	r.mustRun(t)
	if tools := r.last().Tools; !slices.Equal(tools, []string{"read", "list", "search"}) {
		t.Errorf("offered %q", tools)
	}
	if results := r.seen(agent.ToolResult); content(r.req.Dir+"/f") != "" || !results[0].IsError || !results[1].IsError {
		t.Errorf("a write was not refused: %+v", results)
	}
}

func TestShell(t *testing.T) {
	t.Parallel()
	checkout := t.TempDir()
	r := scripted(t, mt.Script(
		mt.Shell(`echo "key=$LOCAL."; echo oops >&2; exit 3`),
		mt.Shell("echo first; seq 200000; echo last"),
		mt.Shell("echo x >inside; echo x >'"+checkout+"/outside'"),
		mt.Say("done")))
	r.req.Sandbox.Protected = []string{checkout}
	r.mustRun(t)
	if proc.Confinement() == "none" {
		warned := slices.ContainsFunc(r.events, func(event agent.Event) bool { return event.Level == agent.Warning })
		if slices.Contains(r.last().Tools, "shell") || !warned {
			t.Error("without a boundary, want no shell and a warning")
		}
		return
	}
	results := r.seen(agent.ToolResult)
	if got, want := r.last().ToolResults[0], "Error: exit status 3\nkey=.\noops"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if out := results[1].Output; !results[1].Truncated || len(out) > maxOutput+100 ||
		!strings.HasPrefix(out, "first") || !strings.Contains(out, "[cut: ") || !strings.HasSuffix(out, "last\n") {
		t.Errorf("long output was not cut in the middle: %d bytes", len(out))
	}
	if content(r.req.Dir+"/inside") == "" || content(checkout+"/outside") != "" {
		t.Errorf("the boundary is in the wrong place: %+v", results[2])
	}
}

func TestShellTimeout(t *testing.T) {
	t.Parallel()
	r := scripted(t, mt.Script(mt.Shell("sleep 600"), mt.Say("done")))
	r.req.Permission, r.adapter.ShellTimeout = agent.Full, 50*time.Millisecond
	r.mustRun(t)
	if got := r.last().ToolResults[0]; !strings.Contains(got, "stopped after 50ms") {
		t.Errorf("the model got %q", got)
	}
}

func TestResumeAfterInterruptedTool(t *testing.T) {
	t.Parallel()
	const token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
	r := scripted(t, mt.Script(mt.Together(mt.WriteFile("f", token+" "+testKey), mt.ReadFile("f"), mt.Shell("sleep 600")), mt.Say("done")))
	r.req.Permission = agent.Full
	ctx, cancel := context.WithCancel(t.Context())
	var atCrash string
	first, err := agent.Run(ctx, r.adapter, &r.req, func(event agent.Event) {
		if event.Type == agent.ToolCall && event.Name == "shell" {
			files, _ := filepath.Glob(r.req.StateDir + "/*")
			atCrash = content(files[0])
			cancel()
		}
	})
	path := filepath.Join(r.req.StateDir, "openai-"+first.Session.ID+".json")
	if !errors.Is(err, agent.Cancelled) || atCrash != content(path) {
		t.Fatalf("want a cancellation that leaves what a crash would; got %v", err)
	}
	if strings.Contains(atCrash, token) || strings.Contains(atCrash, testKey) {
		t.Errorf("a secret was saved: %s", atCrash)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the conversation is not private: %v, %v", info, err)
	}

	r.req.Session, r.req.Prompt = first.Session, "go on"
	second, last := r.mustRun(t), r.last()
	if !slices.Equal(last.Prompts, []string{"work", "go on"}) || len(last.ToolResults) != 3 || last.ToolResults[2] != interrupted {
		t.Errorf("the model got %q and %q", last.Prompts, last.ToolResults)
	}
	if second.Session.ID != first.Session.ID || second.Usage.Known().InputTokens != 1100 {
		t.Errorf("second result = %+v", second)
	}
}

func TestRetryDoesNotRepeatThePrompt(t *testing.T) {
	t.Parallel()
	r := scripted(t, mt.Script(mt.Fail(503), mt.Say("done")))
	first, _ := r.run(t.Context())
	r.req.Session = first.Session
	if second := r.mustRun(t); second.Session != first.Session || !slices.Equal(r.last().Prompts, []string{"work"}) {
		t.Errorf("prompts = %q", r.last().Prompts)
	}
}

func TestRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	id := strings.Repeat("a", idLength)
	for name, tt := range map[string]struct {
		change func(*rig)
		want   agent.Code
	}{
		"unknown session": {func(r *rig) { r.req.Session.ID = id }, agent.SessionLost},
		"damaged session": {func(r *rig) { r.req.Session.ID = id; put(t, r.req.StateDir+"/openai-"+id+".json", "[{") }, agent.SessionLost},
		"path as session": {func(r *rig) {
			r.req.Session.ID = "/../" + id[4:]
			put(t, r.req.StateDir+"/"+id[4:]+".json", `[{"role":"user","content":"x"}]`)
		}, agent.SessionLost},
		"key not set": {func(r *rig) { r.adapter.APIKeyEnv = "UNSET" }, agent.AuthMissing},
		"no model":    {func(r *rig) { r.adapter.Model = "" }, agent.InvalidRequest},
		"no scheme":   {func(r *rig) { r.adapter.BaseURL = strings.TrimPrefix(r.adapter.BaseURL, "http://") }, agent.Unavailable},
	} {
		r := scripted(t, mt.Script(mt.Say("done")))
		tt.change(r)
		if _, err := r.run(t.Context()); !errors.Is(err, tt.want) || len(r.model.Requests()) > 0 {
			t.Errorf("%s: %v after %d requests, want %s", name, err, len(r.model.Requests()), tt.want)
		}
	}
}

func TestEndlessModels(t *testing.T) {
	t.Parallel()
	novel := func(req mt.ModelRequest) mt.Reply { return mt.ReadFile(fmt.Sprint("f", req.Turn)) }
	for name, tt := range map[string]struct {
		script func(mt.ModelRequest) mt.Reply
		limits agent.Limits
		turns  int
		code   agent.Code
	}{
		"the same call":     {mt.Script(mt.ReadFile("f")), agent.Limits{}, stopAtRepeat, agent.ExecutionFailed},
		"two calls in turn": {func(req mt.ModelRequest) mt.Reply { return mt.ReadFile(fmt.Sprint("f", req.Turn%2)) }, agent.Limits{}, 2 * stopAtRepeat, agent.ExecutionFailed},
		"the default cap":   {novel, agent.Limits{}, defaultTurns, agent.LimitReached},
		"a cap on turns":    {novel, agent.Limits{Turns: 3}, 3, agent.LimitReached},
		"a cap on tokens":   {novel, agent.Limits{Tokens: 2000}, 2, agent.LimitReached},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := scripted(t, tt.script)
			r.req.Limits, r.req.StateDir = tt.limits, ""
			if _, err := r.run(t.Context()); !errors.Is(err, tt.code) || len(r.model.Requests()) != tt.turns {
				t.Errorf("%v after %d turns, want %s after %d", err, len(r.model.Requests()), tt.code, tt.turns)
			}
		})
	}
}

func TestMalformedArgumentsGoBackToTheModel(t *testing.T) {
	t.Parallel()
	r := scripted(t, mt.Script(mt.Call("read", `{"path": oops`), mt.Say("done")))
	r.mustRun(t)
	if last := r.last(); !strings.Contains(last.ToolResults[0], "oops") || !strings.Contains(string(last.Body), `"arguments":"{}"`) {
		t.Errorf("the model got %s", last.Body)
	}
}
