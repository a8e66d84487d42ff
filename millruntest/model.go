// Package millruntest is a scripted model for testing programs that drive
// agents. Real agents talk to it as they would to a provider, at no cost.
//
// It also holds the conformance suite that millrun's own adapters pass. To hold
// yours to it:
//
//	for _, story := range millruntest.Stories() {
//		t.Run(story.Name, func(t *testing.T) { story.Tell(millruntest.NewScene(t, subject)) })
//	}
package millruntest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxRequest = 64 << 20

// Model is a server on loopback that speaks Anthropic Messages, OpenAI
// Responses, chat completions and the Gemini API. It accepts any key and any
// model's name, and lists one model, "scripted".
type Model struct {
	url    string
	server *http.Server
	script func(ModelRequest) Reply

	mu       sync.Mutex
	requests []ModelRequest
}

// NewModel starts a model that answers each request with what script returns.
// Requests that overlap call script concurrently.
func NewModel(script func(ModelRequest) Reply) (*Model, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("start the scripted model: %w", err)
	}
	m := &Model{url: "http://" + listener.Addr().String(), script: script}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/messages", m.handler(answerMessages))
	routes.Handle("POST /v1/responses", m.handler(answerResponses))
	routes.Handle("POST /v1/chat/completions", m.handler(answerChat))
	routes.Handle("POST /v1beta/models/{call}", m.handler(answerGemini))
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		(&exchange{w: w}).writeJSON(http.StatusOK, `{"object":"list","data":[{"id":"scripted","object":"model"}]}`)
	})
	m.server = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go m.server.Serve(listener) //nolint:errcheck // It returns on Close.
	return m, nil
}

// URL is the server's address, without /v1.
func (m *Model) URL() string { return m.url }

// Requests returns the requests so far, oldest first.
func (m *Model) Requests() []ModelRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Close stops the server and drops its connections.
func (m *Model) Close() { _ = m.server.Close() }

// Script gives the replies in order, one a request, and then repeats the last.
func Script(replies ...Reply) func(ModelRequest) Reply {
	var mu sync.Mutex
	next := 0
	return func(ModelRequest) Reply {
		mu.Lock()
		defer mu.Unlock()
		if len(replies) == 0 {
			return Reply{}
		}
		next = min(next+1, len(replies))
		return replies[next-1]
	}
}

// exchange is one request and the reply to write for it.
type exchange struct {
	w       http.ResponseWriter
	request ModelRequest
	reply   Reply
	serial  int
}

func (m *Model) handler(answer func(*exchange)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		var request ModelRequest
		if err == nil {
			request, err = parseRequest(body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		request.Header = r.Header
		if model, method, ok := strings.Cut(r.PathValue("call"), ":"); ok {
			request.Model, request.Stream = model, method == "streamGenerateContent"
			if isRouting(request) {
				answer(&exchange{w: w, request: request, reply: routingReply()})
				return
			}
		}
		m.mu.Lock()
		m.requests = append(m.requests, request)
		serial := len(m.requests)
		m.mu.Unlock()

		reply := m.script(request)
		if reply.fault == hang {
			<-r.Context().Done()
			return
		}
		answer(&exchange{w: w, request: request, reply: reply, serial: serial})
	}
}

// callID is fresh for each call: agents drop a repeated one.
func (x *exchange) callID(index int) string { return fmt.Sprintf("call_%d_%d", x.serial, index) }

func (x *exchange) writeJSON(status int, format string, args ...any) {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_, _ = fmt.Fprintf(x.w, format, args...)
}

// data writes a server-sent event without a name.
func (x *exchange) data(format string, args ...any) {
	x.w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(x.w, "data: "+format+"\n\n", args...)
}

// event writes a named server-sent event; fields follow its type.
func (x *exchange) event(name, fields string, args ...any) {
	x.w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(x.w, "event: "+name+"\n")
	x.data(strings.TrimSuffix(`{"type":"`+name+`",`+fields, ",")+"}", args...)
}

// dropIfCut breaks the connection here if the reply is a [Cut].
func (x *exchange) dropIfCut() {
	if x.reply.fault == cut {
		_ = http.NewResponseController(x.w).Flush()
		panic(http.ErrAbortHandler)
	}
}
