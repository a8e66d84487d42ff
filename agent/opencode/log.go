package opencode

import (
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/millrun/millrun/agent"
)

// logWatcher reads OpenCode's log, for what its stream never says.
type logWatcher struct {
	req  *agent.Request
	host *agent.Host
	// failures counts the requests that failed since the last complete reply.
	failures  atomic.Int32
	instances int
	model     string
}

func (w *logWatcher) Log(line string) *agent.Error {
	switch field(line, "message") {
	case "creating instance":
		// It would work in the conversation's own directory, print nothing and hang.
		if w.instances++; w.instances > 1 && w.req.Session.ID != "" {
			return agent.Explain(agent.SessionLost, "opencode's conversation "+w.req.Session.ID+" belongs to "+field(line, "directory"))
		}
	case "stream":
		if field(line, "mode") == "primary" && field(line, "small") == "false" {
			w.model = field(line, "providerID") + "/" + field(line, "modelID")
			w.host.Session(field(line, "session.id"))
		}
	case "stream error":
		return w.requestFailed(field(line, "error.error"))
	}
	return nil
}

// requestFailed cuts short the retries of a limit, which take a minute or as
// long as the provider asks. The log has no status, so any other failure is
// left to run its course and be reported with one.
func (w *logWatcher) requestFailed(message string) *agent.Error {
	failure := agent.ExplainResponse(0, message)
	if w.failures.Add(1) > 1 && failure.Code == agent.RateLimited || failure.Code == agent.QuotaExhausted {
		return failure
	}
	w.host.Warnf("a request to the model failed: %s", message)
	return nil
}

// field returns a value from a line of key=value pairs.
func field(line, key string) string {
	_, rest, _ := strings.Cut(line, " "+key+"=")
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		value, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
		return value
	}
	value, _, _ := strings.Cut(rest, " ")
	return value
}

// withoutRoutine drops the lines of a log that explain nothing.
func withoutRoutine(log string) string {
	var kept strings.Builder
	for line := range strings.Lines(log) {
		if field(line, "level") != "INFO" {
			kept.WriteString(line)
		}
	}
	return strings.TrimSpace(kept.String())
}
