package millruntest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const overflowError = `{"type":"invalid_request_error","code":"context_length_exceeded","message":"This request exceeds the model's maximum context length."}`

// answerResponses speaks OpenAI Responses, always as a stream.
func answerResponses(x *exchange) {
	switch {
	case x.reply.fault == overflow:
		x.event("response.failed", `"response":{"error":%s}`, overflowError)
		return
	case x.reply.fault == quota:
		x.writeJSON(x.reply.status, `{"error":{"type":"usage_limit_reached","message":"The usage limit has been reached","resets_at":%d}}`, x.reply.resetAt.Unix())
		return
	case x.reply.status != 0:
		failOpenAI(x)
		return
	}
	text, calls := x.message(codexTools())
	x.event("response.created", `"response":{"id":"resp_%d"}`, x.serial)
	x.dropIfCut()
	const item = "response.output_item.done"
	if text != "" {
		x.event(item, `"item":{"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]}`, quote(text))
	}
	for i, c := range calls {
		kind, key := "function_call", "arguments"
		if c.name == applyPatch || c.name == "exec" { // These take free text.
			kind, key = "custom_tool_call", "input"
		}
		x.event(item, `"item":{"type":%q,"call_id":%q,"name":%s,%q:%s}`, kind, x.callID(i), quote(c.name), key, quote(c.arguments))
	}
	used := x.reply.tokens()
	x.event("response.completed", `"response":{"id":"resp_%d","usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}`,
		x.serial, used.input, used.cached, used.output, used.input+used.output)
}

// answerChat speaks chat completions.
func answerChat(x *exchange) {
	if x.reply.status != 0 {
		failOpenAI(x)
		return
	}
	text, calls := x.message(chatTools(x.request.Tools))
	message, finish := `"role":"assistant","content":`+quote(text), "stop"
	if len(calls) > 0 {
		var list []string
		for i, c := range calls {
			list = append(list, fmt.Sprintf(`{"index":%d,"id":%q,"type":"function","function":{"name":%s,"arguments":%s}}`, i, x.callID(i), quote(c.name), quote(c.arguments)))
		}
		message, finish = message+`,"tool_calls":[`+strings.Join(list, ",")+"]", "tool_calls"
	}
	used := x.reply.tokens()
	head := fmt.Sprintf(`"id":"chat_%d","created":1,"model":%s`, x.serial, quote(x.request.Model))
	tokens := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens":%d,"total_tokens":%d}`,
		used.input, used.cached, used.output, used.input+used.output)
	if !x.request.Stream {
		x.dropIfCut()
		x.writeJSON(http.StatusOK, `{%s,"object":"chat.completion","choices":[{"index":0,"message":{%s},"finish_reason":%q}],%s}`, head, message, finish, tokens)
		return
	}
	head += `,"object":"chat.completion.chunk"`
	x.data(`{%s,"choices":[{"index":0,"delta":{%s},"finish_reason":null}]}`, head, message)
	x.dropIfCut()
	x.data(`{%s,"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`, head, finish)
	x.data(`{%s,"choices":[],%s}`, head, tokens)
	x.data("[DONE]")
}

func failOpenAI(x *exchange) {
	body := `{"type":"scripted_error","code":"scripted_error","message":"scripted failure"}`
	if x.reply.status == http.StatusTooManyRequests {
		body = `{"type":"requests","code":"rate_limit_exceeded","message":"Rate limit reached: scripted failure"}`
	}
	if x.reply.fault == overflow {
		body = overflowError
	}
	if x.reply.fault == quota {
		x.w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(x.reply.resetAt).Seconds())))
		body = `{"type":"insufficient_quota","code":"insufficient_quota","message":"You exceeded your current quota."}`
	}
	x.writeJSON(x.reply.status, `{"error":%s}`, body)
}
