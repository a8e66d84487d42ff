package openai

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json/jsontext"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
)

// finishFailure is nil if the model stopped because it had finished.
func finishFailure(reason string) *agent.Error {
	switch reason {
	case "length", "max_tokens", "model_length":
		// Not LimitReached, which asks for a higher budget: no budget of ours would help.
		return agent.Errorf(agent.OutputInvalid, "the model's reply was cut off at the server's limit on tokens").
			WithHint("Raise the server's context size or output limit, or give it a smaller task.")
	case "content_filter":
		return agent.Errorf(agent.ProviderError, "the provider's content filter stopped the reply").
			WithHint("Reword the request, or choose another model.")
	case "error", "abort", "insufficient_system_resource":
		return agent.Explain(agent.ProviderError, "the server gave up on the reply: "+reason)
	}
	return nil
}

// failure explains an exchange that ended with err, before the model finished.
func (x *exchange) failure(err error) *agent.Error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case !x.sent:
		return agent.Errorf(agent.InvalidRequest, "%v", err).WithHint("Choose another model or effort.")
	case untrusted, errors.Is(err, http.ErrSchemeMismatch):
		return agent.Errorf(agent.ProviderError, "cannot trust the model's server: %v", err).WithHint("Check base_url and the server's certificate.")
	case x.status == 0:
		return agent.Explain(agent.ProviderError, "cannot reach the model's server: "+err.Error()).
			WithHint("Check that the server is running, and that base_url is right.")
	case x.status >= http.StatusBadRequest:
		return x.classify(x.status, parseComplaint(x.tail))
	case errors.Is(err, errTooLong):
		return agent.Errorf(agent.OutputInvalid, "the model's reply is longer than %d MiB", maxResponse>>20)
	}
	// An error in a stream is its last line, under one field name or another.
	tail := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(x.tail), []byte("data: [DONE]")))
	line := tail[bytes.LastIndexByte(tail, '\n')+1:]
	if errors.Is(err, errReported) || bytes.HasPrefix(line, []byte("error:")) || bytes.Contains(line, []byte(`{"error":`)) {
		c := parseComplaint(line[max(bytes.IndexByte(line, '{'), 0):])
		status, _ := strconv.Atoi(string(c.Code))
		return x.classify(status, c)
	}
	if len(tail) > 0 && !bytes.Contains(tail, []byte("data:")) && !strings.Contains(x.header.Get("Content-Type"), "event-stream") {
		return agent.Errorf(agent.ProviderError, "the server did not answer with a stream of chat completions").
			WithHint("Check base_url: it usually ends in /v1.")
	}
	message := "the model's reply ended before it was finished"
	if !errors.Is(err, io.EOF) {
		message += ": " + err.Error()
	}
	return agent.Explain(agent.ProviderError, message)
}

// complaint is a server's account of an error.
type complaint struct {
	Message looseText `json:"message"`
	Type    looseText `json:"type"`
	Code    looseText `json:"code"`
	// Error wraps the rest, or is the message itself.
	Error jsontext.Value `json:"error"`
}

func parseComplaint(body []byte) complaint {
	var c complaint
	switch err := decode(body, &c); {
	case err == nil && c.Error.Kind() == '{':
		return parseComplaint(c.Error)
	case err == nil && c.Message == "" && c.Error.Kind() == '"':
		_ = decode(c.Error, &c.Message) // a string always decodes
	}
	c.Message = cmp.Or(c.Message, looseText(bytes.TrimSpace(body)))
	return c
}

func (c complaint) mentions(phrases ...string) bool {
	text := strings.ToLower(string(c.Type + " " + c.Code + " " + c.Message))
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// classify takes status zero for an error that came without one.
func (x *exchange) classify(status int, c complaint) *agent.Error {
	text := clip(string(c.Message), 1000)
	message := "the model's server reported an error: " + text
	if x.status >= http.StatusBadRequest {
		message = "the model's server answered " + strconv.Itoa(x.status) + ": " + cmp.Or(text, http.StatusText(x.status))
	}
	var failure *agent.Error
	switch {
	case status == http.StatusPaymentRequired, c.mentions("insufficient_quota", "usage_limit_reached"):
		failure = agent.Explain(agent.QuotaExhausted, message)
	case status == http.StatusTooManyRequests, c.mentions("rate_limit"):
		failure = agent.Explain(agent.RateLimited, message)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, c.mentions("invalid_api_key"):
		return agent.Explain(agent.AuthMissing, message).WithHint("Check the key in the variable that api_key_env names, and that it may use this model.")
	case status == http.StatusRequestEntityTooLarge, c.mentions("context_length_exceeded", "exceed_context_size", "context length",
		"context size", "context window", "maximum model length", "max_model_len", "prompt is too long", "prompt too long"):
		return agent.Explain(agent.ContextOverflow, message)
	case c.mentions("content_filter", "content_policy"):
		return agent.Errorf(agent.ProviderError, "%s", message).WithHint("Reword the request, or choose another model.")
	case status < http.StatusBadRequest, status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return agent.Explain(agent.ProviderError, message)
	default:
		return agent.Errorf(agent.ProviderError, "%s", message).
			WithHint("Check base_url, which usually ends in /v1, and that the server has this model and lets it call tools.")
	}
	failure.ResetAt = retryAfter(x.header.Get("Retry-After"))
	return failure
}

// retryAfter reads a number of seconds or a date. It is zero for anything else.
func retryAfter(value string) time.Time {
	if wait, err := time.ParseDuration(value + "s"); err == nil && wait >= 0 {
		return time.Now().Add(wait)
	}
	date, _ := http.ParseTime(value)
	return date
}
