package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// occasion names what a stopped run is asking. A decision carries it, so that one
// made on a stale page is refused. A wait's id alone would not do: a run that has
// died or ended has none, and a second interruption has the same as the first.
func occasion(run *millrun.Run) string {
	attempts := 0
	for _, step := range run.Steps {
		attempts += len(step.Attempts)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, run.Status, waitOf(run).ID, waitOf(run).Subject, run.Commit, attempts)))
}

// waitOf is zero for a run that does not wait.
func waitOf(run *millrun.Run) record.Wait {
	if run.Waiting == nil {
		return record.Wait{}
	}
	return *run.Waiting
}

func (s *site) decide(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	f, err := readForm(r)
	if err != nil {
		return err
	}
	ctx := r.Context()
	switch verb := f.text("do"); {
	case verb == "steer":
		_, err = s.rt.Steer(ctx, run.ID, f.text("text"))
	case verb == "pause":
		_, err = s.rt.Pause(ctx, run.ID)
	case verb == "cancel":
		_, err = s.rt.Cancel(ctx, run.ID)
	case f.text("occasion") != occasion(run):
		err = agent.Errorf(record.Busy, "run %s has moved on since this page was drawn", run.ID).WithHint("look at what it needs now, then decide again")
	case verb == "merge":
		_, err = s.rt.Deliver(ctx, run.ID, &millrun.DeliverOptions{Queue: true, Merge: &millrun.MergeOptions{Into: f.text("into"), Accept: f.list("accept", ",")}})
	case verb == "publish":
		_, err = s.rt.Deliver(ctx, run.ID, &millrun.DeliverOptions{Queue: true, PullRequest: &millrun.Publication{Into: f.text("into"), Draft: f.text("draft") != ""}})
	default:
		err = s.resume(ctx, run, verb, f)
	}
	if err != nil {
		return err
	}
	return proceed(w, r, runAddress(run.ID))
}

func (s *site) resume(ctx context.Context, run *millrun.Run, verb string, f *form) error {
	wait := waitOf(run)
	opts := &millrun.ResumeOptions{Queue: true, WaitID: wait.ID}
	switch verb {
	case "answer":
		opts.Answer = f.required("text", "the answer")
	case "approve":
		opts.Approve = []string{wait.Step}
	case "reject":
		opts.Reject, opts.Note = wait.Step, f.required("text", "the note that says what to change")
	case "accept":
		if opts.Accept = f.all("finding"); opts.Accept == nil {
			f.refuse("tick the findings that may stand")
		}
	case "recover", "discard":
		opts.Recover, opts.Discard = []string{"all"}, verb == "discard"
	case "revise":
		opts.Revise = f.required("text", "the request")
	case "resume":
		opts.Limits, opts.Agent = f.limits(), f.text("agent")
	default:
		f.refuse("%q is not a decision", verb)
	}
	if f.err != nil {
		return f.err
	}
	_, err := s.rt.Resume(ctx, run.ID, opts)
	return err
}
