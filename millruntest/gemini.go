package millruntest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// geminiContent is a message of the Gemini API.
type geminiContent struct {
	Role  string `json:"role"`
	Parts []struct {
		Text   string `json:"text"`
		Result *struct {
			Response struct {
				Output string `json:"output"`
				Error  string `json:"error"`
			} `json:"response"`
		} `json:"functionResponse"`
	} `json:"parts"`
}

func (c geminiContent) item() wireItem {
	item := wireItem{Role: c.Role}
	for _, part := range c.Parts {
		block := wireItem{Text: part.Text}
		if part.Result != nil {
			block = wireItem{Type: "tool_result", Output: wireItems{{Text: part.Result.Response.Output + part.Result.Response.Error}}}
		}
		item.Content = append(item.Content, block)
	}
	return item
}

// isRouting knows the question with which Gemini CLI chooses a model when none
// is named. It is no part of a script.
func isRouting(request ModelRequest) bool {
	return !request.Stream && strings.Contains(request.Text, "complexity_score")
}

func routingReply() Reply {
	return Say(`{"complexity_reasoning":"scripted","complexity_score":1}`).WithUsage(0, 0, 0)
}

// answerGemini speaks the Gemini API.
func answerGemini(x *exchange) {
	if x.reply.status != 0 {
		failGemini(x)
		return
	}
	text, calls := x.message(plainTools("read_file", "write_file", "run_shell_command", "file_path"))
	var parts []string
	if text != "" {
		parts = append(parts, `{"text":`+quote(text)+`}`)
	}
	for _, c := range calls {
		parts = append(parts, fmt.Sprintf(`{"functionCall":{"name":%s,"args":%s}}`, quote(c.name), c.arguments))
	}
	candidate := `{"candidates":[{"content":{"role":"model","parts":[` + strings.Join(parts, ",") + `]}`
	if x.reply.fault == cut {
		x.data("%s}]}", candidate)
		x.dropIfCut()
	}
	used := x.reply.tokens()
	whole := fmt.Sprintf(`%s,"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`,
		candidate, used.input, used.cached, used.output, used.input+used.output)
	if x.request.Stream {
		x.data("%s", whole)
	} else {
		x.writeJSON(http.StatusOK, "%s", whole)
	}
}

func failGemini(x *exchange) {
	status := cmp.Or(map[int]string{
		http.StatusBadRequest:      "INVALID_ARGUMENT",
		http.StatusUnauthorized:    "UNAUTHENTICATED",
		http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
	}[x.reply.status], "INTERNAL")
	message, details := "scripted failure", ""
	if x.reply.fault == overflow {
		message = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
	}
	if x.reply.fault == quota {
		message = "You have used up your daily quota."
		details = `{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"RequestsPerDay"}]}`
	}
	x.writeJSON(x.reply.status, `{"error":{"code":%d,"status":%q,"message":%q,"details":[%s]}}`, x.reply.status, status, message, details)
}
