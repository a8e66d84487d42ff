package opencode

import (
	"cmp"
	"strings"

	"github.com/millrun/millrun/agent"
)

type problem struct {
	Name string `json:"name"`
	Data struct {
		Message string `json:"message"`
		Status  int    `json:"statusCode"`
	} `json:"data"`
}

func (p *problem) explain() *agent.Error {
	message := cmp.Or(p.Data.Message, p.Name)
	switch p.Name {
	case "APIError":
		return agent.ExplainResponse(p.Data.Status, message)
	case "ProviderAuthError":
		return agent.Errorf(agent.AuthMissing, "%s", message).WithHint("Run `opencode auth login`, or check the provider's API key.")
	case "ContextOverflowError":
		return agent.Explain(agent.ContextOverflow, message)
	case "MessageOutputLengthError":
		return agent.Explain(agent.OutputInvalid, message)
	case "ContentFilterError":
		return agent.Errorf(agent.ProviderError, "%s", message).WithHint("Reword the task, or choose another model.")
	}
	return agent.Errorf(agent.ExecutionFailed, "opencode did not complete its turn: %s", message).
		WithHint("Check that `opencode models` lists the model.")
}

func (p *parser) Result(exit agent.Exit) (agent.Result, error) {
	if failure := p.conclude(exit); failure != nil {
		return agent.Result{Model: p.model}, failure // The events have told the usage so far.
	}
	return agent.Result{Text: p.answer.String(), Usage: p.used, Model: p.model}, nil
}

func (p *parser) conclude(exit agent.Exit) *agent.Error {
	exit.Stderr = withoutRoutine(exit.Stderr)
	// No record closes the stream, so only the way it ends vouches for an answer.
	quietEnd := exit.OK() || exit.Code == 1 && exit.Stderr == ""
	switch {
	case p.failure != nil:
		return p.failure
	case p.reason == "" && strings.Contains(exit.Stderr, "Session not found"):
		return agent.Explain(agent.SessionLost, "opencode has no conversation "+p.req.Session.ID)
	case p.reason == "" || !quietEnd:
		return exit.Unfinished("opencode")
	case p.reason == "length":
		return agent.Errorf(agent.OutputInvalid, "the answer was cut off at the model's output limit").WithHint("Ask for less, or choose another model.")
	case p.reason != "stop":
		return agent.Errorf(agent.ExecutionFailed, "opencode stopped without an answer, after a step that ended with %q", p.reason).
			WithHint("It does so when a permission is refused. Check its managed configuration.")
	}
	return nil
}
