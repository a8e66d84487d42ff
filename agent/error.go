package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Code identifies a kind of failure. It is an error itself, so that
// errors.Is(err, agent.RateLimited) matches any [*Error] with that code.
type Code string

func (c Code) Error() string { return string(c) }

// The ways in which an invocation fails.
const (
	// InvalidRequest: the request is wrong, whichever agent it is for.
	InvalidRequest Code = "INPUT_INVALID"
	// Unavailable: the agent is not installed, cannot start, or can run no tool.
	Unavailable Code = "AGENT_UNAVAILABLE"
	// Unsupported: the request needs a capability that the agent lacks.
	Unsupported Code = "AGENT_CAPABILITY_UNSUPPORTED"
	AuthMissing Code = "AGENT_AUTH_MISSING"
	RateLimited Code = "AGENT_RATE_LIMITED"
	// QuotaExhausted: the account's allowance is spent. See [Error.ResetAt].
	QuotaExhausted Code = "AGENT_QUOTA_EXHAUSTED"
	// ProviderError: the model's service failed. [Error.Retryable] says
	// whether the failure is transient.
	ProviderError   Code = "AGENT_PROVIDER_ERROR"
	ContextOverflow Code = "AGENT_CONTEXT_OVERFLOW"
	Timeout         Code = "AGENT_TIMEOUT"
	// Stalled: the agent showed no progress for the idle limit.
	Stalled Code = "AGENT_TIMEOUT_STALLED"
	// LimitReached: a cap on turns, tokens or dollars stopped the agent.
	LimitReached Code = "AGENT_LIMIT_REACHED"
	// SessionLost: the conversation to resume no longer exists.
	SessionLost     Code = "AGENT_SESSION_NOT_FOUND"
	ExecutionFailed Code = "AGENT_EXECUTION_FAILED"
	// OutputInvalid: there is no answer, or it does not match the schema.
	OutputInvalid Code = "AGENT_OUTPUT_INVALID"
	Cancelled     Code = "AGENT_CANCELLED"
)

// Error is a failure with a stable code, its cause and the next step.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Retryable says that the same request may succeed later, unchanged.
	Retryable bool `json:"retryable"`
	// Hint says what a person can do about it.
	Hint string `json:"hint,omitempty"`
	// ResetAt is when a quota or rate limit lifts, if the provider said so.
	ResetAt time.Time `json:"resetAt,omitzero"`
}

// Errorf returns an error with the given code. Rate limits and stalls are
// retryable; for any other transient failure set [Error.Retryable].
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Retryable: code == RateLimited || code == Stalled}
}

// Explain returns a failure that an agent reported, with the usual next step
// for its code. A [ProviderError] is taken to be transient.
func Explain(code Code, message string) *Error {
	failure := Errorf(code, "%s", message)
	failure.Retryable = failure.Retryable || code == ProviderError
	failure.Hint = map[Code]string{
		AuthMissing:     "Log in to the agent, or check its API key.",
		RateLimited:     "Wait a little, then try again.",
		QuotaExhausted:  "Wait for the allowance to reset, add credit, or choose another agent.",
		ProviderError:   "Check the network and the model's service, then try again.",
		ContextOverflow: "Start a new conversation, or give the agent a smaller task.",
		LimitReached:    "Raise the limit to let it go on.",
		SessionLost:     "Start a new conversation.",
	}[code]
	return failure
}

// ExplainResponse is [Explain] for a failed request to a model's service, given
// its HTTP status, or 0 if there was none, and what the service said.
func ExplainResponse(status int, message string) *Error {
	lower := strings.ToLower(message)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
	}
	switch {
	case status == 401 || says("api key not valid"):
		return Explain(AuthMissing, message)
	case status == 402 || says("insufficient_quota", "insufficient balance", "credit balance", "daily quota", "per day", "usage limit"):
		return Explain(QuotaExhausted, message)
	case status == 429 || status == 0 && says("rate limit", "rate_limit", "too many requests"):
		return Explain(RateLimited, message)
	case status == 413 || says("context length", "context window", "prompt is too long", "exceeds the maximum number of tokens"):
		return Explain(ContextOverflow, message)
	case status >= 400 && status < 500 && status != 408:
		return Errorf(ProviderError, "%s", message).WithHint("Check the model's name and the account's access to it.")
	}
	return Explain(ProviderError, message)
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "\n  " + e.Hint
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// AsError returns the [*Error] in err's chain, or else err's text under the
// fallback code. It returns nil for a nil err.
func AsError(err error, fallback Code) *Error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return Errorf(fallback, "%v", err)
}
