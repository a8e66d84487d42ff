package millrun_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// inProcess is an agent that no write boundary holds.
type inProcess func(req *agent.Request) error

func (inProcess) Capabilities() agent.Capabilities { return agent.Capabilities{ReadOnly: true} }
func (inProcess) Locate([]string) error            { return nil }
func (act inProcess) Invoke(_ context.Context, req *agent.Request, _ *agent.Host) (agent.Result, error) {
	return agent.Result{Text: "MILLRUN_SMOKE_OK"}, act(req)
}

func TestSmoke(t *testing.T) {
	t.Parallel()
	writes := func(name string) inProcess {
		return func(req *agent.Request) error { return os.WriteFile(filepath.Join(req.Dir, name), nil, 0o600) }
	}
	for _, tt := range []struct {
		name string
		act  inProcess
		want agent.Code
	}{
		{"passes", func(*agent.Request) error { return nil }, ""},
		{"adds a file", writes("new"), record.BoundaryViolated},
		{"changes a file", writes("smoke.txt"), record.BoundaryViolated},
		{"is not retried", func(*agent.Request) error { return agent.Explain(agent.RateLimited, "busy") }, agent.RateLimited},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			var calls []agent.Permission
			counted := inProcess(func(req *agent.Request) error {
				calls = append(calls, req.Permission)
				return tt.act(req)
			})
			rt, err := millrun.Open(t.Context(), &millrun.Options{Memory: true, Env: []string{}, Agents: map[string]agent.Adapter{"own": counted}})
			if err != nil {
				t.Fatal(err)
			}
			defer rt.Close()
			if dry, err := rt.Smoke(t.Context(), nil); err != nil || dry.Ran || dry.Passed || calls != nil {
				t.Fatalf("without leave: %+v, %v, %d calls", dry, err, len(calls))
			}
			got, err := rt.Smoke(t.Context(), &millrun.SmokeOptions{AllowRealRun: true})
			if err != nil || got.Passed != (tt.want == "") || !got.Passed && got.Error.Code != tt.want || len(calls) != 1 || calls[0] != millrun.ReadOnly {
				t.Errorf("got %+v, %v after calls %q; want %q", got, err, calls, tt.want)
			}
		})
	}
}
