package mcpserver

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

type listInput struct {
	Status record.Status `json:"status,omitempty"`
	Before string        `json:"before,omitempty" jsonschema:"The value of before in the previous page."`
}

type listedRun struct {
	headline
	WaitingFor record.Need `json:"waitingFor,omitempty"`
	UpdatedAt  time.Time   `json:"updatedAt"`
}

type listing struct {
	Runs   []listedRun `json:"runs"`
	Before string      `json:"before,omitempty"`
	Next   string      `json:"next"`
}

func (s *server) list(ctx context.Context, _ *mcp.CallToolRequest, in listInput) (*listing, error) {
	// The store holds every repository's runs, so more are read than are shown.
	const shown, searched = 20, 1000
	root, err := s.repository(ctx)
	if err != nil {
		return nil, err
	}
	page, err := s.rt.List(ctx, &millrun.ListOptions{Status: in.Status, Before: in.Before, Limit: searched})
	if err != nil {
		return nil, err
	}
	out := &listing{Runs: []listedRun{}, Before: page.Next, Next: "Call watch to see where a run stands and what it needs."}
	for _, run := range page.Runs {
		if run.Dir != root {
			continue
		}
		if len(out.Runs) == shown {
			out.Before = out.Runs[shown-1].Run
			break
		}
		listed := listedRun{headline: headlineOf(run), UpdatedAt: run.UpdatedAt.Truncate(time.Second)}
		if run.Waiting != nil {
			listed.WaitingFor = run.Waiting.For
		}
		out.Runs = append(out.Runs, listed)
	}
	if out.Before != "" {
		out.Next += " For older runs, call list with before."
	}
	return out, nil
}
