package codex

import (
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/sidelog"
)

// tokens is a thread's usage so far.
type tokens struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached_input_tokens"`
	Output int64 `json:"output_tokens"`
}

// since is the usage between an earlier total, which may be nil, and t.
func (t tokens) since(before *agent.Usage) agent.Usage {
	if before == nil {
		return agent.UnknownUsage()
	}
	was := before.Known()
	input, cached, output := t.Input-was.InputTokens, t.Cached-was.CachedTokens, t.Output-was.OutputTokens
	// A server that sends no usage makes Codex count zeros.
	if input <= 0 || cached < 0 || output < 0 {
		return agent.UnknownUsage()
	}
	return agent.TokenUsage(input, cached, output)
}

// rollout follows Codex's own log of a thread. The stream shows usage only
// after a success; the log has it after every request, which is what caps and
// failed invocations need. Without the log that usage stays unknown.
type rollout struct {
	home, thread string

	searched bool
	log      sidelog.Follower
	latest   tokens
}

// total returns the last total in the log, or zeros.
func (r *rollout) total() tokens {
	if !r.searched && r.thread != "" {
		r.searched = true
		r.log.Find(r.home, "sessions/*/*/*/rollout-*-"+r.thread+".jsonl")
	}
	for line := range r.log.Lines(`"total_token_usage"`) {
		var entry struct {
			Payload struct {
				Info struct {
					Total tokens `json:"total_token_usage"`
				} `json:"info"`
			} `json:"payload"`
		}
		if agent.DecodeLine(line, &entry) == nil && entry.Payload.Info.Total.Input > 0 {
			r.latest = entry.Payload.Info.Total
		}
	}
	return r.latest
}
