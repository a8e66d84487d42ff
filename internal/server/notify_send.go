package server

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// tryAgainStatus is EX_TEMPFAIL, by which a command asks to be run again.
const tryAgainStatus = 75

func sendFailure(format string, args ...any) *agent.Error {
	return agent.Errorf(record.IOFailed, format, args...)
}

// commandSender runs a command line with no shell. Package proc withholds millrun's credentials from it.
func commandSender(line string) (sender, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	args, err := check.Split(line)
	if err == nil {
		_, err = proc.LookPath(args[0], dir, nil)
	}
	if err != nil {
		return nil, invalidf("--notify-command cannot be run: %v", err)
	}
	return func(ctx context.Context, _ string, body []byte) *agent.Error {
		exit, err := proc.Run(ctx, proc.Spec{Args: args, Dir: dir, Stdin: bytes.NewReader(body), Stderr: os.Stderr})
		switch {
		case err != nil:
			return sendFailure("%v", err)
		case exit.Code == 0:
			return nil
		}
		failure := sendFailure("the command exited with status %d", exit.Code)
		failure.Retryable = exit.Code == tryAgainStatus || exit.Signal != ""
		return failure
	}, nil
}

// webhookSender never repeats the address, which is often the webhook's only secret.
func webhookSender(address string) (sender, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, invalidf("--notify-webhook is not an http or https address")
	}
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, id string, body []byte) *agent.Error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			return sendFailure("%v", errors.Unwrap(err))
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("User-Agent", "millrun/"+millrun.Version())
		request.Header.Set("Idempotency-Key", id)
		response, err := client.Do(request)
		if err != nil {
			failure := sendFailure("%v", errors.Unwrap(err))
			failure.Retryable = true
			return failure
		}
		response.Body.Close()
		status := response.StatusCode
		if status < http.StatusMultipleChoices {
			return nil
		}
		failure := sendFailure("the webhook answered %d", status)
		failure.Retryable = status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
		return failure
	}, nil
}
