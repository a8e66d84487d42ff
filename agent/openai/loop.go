package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strings"

	"github.com/millrun/millrun/agent"
)

// A model is warned, and then stopped, when it makes one call with one result
// this many times without learning anything new in between.
const (
	warnAtRepeat = 3
	stopAtRepeat = 6
)

// loop alternates between the model and its tools for one invocation.
type loop struct {
	host    *agent.Host
	limits  agent.Limits
	client  *client
	talk    *conversation
	tools   toolbox
	system  string
	repeats repeats
}

func (l *loop) run(ctx context.Context) (agent.Result, error) {
	result := agent.Result{Usage: agent.TokenUsage(0, 0, 0)}
	for turn := 0; l.limits.Turns > 0 || turn < defaultTurns; turn++ {
		if l.host.Turn(); ctx.Err() != nil {
			return result, context.Cause(ctx)
		}
		answer, err := l.client.complete(ctx, l.system, l.talk.messages, l.host)
		result.Usage, result.Model = result.Usage.Add(answer.usage), cmp.Or(answer.model, result.Model)
		if turn == 0 && len(answer.calls) == 0 {
			if dropped := l.client.toolsDropped(ctx); dropped != nil {
				l.host.Warnf("%s. %s", dropped.Message, dropped.Hint)
			}
		}
		if err != nil {
			return result, err
		}
		l.host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(result.Usage)})
		if len(answer.calls) == 0 {
			result.Text = answer.text
			return result, l.talk.record(answer)
		}
		if answer.usage.InputTokens == nil && (l.limits.Tokens > 0 || l.limits.CostUSD > 0) {
			return result, agent.Errorf(agent.Unsupported, "the server reports no usage, so the token or cost limit cannot be kept").
				WithHint("Remove the limit, or limit turns instead.")
		}
		if err := l.act(ctx, answer); err != nil {
			return result, err
		}
	}
	return result, agent.Errorf(agent.LimitReached, "the model did not finish within %d turns", defaultTurns).
		WithHint("Set a higher limit on turns, or give it a smaller task.")
}

// act runs the calls of a reply. They are saved first, so that after a crash
// the model learns which of them may have had an effect.
func (l *loop) act(ctx context.Context, answer *reply) error {
	if err := l.talk.record(answer); err != nil {
		return err
	}
	for _, c := range answer.calls {
		l.host.Emit(agent.Event{Type: agent.ToolCall, ID: c.id, Name: c.name, Input: []byte(c.arguments), Message: summary(c)})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		out, err := l.tools.run(ctx, c)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			out.text = strings.TrimSpace("Error: " + err.Error() + "\n" + out.text)
		}
		l.host.Emit(agent.Event{Type: agent.ToolResult, ID: c.id, Name: c.name, Output: out.text, IsError: err != nil, Truncated: out.cut})

		count := l.repeats.count(c, out.text)
		if count >= warnAtRepeat {
			out.text += "\n[You keep making this call and getting this result. Do something else, or give your final answer.]"
		}
		if err := l.talk.report(c.id, out.text); err != nil {
			return err
		}
		if count >= stopAtRepeat {
			return agent.Errorf(agent.ExecutionFailed, "the model is stuck: it made the same %s call %d times with the same result", c.name, count).
				WithHint("Try a stronger model, or a smaller task.")
		}
	}
	return nil
}

// repeats counts each pair of a call and its result since the last new pair.
type repeats map[[sha256.Size]byte]int

func (r repeats) count(c *call, result string) int {
	key := sha256.Sum256([]byte(c.name + "\x00" + c.arguments + "\x00" + result))
	if _, seen := r[key]; !seen {
		for old := range r {
			r[old] = 0
		}
	}
	r[key]++
	return r[key]
}
