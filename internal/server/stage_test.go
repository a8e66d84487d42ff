package server

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/record"
)

const testToken = "made-up-token-for-the-tests"

// talker is an agent whose prompt is a script: "say COUNT BYTES GAP" emits
// events that begin with the time, and "await FILE" waits for a file.
type talker struct{}

func (talker) Capabilities() agent.Capabilities { return agent.Capabilities{ReadOnly: true} }
func (talker) Locate([]string) error            { return nil }

func (talker) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	for line := range strings.Lines(req.Prompt) {
		switch words := strings.Fields(line); words[0] {
		case "say":
			count, _ := strconv.Atoi(words[1])
			size, _ := strconv.Atoi(words[2])
			gap, _ := time.ParseDuration(words[3])
			for range count {
				host.Emit(agent.Event{Type: agent.TextDelta, Text: "at " + strconv.FormatInt(time.Now().UnixMicro(), 10) + " " + strings.Repeat(". ", size/2) + "\n"})
				time.Sleep(gap)
			}
		case "await":
			for _, err := os.Stat(filepath.Join(req.Dir, words[1])); err != nil; _, err = os.Stat(filepath.Join(req.Dir, words[1])) {
				if err := pause.For(ctx, 2*time.Millisecond); err != nil {
					return agent.Result{}, err
				}
			}
		}
	}
	return agent.Result{Text: "done"}, nil
}

func openRuntime(home string, env []string) (*millrun.Runtime, error) {
	return millrun.Open(context.Background(), &millrun.Options{Home: home, Env: env, Agents: map[string]agent.Adapter{"talker": talker{}}})
}

// stage is a store and a repository, with a server that can be restarted.
type stage struct {
	*Server

	t          testing.TB
	home, repo string
	client     *http.Client
	stop       func()
}

func newStage(t testing.TB, options Options) *stage {
	s := &stage{t: t, home: t.TempDir(), repo: gittest.New(t, map[string]string{"go.mod": "module example\n"})}
	s.client = &http.Client{Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	rt, err := openRuntime(s.home, gittest.Env(t))
	must(t, err)
	t.Cleanup(func() { s.stop(); rt.Close() })
	s.serve(rt, options)
	return s
}

func working() Options { return Options{Work: &millrun.WorkOptions{}} }

func (s *stage) serve(rt *millrun.Runtime, options Options) {
	options.Address, options.Token, options.Dir, options.StateDir = "127.0.0.1:0", testToken, s.repo, filepath.Join(s.home, "serve")
	options.Page = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the page") })
	ctx, cancel := context.WithCancel(context.Background())
	server, err := Listen(ctx, rt, options)
	must(s.t, err)
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()
	s.Server, s.stop = server, sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		must(s.t, <-served)
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// open sends "METHOD PATH" with the token and a JSON body. A header "Name: " is removed.
func (s *stage) open(call, body string, headers ...string) (int, http.Header, io.ReadCloser) {
	s.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	must(s.t, err)
	for _, header := range append([]string{"Authorization: Bearer " + testToken, "Content-Type: application/json"}, headers...) {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else if request.Header.Del(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := s.client.Do(request)
	must(s.t, err)
	return response.StatusCode, response.Header, response.Body
}

type result struct {
	status int
	header http.Header
	body   string
}

func (s *stage) call(call, body string, headers ...string) result {
	s.t.Helper()
	status, header, stream := s.open(call, body, headers...)
	defer stream.Close()
	content, err := io.ReadAll(stream)
	must(s.t, err)
	return result{status, header, string(content)}
}

func decode[T any](t testing.TB, r result, status int) (body T) {
	t.Helper()
	if r.status != status {
		t.Fatalf("status %d, want %d: %s", r.status, status, r.body)
	}
	must(t, json.Unmarshal([]byte(r.body), &body))
	return body
}

func talk(id, script string) string {
	return `{"kind":"run","agent":"talker","id":"` + id + `","prompt":` + strconv.Quote(script) + `}`
}

func (s *stage) start(id, script string) {
	s.t.Helper()
	decode[millrun.Run](s.t, s.call("POST /api/v1/runs", talk(id, script)), http.StatusAccepted)
}

func (s *stage) release(file string) { gittest.Write(s.t, s.repo, map[string]string{file: ""}) }

func (s *stage) await(id string, status record.Status) {
	s.t.Helper()
	eventually(s.t, id+" to be "+string(status), func() bool {
		run, err := s.rt.Get(s.t.Context(), id)
		return err == nil && run.Status == status
	})
}

type message struct{ id, name, data string }

func messages(stream io.Reader) func(yield func(message) bool) {
	return func(yield func(message) bool) {
		var m message
		lines := bufio.NewScanner(stream)
		for lines.Buffer(nil, 64<<20); lines.Scan(); {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "id":
				m.id = value
			case "event":
				m.name = value
			case "data":
				m.data = value
			case "":
				if m.data != "" && !yield(m) {
					return
				}
				m = message{}
			}
		}
	}
}
