package openai

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
)

// toolsDropped returns an error if the server that last answered is known not to
// show its model the tools. Given a chat template with no place for them,
// llama.cpp accepts the request and leaves them out, and says so only in /props.
func (c *client) toolsDropped(ctx context.Context) *agent.Error {
	if c.exchange.header.Get("Server") != "llama.cpp" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.baseURL, "/v1")+"/props", nil)
	if err != nil {
		return nil
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	var props struct {
		Template struct {
			SupportsTools *bool `json:"supports_tools"`
		} `json:"chat_template_caps"`
	}
	if decode(body, &props) != nil || props.Template.SupportsTools == nil || *props.Template.SupportsTools {
		return nil
	}
	return agent.Errorf(agent.Unsupported, "the model cannot read or change files: its chat template has no place for tools, so llama.cpp leaves them out").
		WithHint("Serve a model that can call tools, or give llama-server a --chat-template-file that has them.")
}
