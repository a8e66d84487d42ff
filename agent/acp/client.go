package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/millrun/millrun/agent"
)

// dialect is what is known of one agent beyond the protocol.
type dialect struct {
	name string
	// startHint says what to try if the program never answers the greeting.
	startHint string
	// admit, if set, may refuse the program that answered.
	admit func(identity) *agent.Error
	// mode, if set, is the mode to work in.
	mode  string
	meter meter
}

// meter finds an agent's usage outside the protocol.
type meter interface {
	start(session string)
	used() agent.Usage
}

// client is the [agent.Parser] that holds our side of a conversation: one
// request at a time, each sent when the reply to the last arrives.
type client struct {
	dialect
	req  *agent.Request
	host *agent.Host
	out  *outbox
	// onReply handles the reply to the request in flight.
	onReply func(*message) error

	greeted bool
	session string
	// settings are still to be made.
	settings []setting
	model    string

	// turn is nil until the prompt is sent; updates before that replay history.
	turn    *turn
	done    bool
	failure *agent.Error
}

func converse(ctx context.Context, req *agent.Request, host *agent.Host, process agent.Process, d dialect) (agent.Result, error) {
	c := &client{dialect: d, req: req, host: host, out: &outbox{queue: make(chan []byte, maxUnread)}}
	defer c.out.close()
	c.onReply, process.Stdin = c.initialized, c.out
	if err := request(c.out, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber}); err != nil {
		return agent.Result{}, err
	}
	return host.Stream(ctx, process, c)
}

func (c *client) Done() bool { return c.done }

func (c *client) Line(raw []byte) error {
	var m message
	if err := agent.DecodeLine(raw, &m); err != nil {
		return err
	}
	switch {
	case m.Method == sdk.ClientMethodSessionUpdate:
		if c.turn == nil || c.done {
			c.host.Progress()
			return nil
		}
		return c.turn.update(m.Params)
	case m.Method == sdk.ClientMethodSessionRequestPermission && m.ID != nil:
		if c.turn == nil {
			return c.out.reply(m.ID, sdk.NewRequestPermissionOutcomeCancelled())
		}
		return c.out.reply(m.ID, c.turn.decide(m.Params))
	case m.Method != "" && m.ID != nil: // We offer neither files nor terminals.
		return c.out.refuse(&m)
	case m.Method == "" && c.out.awaits(m.ID):
		c.host.Progress()
		return c.onReply(&m)
	}
	return agent.ErrUnknownLine
}

func (c *client) prompt() error {
	if c.meter != nil {
		c.meter.start(c.session)
	}
	c.turn, c.onReply = newTurn(c.req, c.host, c.meter), c.prompted
	return request(c.out, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{
		SessionId: sdk.SessionId(c.session), Prompt: []sdk.ContentBlock{sdk.TextBlock(c.req.PlainPrompt())},
	})
}

// prompted ends the conversation, and lets the agent exit by itself so that it
// saves its state.
func (c *client) prompted(reply *message) error {
	c.done, c.failure = true, c.conclude(reply)
	c.out.close()
	return nil
}

func (c *client) Result(exit agent.Exit) (agent.Result, error) {
	result := agent.Result{Model: c.model}
	if c.meter != nil && c.turn != nil {
		result.Usage = c.meter.used()
	}
	switch {
	case !c.greeted:
		failure := exit.Unfinished(c.name).WithHint("%s", c.startHint)
		failure.Code = agent.Unavailable
		return result, failure
	case !c.done:
		result.Usage = result.Usage.Partial()
		return result, exit.Unfinished(c.name)
	case c.failure != nil:
		return result, c.failure
	}
	if limits := c.req.Limits; result.Usage.InputTokens == nil && (limits.Tokens > 0 || limits.CostUSD > 0) {
		c.host.Warnf("%s's usage could not be read, so it was not held to its limit", c.name)
	}
	result.Text = c.turn.answer.String()
	return result, nil
}
