package codex

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/millrun/millrun/agent"
)

func (p *parser) Result(exit agent.Exit) (agent.Result, error) {
	total := p.total
	if !p.done || p.failure != nil {
		total = p.log.total()
	}
	result := agent.Result{Usage: total.since(p.resumed.Total), Session: agent.Session{Total: p.resumed.Total}}
	if total.Input > 0 {
		result.Session.Total = new(agent.TokenUsage(total.Input, total.Cached, total.Output))
	}
	if _, denial, ok := strings.Cut(exit.Stderr, "patch rejected: "); ok {
		denial, _, _ = strings.Cut(denial, "\n")
		p.host.Warnf("a patch was denied: %s", denial)
	}
	switch {
	case p.failure != nil && p.failure.Code == agent.LimitReached && p.answered:
		// The budget is checked after each reply, the final one too.
	case p.failure != nil:
		result.Usage = result.Usage.Partial()
		return result, p.failure
	case !p.done:
		result.Usage = result.Usage.Partial()
		return result, unfinished(exit)
	case p.sandboxFailure != "" && !p.toolWorked:
		return result, agent.Errorf(agent.Unavailable, "codex could run no tool: %s", p.sandboxFailure).
			WithHint("Its sandbox needs user namespaces. Check it with `codex sandbox -- true`.")
	}
	result.Text = p.answer
	return result, nil
}

// unfinished explains an end without a closing record, from standard error.
func unfinished(exit agent.Exit) *agent.Error {
	switch {
	case strings.Contains(exit.Stderr, "no rollout found"):
		return agent.Explain(agent.SessionLost, exit.Stderr)
	case strings.Contains(exit.Stderr, "exceeds the maximum length"):
		return agent.Explain(agent.ContextOverflow, exit.Stderr)
	}
	return exit.Unfinished("codex")
}

// classify reads a failure's message, since Codex gives no code.
func classify(message string, now time.Time) *agent.Error {
	says := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(message, phrase) {
				return true
			}
		}
		return false
	}
	switch {
	case says("status 401", "Missing environment variable", "access token could not be refreshed"):
		return agent.Errorf(agent.AuthMissing, "%s", message).WithHint("Run `codex login`, or check CODEX_API_KEY.")
	case says("Quota exceeded", "hit your usage limit"):
		failure := agent.Explain(agent.QuotaExhausted, message)
		failure.ResetAt = resetTime(message, now)
		return failure
	case says("status: 429", "status 429", "rate limit exceeded"):
		return agent.Explain(agent.RateLimited, message)
	case says("ran out of room", "context_length_exceeded"):
		return agent.Explain(agent.ContextOverflow, message)
	case says("budget reached"):
		return agent.Explain(agent.LimitReached, "codex reached its token or cost limit")
	case says("Incomplete response returned"):
		return agent.Explain(agent.OutputInvalid, message)
	case says("high demand", "at capacity", "status 5", "status: 5", "stream disconnected", "waiting for network", "Connection failed", "timed out"):
		return agent.Explain(agent.ProviderError, message)
	case says("unexpected status", `"error"`):
		return agent.Errorf(agent.ProviderError, "%s", message).WithHint("Check the model's name and the account's access to it.")
	}
	return agent.Errorf(agent.ExecutionFailed, "codex did not complete its turn: %s", message)
}

var resetPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)`)
})

// resetTime reads "try again at 3:01 PM", which has a date unless it is today.
// It rounds up, since the seconds are left out.
func resetTime(message string, now time.Time) time.Time {
	match := resetPattern().FindStringSubmatch(message)
	if match == nil {
		return time.Time{}
	}
	const dateLayout = "Jan 2, 2006"
	date := match[1] + match[2]
	if date == "" {
		date = now.Format(dateLayout)
	}
	at, err := time.ParseInLocation(dateLayout+" 3:04 PM", date+" "+match[3], now.Location())
	if err != nil {
		return time.Time{}
	}
	return at.Add(time.Minute)
}
