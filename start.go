package millrun

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/inspect"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// newState returns a run that has not started.
func (r *Runtime) newState(kind record.Kind, id, dir, prompt string, settings *record.Settings) (*flow.State, error) {
	var trace [16]byte
	rand.Read(trace[:])
	traceID := hex.EncodeToString(trace[:])
	if id == "" {
		id = "r" + traceID[22:]
	}
	if err := checkID(id); err != nil {
		return nil, err
	}
	settings.Prompt = r.mask.String(prompt)
	return &flow.State{
		Version: flow.Version, SchemaVersion: record.RunSchema, ID: id, Kind: kind, Status: record.Queued, Dir: dir,
		Title: text.Title(settings.Prompt, 120), Usage: agent.NoUsage(), CreatedAt: time.Now(),
		TraceID: traceID, Settings: settings, Steps: []record.Step{}, Findings: []record.Finding{},
	}, nil
}

// start admits a new run, and drives or queues it.
func (r *Runtime) start(ctx context.Context, state *flow.State, performer *step.Performer, place placement, watch *Watch) (*Run, error) {
	if err := checkCount("labels", len(place.labels)); err != nil {
		return nil, err
	}
	if err := r.place(ctx, state, performer, place); err != nil {
		return nil, err
	}
	if err := admitHere(performer.Roster, state); err != nil {
		return nil, err
	}
	if !state.Roams() {
		if err := r.admitPublication(ctx, state, performer); err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(state.Settings.Roles)) {
			if notice := inspect.BillingNotice(performer.Roster, state.Settings.Roles[name].Agent); notice != "" {
				state.Notice("%s", notice)
			}
		}
	}
	driver, err := r.engine.Start(ctx, state)
	if err != nil {
		return nil, err
	}
	if state.Queue {
		return r.enqueue(ctx, driver)
	}
	return r.drive(ctx, driver, performer, watch)
}
