package engine

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

func TestCancelReturnsOnceTheRunHasStopped(t *testing.T) {
	owner, other := twoEngines(t)
	working, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		_, err := tryStart(t.Context(), owner, newRun("r"), script{flow.Developer: func(ctx context.Context, job *Job) *flow.Outcome {
			close(working)
			return untilCancelled(ctx, job)
		}})
		ended <- err
	}()
	<-working
	must(t, other.Signal(t.Context(), "r", store.Signal{Kind: store.Cancel}))
	equal(t, "status", standing(stored(t, other, "r")), "cancelled")
	must(t, <-ended)
	equal(t, "developer", attempts(resume(t, other, "r", flow.Request{}), flow.Developer), "1:interrupted 2:succeeded")
}

func TestEndingTheContextCancels(t *testing.T) {
	e, _ := twoEngines(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	run, err := tryStart(ctx, e, newRun("r"), during(flow.Verify, cancel))
	must(t, err)
	equal(t, "status", standing(run), "cancelled")
	equal(t, "verify", attempts(run, flow.Verify), "1:succeeded")
	equal(t, "reviewer", attempts(run, flow.Reviewer), "")
}

func TestSignalToALiveRun(t *testing.T) {
	for _, tt := range []struct {
		name                      string
		kind                      store.SignalKind
		step, standing, developer string
	}{
		{"a pause lets the step finish", store.Pause, flow.Developer, "operator", "1:succeeded"},
		{"a pause starts no further step", store.Pause, flow.Architect, "operator", ""},
		{"a pause in the last step is too late", store.Pause, flow.Archive, "succeeded", "1:succeeded"},
		{"guidance reaches the next turn", store.Steer, flow.Architect, "succeeded", "1:succeeded"},
		{"guidance in the last turn earns another", store.Steer, flow.Reviewer, "succeeded", "1:succeeded 2:succeeded"},
		{"so does guidance in the last step", store.Steer, flow.Archive, "succeeded", "1:succeeded 2:succeeded"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			owner, other := twoEngines(t)
			run := start(t, owner, newRun("r"), during(tt.step, func() {
				equal(t, "Signal", other.Signal(t.Context(), "r", store.Signal{Kind: tt.kind, Text: "more"}), nil)
				state, err := other.Store.Get(t.Context(), "r")
				equal(t, "no turn has begun beside the step", err == nil && len(attempts(&state.Run, flow.Developer)) <= len("1:succeeded"), true)
			}))
			equal(t, "status", standing(run), tt.standing)
			equal(t, "developer", attempts(run, flow.Developer), tt.developer)
			run = resume(t, other, "r", flow.Request{})
			equal(t, "commit", run.Commit, "commit-of-"+run.Tree)
		})
	}
}

func TestSignalToAStoppedRun(t *testing.T) {
	for _, tt := range []struct {
		from string
		kind store.SignalKind
		want string
	}{
		{"approval", store.Cancel, "cancelled"},
		{"approval", store.Pause, "approval"},
		{"approval", store.Steer, "approval"},
		{"succeeded", store.Cancel, "refused"},
		{"succeeded", store.Pause, "refused"},
		{"succeeded", store.Steer, "refused"},
		{flow.Developer, store.Cancel, "cancelled"},
		{flow.Developer, store.Pause, "recovery"},
		{flow.Developer, store.Steer, "recovery"},
		{flow.Reviewer, store.Pause, "operator"},
	} {
		t.Run(fmt.Sprint(tt.kind, "/", tt.from), func(t *testing.T) {
			t.Parallel()
			dir, state := t.TempDir(), newRun("r")
			e := newEngine(t, dir)
			switch tt.from {
			case "approval":
				state.Settings.Gates.ApproveBefore = []string{flow.Archive}
				fallthrough
			case "succeeded":
				start(t, e, state, nil)
			default:
				crash(t, dir, tt.from)
			}
			before := stored(t, e, "r")
			err := e.Signal(t.Context(), "r", store.Signal{Kind: tt.kind, Text: "more"})
			run := stored(t, e, "r")
			if tt.want == "refused" {
				equal(t, "refused", errors.Is(err, record.InvalidInput), true)
				equal(t, "untouched", run.UpdatedAt.Equal(before.UpdatedAt), true)
				return
			}
			must(t, err)
			equal(t, "status", standing(run), tt.want)
			equal(t, "guidance kept", len(run.Notes) == 1, tt.kind == store.Steer)
			if tt.from == flow.Developer {
				equal(t, "status after a plain resume", standing(resume(t, e, "r", flow.Request{})), "recovery")
			}
		})
	}
}

func TestASignalAtTheEndIsActedOnOrRefused(t *testing.T) {
	owner, other := twoEngines(t)
	for i := range 30 {
		id, kind := fmt.Sprint("r", i), []store.SignalKind{store.Steer, store.Pause, store.Cancel}[i%3]
		sent := make(chan error, 1)
		_, err := tryStart(t.Context(), owner, newRun(id), during([]string{flow.Reviewer, flow.Archive}[i%2], func() {
			go func() { sent <- other.Signal(t.Context(), id, store.Signal{Kind: kind, Text: "more"}) }()
		}))
		must(t, err)
		refusal := <-sent
		state, err := other.Store.Get(t.Context(), id)
		must(t, err)
		if refusal != nil && (!errors.Is(refusal, record.InvalidInput) || state.Status != record.Succeeded) {
			t.Errorf("%s = %v, and the run is %s", kind, refusal, state.Status)
		}
		equal(t, "guidance heard", state.Progress.Heard == 1, kind == store.Steer && refusal == nil)
		left, err := other.Store.Signals(t.Context(), id)
		must(t, err)
		equal(t, "signals left", len(left), 0)
	}
}

func TestOnlyGuidanceOutlivesItsOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	crash(t, dir, flow.Reviewer)
	e := newEngine(t, dir)
	for i, kind := range []store.SignalKind{store.Cancel, store.Pause, store.Steer} {
		must(t, e.Store.Send("r", store.Signal{Kind: kind, Sent: int64(i + 1)}))
	}
	run := resume(t, e, "r", flow.Request{})
	equal(t, "status", standing(run), "succeeded")
	equal(t, "notes", len(run.Notes), 1)
}
