package server

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

// OnRun is exported so that huma reads it where it is embedded.
type OnRun struct {
	ID string `path:"id" maxLength:"64"`
}

type runReply = reply[*millrun.Run]

type listRequest struct {
	Status record.Status `query:"status" enum:"queued,running,waiting,succeeded,failed,cancelled"`
	Kind   record.Kind   `query:"kind" enum:"implement,goal,run"`
	Limit  int           `query:"limit" minimum:"1" maximum:"1000" default:"50"`
	Before string        `query:"before" doc:"The next of the page before."`
}

func (s *Server) list(ctx context.Context, in *listRequest) (*reply[*millrun.Page], error) {
	return answer(s.rt.List(ctx, &millrun.ListOptions{Status: in.Status, Kind: in.Kind, Limit: in.Limit, Before: in.Before}))
}

func (s *Server) get(ctx context.Context, in *OnRun) (*runReply, error) {
	return answer(s.rt.Get(ctx, in.ID))
}

// OnDiff is exported so that huma reads it where it is embedded.
type OnDiff struct {
	OnRun

	Task string `query:"task" doc:"One task of a goal, with those that it depends on."`
}

func (s *Server) diff(ctx context.Context, in *OnDiff) (*reply[*millrun.Diff], error) {
	if in.Task != "" {
		return answer(s.rt.Diff(ctx, in.ID+"/"+in.Task))
	}
	return answer(s.rt.Diff(ctx, in.ID))
}

type patchRequest struct {
	OnDiff

	Paths []string `query:"path,explode" doc:"Only these files or folders."`
}

func (s *Server) patch(ctx context.Context, in *patchRequest) (*huma.StreamResponse, error) {
	for _, path := range in.Paths {
		if !filepath.IsLocal(path) || strings.ContainsRune(path, 0) {
			return nil, invalidf("%.200q is not a path in the repository", path).WithHint("give it from the repository's root, as the diff lists it")
		}
	}
	diff, err := s.diff(ctx, &in.OnDiff)
	return stream("text/x-diff; charset=utf-8", func(ctx context.Context, w http.ResponseWriter) {
		if err := diff.Body.WritePatch(ctx, w, in.Paths...); err != nil {
			panic(http.ErrAbortHandler) // Half a patch must not pass for a whole one.
		}
	}), err
}

func stream(contentType string, write func(context.Context, http.ResponseWriter)) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(call huma.Context) {
		r, w := humago.Unwrap(call)
		w.Header().Set("Content-Type", contentType)
		if r.Method != http.MethodHead {
			write(r.Context(), w)
		}
	}}
}

func (s *Server) report(ctx context.Context, in *OnRun) (*huma.StreamResponse, error) {
	report, err := s.rt.Report(ctx, in.ID)
	return stream("text/markdown; charset=utf-8", func(_ context.Context, w http.ResponseWriter) { _, _ = w.Write([]byte(report)) }), err
}

type decision struct {
	WaitID     string        `json:"waitId,omitzero" doc:"The waiting.id that this is about. If the run has moved on, the request is refused."`
	Answer     string        `json:"answer,omitzero"`
	Approve    []string      `json:"approve,omitzero" doc:"The gate that the run waits at: plan or archive."`
	Reject     string        `json:"reject,omitzero" doc:"The gate to send the work back from, with a note."`
	Note       string        `json:"note,omitzero"`
	Accept     []string      `json:"accept,omitzero" doc:"The ids of findings that may stand."`
	Revise     string        `json:"revise,omitzero" doc:"More work for a run that has succeeded."`
	Recover    []string      `json:"recover,omitzero" doc:"Interrupted steps that may go on, or all."`
	Discard    bool          `json:"discard,omitzero" doc:"Roll their partial edits back first."`
	Invalidate []string      `json:"invalidate,omitzero" doc:"Steps to redo, with all that follows them."`
	Checks     []string      `json:"checks,omitzero"`
	Setup      []string      `json:"setup,omitzero"`
	Agent      string        `json:"agent,omitzero" doc:"Takes over every role."`
	Developer  millrun.Role  `json:"developer,omitzero"`
	Reviewer   millrun.Role  `json:"reviewer,omitzero"`
	Limits     record.Limits `json:"limits,omitzero"`
}

type resumeRequest struct {
	OnRun

	Body *decision
}

func (s *Server) resume(ctx context.Context, in *resumeRequest) (*runReply, error) {
	d := cmp.Or(in.Body, &decision{})
	return answer(s.rt.Resume(ctx, in.ID, &millrun.ResumeOptions{
		Queue: true, WaitID: d.WaitID, Answer: d.Answer, Approve: d.Approve, Reject: d.Reject, Note: d.Note, Accept: d.Accept, Revise: d.Revise,
		Recover: d.Recover, Discard: d.Discard, Invalidate: d.Invalidate, Checks: d.Checks, Setup: d.Setup,
		Agent: d.Agent, Developer: d.Developer, Reviewer: d.Reviewer, Limits: limitsOf(d.Limits),
	}))
}

func limitsOf(l record.Limits) millrun.Limits {
	return millrun.Limits{
		Attempts: l.Attempts, Turns: l.Turns, Tokens: l.Tokens, CostUSD: l.CostUSD,
		Timeout: duration(l.TimeoutMS), Idle: duration(l.IdleMS), CheckTimeout: duration(l.CheckTimeoutMS),
	}
}

// duration keeps a huge number from wrapping round to a short time.
func duration(ms int64) time.Duration {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	return record.Duration(min(max(ms, -1), longest))
}

func (s *Server) cancel(ctx context.Context, in *OnRun) (*runReply, error) {
	return answer(s.rt.Cancel(ctx, in.ID))
}

func (s *Server) pause(ctx context.Context, in *OnRun) (*runReply, error) {
	return answer(s.rt.Pause(ctx, in.ID))
}

type guidance struct {
	Text string `json:"text"`
}

type steerRequest struct {
	OnRun

	Body guidance
}

func (s *Server) steer(ctx context.Context, in *steerRequest) (*runReply, error) {
	return answer(s.rt.Steer(ctx, in.ID, in.Body.Text))
}

type delivery struct {
	Merge       *mergeTarget         `json:"merge,omitzero"`
	PullRequest *millrun.Publication `json:"pullRequest,omitzero"`
}

type mergeTarget struct {
	Into   string   `json:"into,omitzero" doc:"By default the branch that the run was based on."`
	Accept []string `json:"accept,omitzero" doc:"The ids of findings about the merged tree that may stand."`
}

type deliverRequest struct {
	OnRun

	Body delivery
}

func (s *Server) deliver(ctx context.Context, in *deliverRequest) (*runReply, error) {
	if (in.Body.Merge == nil) == (in.Body.PullRequest == nil) {
		return nil, invalidf("give either merge or pullRequest")
	}
	return answer(s.rt.Deliver(ctx, in.ID, &millrun.DeliverOptions{
		Queue: true, Merge: (*millrun.MergeOptions)(in.Body.Merge), PullRequest: in.Body.PullRequest,
	}))
}
