package millruntest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// answerMessages speaks Anthropic Messages.
func answerMessages(x *exchange) {
	if x.reply.status != 0 {
		failMessages(x)
		return
	}
	text, calls := x.message(plainTools("Read", "Write", "Bash", "file_path"))
	stop := "end_turn"
	if len(calls) > 0 {
		stop = "tool_use"
	}
	used := x.reply.tokens()
	message := func(content, stop string, output int) string {
		return fmt.Sprintf(`{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,`+
			`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}}`,
			x.serial, quote(x.request.Model), content, stop, used.input-used.cached, used.cached, output)
	}
	blocks := messageBlocks(x, text, calls)
	if !x.request.Stream {
		x.dropIfCut()
		var content []string
		for _, block := range blocks {
			content = append(content, block.whole)
		}
		x.writeJSON(http.StatusOK, "%s", message(strings.Join(content, ","), quote(stop), used.output))
		return
	}
	x.event("message_start", `"message":%s`, message("", "null", min(used.output, 1)))
	for i, block := range blocks {
		x.event("content_block_start", `"index":%d,"content_block":%s`, i, block.start)
		x.event("content_block_delta", `"index":%d,"delta":%s`, i, block.delta)
		x.dropIfCut()
		x.event("content_block_stop", `"index":%d`, i)
	}
	x.dropIfCut()
	x.event("message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, used.output)
	x.event("message_stop", "")
}

// block is a content block in its plain and its streamed form.
type block struct{ whole, start, delta string }

func messageBlocks(x *exchange, text string, calls []call) []block {
	var blocks []block
	if text != "" {
		blocks = append(blocks, block{
			whole: `{"type":"text","text":` + quote(text) + `}`,
			start: `{"type":"text","text":""}`,
			delta: `{"type":"text_delta","text":` + quote(text) + `}`,
		})
	}
	for i, c := range calls {
		head := fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":`, x.callID(i), quote(c.name))
		blocks = append(blocks, block{
			whole: head + c.arguments + "}",
			start: head + "{}}",
			delta: `{"type":"input_json_delta","partial_json":` + quote(c.arguments) + `}`,
		})
	}
	return blocks
}

func failMessages(x *exchange) {
	kind := cmp.Or(map[int]string{
		http.StatusBadRequest:      "invalid_request_error",
		http.StatusUnauthorized:    "authentication_error",
		http.StatusTooManyRequests: "rate_limit_error",
	}[x.reply.status], "api_error")
	message := "scripted failure"
	if x.reply.fault == overflow {
		message = "prompt is too long: 1200000 tokens > 1000000 maximum"
	}
	if x.reply.fault == quota {
		header := x.w.Header()
		header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		header.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		header.Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(x.reply.resetAt.Unix(), 10))
	}
	x.writeJSON(x.reply.status, `{"type":"error","error":{"type":%q,"message":%q}}`, kind, message)
}
