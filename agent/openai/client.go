package openai

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	api "github.com/sashabaranov/go-openai"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/redact"
)

const (
	// maxResponse bounds the bytes of one response, with all its framing.
	maxResponse = 128 << 20
	// responseTail is how much of a response is kept, to explain a failure.
	responseTail = 8 << 10
)

// client asks the model for one reply at a time.
type client struct {
	api      *api.Client
	request  api.ChatCompletionRequest
	exchange *exchange
	mask     *redact.Masker

	baseURL, key string
}

func newClient(a Adapter, req *agent.Request, tools toolbox, mask *redact.Masker) *client {
	config, last := api.DefaultConfig(a.key(req)), new(exchange)
	config.BaseURL, config.HTTPClient = strings.TrimRight(a.BaseURL, "/"), last
	config.EmptyMessagesLimit = maxResponse // keep-alive comments are the idle limit's business
	return &client{api: api.NewClientWithConfig(config), exchange: last, mask: mask, baseURL: config.BaseURL, key: a.key(req), request: api.ChatCompletionRequest{
		Model: cmp.Or(req.Model, a.Model), ReasoningEffort: req.Effort, Tools: tools.definitions(),
		StreamOptions: &api.StreamOptions{IncludeUsage: true},
	}}
}

// complete streams a reply. After a failure too, the reply holds its usage.
func (c *client) complete(ctx context.Context, system string, messages []message, host *agent.Host) (*reply, error) {
	c.request.Messages = append([]message{{Role: api.ChatMessageRoleSystem, Content: system}}, messages...)
	answer := newAssembler(host)
	*c.exchange = exchange{}
	stream, err := c.api.CreateChatCompletionStream(ctx, c.request)
	if err != nil && c.request.StreamOptions != nil && c.exchange.refused("stream_options") {
		c.request.StreamOptions = nil
		return c.complete(ctx, system, messages, host)
	}
	if err == nil {
		err = answer.read(stream)
		_ = stream.Close()
	}
	whole := answer.reply()
	failure := finishFailure(answer.finish)
	// Once the model has finished, a broken connection loses only the usage.
	if answer.finish == "" || errors.Is(err, errReported) {
		failure = c.exchange.failure(err)
	}
	if failure == nil {
		return whole, nil
	}
	failure.Message = c.mask.String(failure.Message)
	return whole, failure
}

// exchange performs a request, and keeps what the library does not pass on: the
// headers and text of a failure.
type exchange struct {
	sent     bool
	status   int
	header   http.Header
	body     io.ReadCloser
	received int
	tail     []byte
}

var errTooLong = errors.New("the response is too long")

func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	x.sent = true
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		x.status, x.header, x.body, response.Body = response.StatusCode, response.Header, response.Body, x
	}
	if err == nil && x.status >= http.StatusBadRequest {
		// The library would read this without a bound, and leave it open.
		x.tail, _ = io.ReadAll(io.LimitReader(x.body, responseTail))
		response.Body = http.NoBody
		_ = x.body.Close()
	}
	return response, err
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	if x.tail = append(x.tail, p[:n]...); len(x.tail) > 2*responseTail {
		x.tail = append(x.tail[:0], x.tail[len(x.tail)-responseTail:]...)
	}
	if x.received += n; x.received > maxResponse {
		return n, errTooLong
	}
	return n, err
}

func (x *exchange) Close() error { return x.body.Close() }

// refused reports whether the server rejected the request for one of its fields.
func (x *exchange) refused(field string) bool {
	return (x.status == http.StatusBadRequest || x.status == http.StatusUnprocessableEntity) && strings.Contains(string(x.tail), field)
}
