package gemini

import (
	"fmt"
	"strings"

	"github.com/millrun/millrun/agent"
)

// maxAttempts ends a request's retries, which would take four minutes.
const maxAttempts = 2

// Gemini CLI's own exit statuses.
const (
	exitAuth      = 41
	exitTurnLimit = 53
)

func (p *parser) Result(exit agent.Exit) (agent.Result, error) {
	result := agent.Result{Model: p.model}
	if p.result == nil {
		result.Usage = p.chat.used()
		return result, unfinished(exit)
	}
	stats := p.result.Stats
	result.Usage = stats.usage()
	for name, used := range stats.Models { // A router is billed too, but says less.
		if used.Total > stats.Models[result.Model].Total {
			result.Model = name
		}
	}
	switch message := p.result.Error.Message; {
	case p.failure != nil:
		return result, p.failure
	case p.result.Status == "success":
		result.Text = p.answer.String()
		return result, nil
	case exit.Code == exitTurnLimit:
		return result, agent.Explain(agent.LimitReached, message)
	case strings.Contains(message, "API Error"):
		return result, agent.ExplainResponse(httpStatus(exit), message)
	default:
		return result, agent.Errorf(agent.ExecutionFailed, "gemini did not complete its turn: %s", message)
	}
}

// httpStatus recovers the status that Gemini CLI exits with, modulo 256.
func httpStatus(exit agent.Exit) int {
	if status := 256 + exit.Code%256; status >= 400 {
		return status
	}
	return 0
}

func unfinished(exit agent.Exit) *agent.Error {
	switch {
	case exit.Code == exitAuth:
		return agent.Errorf(agent.AuthMissing, "gemini is not logged in: %s", exit.Stderr).WithHint("Run `gemini` once to log in, or set GEMINI_API_KEY.")
	case strings.Contains(exit.Stderr, "Error resuming session"):
		return agent.Explain(agent.SessionLost, exit.Stderr)
	}
	return exit.Unfinished("gemini")
}

// Log reads lines such as "Attempt 2 failed with status 429. Retrying…".
func (p *parser) Log(line string) *agent.Error {
	var attempt, status int
	if !strings.HasPrefix(line, "Attempt ") || !strings.Contains(line, "Retrying") {
		return nil
	}
	_, _ = fmt.Sscanf(line, "Attempt %d failed with status %d", &attempt, &status) // Not every line has a status.
	if status == 0 && (strings.Contains(line, "Retrying after") || strings.Contains(line, "429")) {
		status = 429 // Only a rate limit comes with a delay.
	}
	if attempt < maxAttempts {
		p.host.Warnf("%s", line)
		return nil
	}
	return agent.ExplainResponse(status, "gemini's request failed again: "+line)
}
