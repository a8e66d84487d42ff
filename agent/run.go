package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/millrun/millrun/internal/jsonline"
	"github.com/millrun/millrun/internal/shape"
)

// Run performs one invocation and returns when no process of it is left. It
// never retries. The error is always an [*Error], and the result of a failure
// holds what is known: the session, the usage or its lower bound, an answer
// that was not valid. An answer that was completed is a success, even if a
// limit passed or ctx ended meanwhile.
//
// Events go to emit, one at a time: run_started first; usage, then error if
// there is one, then run_finished last. Time spent in emit holds the agent up
// and is not a stall. A nil emit drops the events. Secrets are masked in the
// events, the result and the error.
func Run(ctx context.Context, adapter Adapter, req *Request, emit func(Event)) (Result, error) {
	filled := *req
	filled.Permission = cmp.Or(req.Permission, ReadOnly)
	if req.Env == nil {
		filled.Env = os.Environ()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	host := newHost(&filled, stop, emit)
	host.out.send(Event{Type: RunStarted})

	result := Result{Session: req.Session, Usage: NoUsage(), Boundary: noBoundary}
	schema, failure := admit(adapter, &filled)
	if failure = cmp.Or(failure, checkLaunch(&filled), interruption(ctx)); failure == nil {
		result, failure = host.supervise(ctx, adapter, schema)
	}
	if failure = host.finish(&result, failure); failure != nil {
		return result, failure
	}
	return result, nil
}

// SchemaPrompt returns the prompt with the schema stated at its start. [Run]
// applies it for an agent without [Capabilities.StructuredOutput]; any other
// adapter calls it for a schema that its agent cannot take.
func (r *Request) SchemaPrompt() string {
	return "Your final message must be one JSON value that matches this JSON Schema, and nothing else:\n" +
		string(r.Schema) + "\n\n" + r.Prompt
}

// PlainPrompt returns the prompt for an agent that takes a leading slash for a
// command of its own.
func (r *Request) PlainPrompt() string {
	if strings.HasPrefix(strings.TrimSpace(r.Prompt), "/") {
		return "Your task:\n\n" + r.Prompt
	}
	return r.Prompt
}

func checkLaunch(req *Request) *Error {
	if strings.TrimSpace(req.Prompt) == "" {
		return Errorf(InvalidRequest, "the prompt is empty")
	}
	for _, dir := range req.workspace() {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) {
			return Errorf(InvalidRequest, "%q is not the absolute path of a directory", dir)
		}
	}
	return nil
}

func (r *Request) workspace() []string { return append([]string{r.Dir}, r.AddDirs...) }

// interruption says why ctx ended, or is nil if it has not.
func interruption(ctx context.Context) *Error {
	cause := context.Cause(ctx)
	if cause == nil {
		return nil
	}
	if own, ok := cause.(halt); ok { //nolint:errorlint // The cause is never wrapped.
		return own.reason
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Errorf(Timeout, "the caller's deadline passed before the agent finished")
	}
	return Errorf(Cancelled, "the agent was cancelled")
}

// halt is the cause when supervision, not the caller, ends an invocation.
type halt struct{ reason *Error }

func (h halt) Error() string { return h.reason.Message }

func (h *Host) supervise(ctx context.Context, adapter Adapter, schema *shape.Schema) (Result, *Error) {
	can := adapter.Capabilities()
	req := *h.req
	if schema != nil && !can.StructuredOutput {
		req.Prompt, req.Schema = req.SchemaPrompt(), nil
	}
	go h.watch.run(ctx, h.halt)
	result, err := h.invoke(ctx, adapter, &req)

	var failure *Error
	if err != nil {
		failure = cmp.Or(interruption(ctx), AsError(err, ExecutionFailed))
	}
	if failure != nil && failure.Code == Cancelled && ctx.Err() == nil {
		failure = Errorf(ExecutionFailed, "%s, and not by millrun", failure.Message).WithHint("Something else sent it a signal. Try again.")
	}
	h.complete(&result, failure)
	result.Boundary = h.boundaryName(can)
	if failure == nil {
		failure = h.checkAnswer(&result, can, schema)
	}
	return result, failure
}

// invoke contains a faulty adapter: neither its processes nor its panic get past.
func (h *Host) invoke(ctx context.Context, adapter Adapter, req *Request) (result Result, err error) {
	defer h.endProcesses()
	defer func() {
		if cause := recover(); cause != nil {
			err = Errorf(ExecutionFailed, "the adapter panicked: %v", cause).WithHint("Report this to the adapter's author: %s", debug.Stack())
		}
	}()
	return adapter.Invoke(ctx, req, h)
}

// complete fills in what the events said and the adapter left out.
func (h *Host) complete(result *Result, failure *Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if result.Usage == (Usage{}) {
		result.Usage = h.usage
		if failure != nil {
			result.Usage = h.usage.Partial()
		}
	}
	result.Usage = result.Usage.priced(h.req.Price)
	result.Turns = cmp.Or(result.Turns, h.turns, h.toolCalls+1)
	if failure != nil && failure.Code == SessionLost {
		result.Session = Session{}
	} else {
		result.Session.ID = cmp.Or(result.Session.ID, h.session, h.req.Session.ID)
	}
}

func (h *Host) checkAnswer(result *Result, can Capabilities, schema *shape.Schema) *Error {
	switch {
	case h.lineLost:
		return Errorf(OutputInvalid, "the agent's last message was longer than %d MiB", MaxLine>>20)
	case schema == nil && can.AnswerOptional:
		return nil
	case strings.TrimSpace(result.Text) == "":
		return Errorf(OutputInvalid, "the agent finished without an answer")
	case schema == nil:
		return nil
	case len(result.Text) > MaxAnswer:
		return Errorf(OutputInvalid, "the answer is longer than %d MiB", MaxAnswer>>20)
	}
	value, err := schema.Extract(jsonline.ValidText(result.Text))
	if err != nil {
		return Errorf(OutputInvalid, "%v", err)
	}
	masked := h.out.mask.JSON(value)
	if !bytes.Equal(masked, value) {
		if _, err := schema.Extract(string(masked)); err != nil {
			return Errorf(OutputInvalid, "the answer holds a secret, and is not valid once that is masked: %v", err)
		}
		h.Warnf("a secret in the answer was masked")
	}
	result.Structured = masked
	return nil
}

// finish cleans the outcome and sends the closing events.
func (h *Host) finish(result *Result, failure *Error) *Error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.finished = true
	for _, path := range h.tempFiles {
		_ = os.Remove(path)
	}
	h.out.flush()
	result.Text = h.out.clean(result.Text, MaxAnswer, &result.Truncated)
	result.Model, result.Session.ID = h.out.clean(result.Model, maxMessage, new(bool)), h.out.clean(result.Session.ID, maxMessage, new(bool))
	if result.Truncated {
		h.out.send(Event{Type: Status, Level: Warning, Message: "the answer was cut to its size limit", Truncated: true})
	}
	h.out.send(Event{Type: UsageEvent, Usage: new(result.Usage)})
	outcome := "success"
	if failure != nil {
		var cut bool
		failure = new(*failure)
		if year := failure.ResetAt.Year(); year < 1 || year > 9999 { // JSON has no such time, so the run could not be stored.
			failure.ResetAt = time.Time{}
		}
		failure.Message = h.out.clean(failure.Message, maxMessage, &cut)
		failure.Hint = h.out.clean(failure.Hint, maxMessage, &cut)
		h.out.send(Event{Type: ErrorEvent, Code: failure.Code, Message: failure.Message, Truncated: cut})
		outcome = "failed"
		if failure.Code == Cancelled {
			outcome = "cancelled"
		}
	}
	h.out.send(Event{Type: RunFinished, Result: outcome})
	return failure
}
