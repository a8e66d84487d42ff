package acp

import (
	"net/http"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/millrun/millrun/agent"
)

const codeAuthRequired = -32000

// conclude reads the reply to the prompt. It returns nil for a finished turn.
func (c *client) conclude(reply *message) *agent.Error {
	if reply.Error != nil {
		return c.explain(reply.Error)
	}
	var end struct {
		Reason sdk.StopReason `json:"stopReason"`
		Usage  *struct {
			Total int64 `json:"totalTokens"`
		} `json:"usage"`
	}
	_ = agent.DecodeLine(reply.Result, &end) // Without a reason it is a failure below.
	switch end.Reason {
	case sdk.StopReasonEndTurn:
		// Gemini CLI ends a turn as usual when its last retry has failed.
		if c.turn.retried && end.Usage != nil && end.Usage.Total == 0 {
			return agent.Explain(agent.ProviderError, "the model's replies kept ending before they were complete")
		}
		return nil
	case sdk.StopReasonCancelled:
		return agent.Errorf(agent.Cancelled, "%s was interrupted", c.name)
	case sdk.StopReasonMaxTokens:
		return agent.Errorf(agent.OutputInvalid, "the answer was cut off at the model's output limit").WithHint("Ask for less, or choose another model.")
	case sdk.StopReasonMaxTurnRequests:
		return agent.Explain(agent.LimitReached, c.name+" reached its own limit of turns")
	case sdk.StopReasonRefusal:
		return agent.Errorf(agent.ProviderError, "the model or its provider refused to answer").WithHint("Reword the task, or choose another model.")
	}
	return agent.Errorf(agent.ExecutionFailed, "%s ended its turn with %s", c.name, reply.Result)
}

// explain knows the protocol's code for authentication, HTTP statuses as codes,
// and the classes that Kimi Code and OpenCode put in the data.
func (c *client) explain(problem *rpcError) *agent.Error {
	var data struct {
		Code string `json:"code"`
		Name string `json:"errorName"`
	}
	_ = agent.DecodeLine(problem.Data, &data) // The data is free in form.
	text := strings.TrimSpace(problem.Message + " " + string(problem.Data))
	switch {
	case problem.Code == codeAuthRequired || data.Code == "provider.auth_error":
		return agent.Explain(agent.AuthMissing, text)
	case problem.Code >= http.StatusBadRequest:
		return agent.ExplainResponse(problem.Code, text)
	case data.Code == "provider.rate_limit":
		return agent.ExplainResponse(http.StatusTooManyRequests, text)
	case data.Code == "context.overflow" || data.Name == "ContextOverflowError":
		return agent.Explain(agent.ContextOverflow, text)
	case data.Code == "loop.max_steps_exceeded":
		return agent.Explain(agent.LimitReached, text)
	case strings.HasPrefix(data.Code, "provider.") || data.Name == "APIError":
		return agent.ExplainResponse(0, text)
	}
	return agent.Errorf(agent.ExecutionFailed, "%s failed: %s", c.name, text)
}
