package millruntest

import (
	"cmp"
	"net/http"
	"time"
)

// Reply is one answer of the model. The zero value is an empty message. Unless
// [Reply.WithUsage] says otherwise, it uses 1100 input tokens, 1000 of them
// cached, and 20 output tokens.
type Reply struct {
	text    string
	actions []action
	usage   *usage
	status  int
	fault   fault
	resetAt time.Time
}

type usage struct{ input, cached, output int }

type fault int

const (
	hang fault = iota + 1
	cut
	quota
	overflow
)

// action is a step in no agent's terms; a toolset turns it into a call.
type action struct {
	verb         verb
	target, body string
}

type verb int

const (
	rawCall verb = iota
	answer
	readFile
	writeFile
	shell
)

func act(v verb, target, body string) Reply { return Reply{actions: []action{{v, target, body}}} }

// Say answers with text.
func Say(text string) Reply { return Reply{text: text} }

// Answer gives a structured answer: through the StructuredOutput tool if the
// request offers it, else as text.
func Answer(jsonText string) Reply { return act(answer, "", jsonText) }

// WriteFile creates or replaces a file with the agent's own tool.
func WriteFile(path, content string) Reply { return act(writeFile, path, content) }

// ReadFile reads a file with the agent's own tool.
func ReadFile(path string) Reply { return act(readFile, path, "") }

// Shell runs a command with the agent's own tool.
func Shell(command string) Reply { return act(shell, "", command) }

// Call calls the named tool, on offer or not. The arguments are sent as they
// are, so they can be malformed.
func Call(tool, arguments string) Reply { return act(rawCall, tool, arguments) }

// Together joins the text and tool calls of replies into one message.
func Together(replies ...Reply) Reply {
	var all Reply
	for _, reply := range replies {
		all.text += reply.text
		all.actions = append(all.actions, reply.actions...)
	}
	return all
}

// Fail answers with an HTTP error.
func Fail(status int) Reply { return Reply{status: status} }

// Quota says that the account's allowance is spent until resetAt. Claude Code
// reads it so only under a subscription; with an API key it sees a rate limit.
func Quota(resetAt time.Time) Reply {
	return Reply{status: http.StatusTooManyRequests, fault: quota, resetAt: resetAt}
}

// Overflow says that the request does not fit the model's context.
func Overflow() Reply { return Reply{status: http.StatusBadRequest, fault: overflow} }

// Cut starts to say text, then drops the connection.
func Cut(text string) Reply { return Reply{text: text, fault: cut} }

// Hang sends nothing until the client gives up or the model is closed.
func Hang() Reply { return Reply{fault: hang} }

// WithUsage returns r with these token counts. Input includes cached.
func (r Reply) WithUsage(input, cached, output int) Reply {
	r.usage = &usage{input, cached, output}
	return r
}

func (r Reply) tokens() usage { return *cmp.Or(r.usage, &usage{1100, 1000, 20}) }
