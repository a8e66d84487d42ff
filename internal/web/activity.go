package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
)

const (
	// latestCalls is how many of each role's tool calls are shown.
	latestCalls = 40
	// mostTools is how many names of tools are counted apart, for each role.
	mostTools = 30
	// mostDigests is how many runs' logs are remembered.
	mostDigests = 64
)

// role is what one step's agent has done with its tools.
type role struct {
	Step          string
	Calls, Failed int
	ByTool        map[string]int
	// Latest is never empty.
	Latest []call
}

type call struct {
	At             time.Time
	ID, Tool, What string
	Failed         bool
}

func (c call) String() string { return c.Tool + " " + c.What }

// digest sums a log up as it grows, so that a page reads each event only once.
type digest struct {
	mu    sync.Mutex
	after int64
	roles []role
}

type digests struct {
	mu    sync.Mutex
	byRun map[string]*digest
}

func (all *digests) of(id string) *digest {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byRun[id] == nil {
		if all.byRun == nil || len(all.byRun) == mostDigests {
			all.byRun = map[string]*digest{}
		}
		all.byRun[id] = &digest{}
	}
	return all.byRun[id]
}

// read returns each role's activity so far.
func (all *digests) read(ctx context.Context, rt *millrun.Runtime, id string) ([]role, error) {
	d := all.of(id)
	d.mu.Lock()
	defer d.mu.Unlock()
	for event, err := range rt.Events(ctx, id, &millrun.EventsOptions{After: d.after, OmitText: true}) {
		if err != nil {
			return nil, err
		}
		d.add(&event)
	}
	roles := slices.Clone(d.roles)
	for i, r := range roles {
		roles[i].ByTool, roles[i].Latest = maps.Clone(r.ByTool), slices.Clone(r.Latest)
	}
	return roles, nil
}

// unwrap returns who an event is about, and what they did.
func unwrap(event *millrun.Event) (step string, inner *agent.Event) {
	return cmp.Or(event.Event.Step, event.Event.TaskID), cmp.Or(event.Event.Agent, &event.Event.Event)
}

func (d *digest) add(event *millrun.Event) {
	d.after = event.Sequence
	step, inner := unwrap(event)
	step = cmp.Or(step, "agent")
	i := slices.IndexFunc(d.roles, func(r role) bool { return r.Step == step })
	switch {
	case inner.Type == agent.ToolCall:
		if i < 0 {
			i, d.roles = len(d.roles), append(d.roles, role{Step: step, ByTool: map[string]int{}})
		}
		d.roles[i].called(call{At: time.UnixMilli(event.Timestamp), ID: inner.ID, Tool: text.Line(inner.Name, 40), What: text.Line(inner.Message, 240)})
	case inner.Type == agent.ToolResult && inner.IsError && i >= 0:
		d.roles[i].failed(inner.ID)
	}
}

func (r *role) called(c call) {
	tool := c.Tool
	if len(r.ByTool) >= mostTools && r.ByTool[tool] == 0 {
		tool = "others"
	}
	r.Calls++
	r.ByTool[tool]++
	r.Latest = append(r.Latest[max(len(r.Latest)+1-latestCalls, 0):], c)
}

func (r *role) failed(id string) {
	r.Failed++
	for i, c := range slices.Backward(r.Latest) {
		if c.ID == id {
			r.Latest[i].Failed = true
			return
		}
	}
}

// tools are the most used first.
func (r *role) tools() []string {
	return slices.SortedFunc(maps.Keys(r.ByTool), func(a, b string) int { return cmp.Or(r.ByTool[b]-r.ByTool[a], strings.Compare(a, b)) })
}

func (s *site) activity(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	roles, err := s.digests.read(r.Context(), s.rt, run.ID)
	if err != nil {
		return err
	}
	return show(w, r, activityView(run, roles))
}
