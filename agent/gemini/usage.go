package gemini

import (
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/sidelog"
)

// tokens is what a process used. Output leaves out thinking; Total does not.
type tokens struct {
	Total  int64 `json:"total_tokens"`
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output_tokens"`
}

func (t tokens) usage() agent.Usage {
	if t.Input == 0 { // No reply said what it used.
		return agent.UnknownUsage()
	}
	return agent.TokenUsage(t.Input, t.Cached, max(t.Output, t.Total-t.Input))
}

// chatLog follows Gemini CLI's own record of a conversation. The stream has
// usage only at its end, which is too late for caps and never comes after a kill.
type chatLog struct {
	state, session string
	since          time.Time

	log sidelog.Follower
	// counted holds the ids of messages, which are written again as they change.
	counted map[string]bool
	sum     agent.Amount
}

// used returns a lower bound on this invocation's usage.
func (c *chatLog) used() agent.Usage {
	const idInName = 8
	if c.counted == nil && len(c.session) >= idInName {
		c.counted = map[string]bool{}
		c.log.Find(c.state, "tmp/*/chats/session-*-"+c.session[:idInName]+".jsonl")
	}
	for line := range c.log.Lines(`"tokens":{`) {
		var message struct {
			ID     string    `json:"id"`
			At     time.Time `json:"timestamp"`
			Tokens struct {
				Input    int64 `json:"input"`
				Cached   int64 `json:"cached"`
				Output   int64 `json:"output"`
				Thoughts int64 `json:"thoughts"`
			} `json:"tokens"`
		}
		if agent.DecodeLine(line, &message) != nil || message.At.Before(c.since) || c.counted[message.ID] {
			continue
		}
		c.counted[message.ID] = true
		c.sum.InputTokens += message.Tokens.Input
		c.sum.CachedTokens += message.Tokens.Cached
		c.sum.OutputTokens += message.Tokens.Output + message.Tokens.Thoughts
	}
	return agent.Usage{CostSource: agent.CostUnknown, AtLeast: c.sum}
}
