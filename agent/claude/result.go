package claude

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/millrun/millrun/agent"
)

func (p *parser) Result(exit agent.Exit) (agent.Result, error) {
	result := agent.Result{Model: p.model, Usage: p.spent}
	end := p.result
	if end == nil {
		result.Usage = p.usage()
		return result, exit.Unfinished("claude")
	}
	switch {
	case !end.IsError && end.Reason == "completed":
		result.Text = p.carried + end.Text
		if end.Structured.Kind() == '{' {
			result.Text = string(end.Structured)
		}
		return result, nil
	case end.Reason == "budget_exhausted" && !p.working && cmp.Or(p.proposed, p.text) != "":
		// The budget is checked after each reply, the final one too.
		result.Text = cmp.Or(p.proposed, p.carried+p.text)
		return result, nil
	case end.Reason == "structured_output_retry_exhausted":
		result.Text = p.proposed
	}
	return result, p.failure(end)
}

func (p *parser) failure(end *outcome) *agent.Error {
	message := cmp.Or(strings.Join(end.Errors, "; "), end.Text, end.Reason)
	switch {
	case end.Reason == "max_turns" || end.Reason == "budget_exhausted":
		return agent.Explain(agent.LimitReached, message)
	case end.Reason == "prompt_too_long":
		return agent.Explain(agent.ContextOverflow, message)
	case end.Reason == "structured_output_retry_exhausted":
		return agent.Explain(agent.OutputInvalid, message)
	case strings.HasPrefix(end.Reason, "aborted"):
		return agent.Errorf(agent.Cancelled, "claude was interrupted")
	case strings.Contains(message, "No conversation found") || strings.Contains(message, "requires a valid session ID"):
		return agent.Explain(agent.SessionLost, message)
	case p.errorClass == "rate_limit" && !p.resetAt.IsZero():
		failure := agent.Explain(agent.QuotaExhausted, message)
		failure.ResetAt = p.resetAt
		return failure
	case p.errorClass != "":
		failure := classify(p.errorClass, message)
		failure.Retryable = failure.Retryable || end.Status >= http.StatusInternalServerError
		return failure
	case !end.IsError && p.messageID == "":
		return agent.Errorf(agent.ExecutionFailed, "claude finished without asking the model")
	}
	return agent.Errorf(agent.ExecutionFailed, "claude did not complete its turn: %s", message)
}

// classify turns Claude Code's class of an API failure into ours.
func classify(class, message string) *agent.Error {
	switch class {
	case "authentication_failed":
		return agent.Errorf(agent.AuthMissing, "%s", message).WithHint("Run `claude auth login`, or check ANTHROPIC_API_KEY.")
	case "rate_limit":
		return agent.Explain(agent.RateLimited, message)
	case "billing_error":
		return agent.Explain(agent.QuotaExhausted, message)
	case "server_error", "overloaded":
		return agent.Explain(agent.ProviderError, message)
	case "max_output_tokens":
		return agent.Explain(agent.OutputInvalid, message)
	}
	return agent.Errorf(agent.ProviderError, "%s", message).WithHint("Check the model's name and the account's access to it.")
}
