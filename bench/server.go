//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const token = "the-benchmark's-own-token"

// server is a running `millrun serve`.
type server struct {
	*started

	api string
}

func (p *place) serve(concurrency int) *server {
	announced, stdout, err := os.Pipe()
	check(err)
	defer announced.Close()
	s := &server{started: p.start(stdout, "millrun", "serve", "--listen", "127.0.0.1:0", "--json", "--concurrency", strconv.Itoa(concurrency))}
	check(stdout.Close())
	var where struct{ URL string }
	check(json.NewDecoder(announced).Decode(&where))
	s.api = where.URL + "/api/v1"
	return s
}

// stop returns what a server or a worker took, from its start to its end.
func (s *started) stop() cost {
	http.DefaultClient.CloseIdleConnections()
	check(s.Process.Signal(syscall.SIGTERM))
	return s.cost()
}

func (s *server) call(method, path, body string, read func(io.Reader)) {
	request := must(http.NewRequest(method, s.api+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		log.Panicf("%s %s: %s", method, path, must(io.ReadAll(response.Body)))
	}
	read(response.Body)
}

// begin starts a run, and returns its id.
func (s *server) begin(request string) string {
	var run struct{ ID string }
	s.call(http.MethodPost, "/runs", request, func(body io.Reader) { check(json.NewDecoder(body).Decode(&run)) })
	return run.ID
}

// follow passes on the lines of a run's stream, which must end in success.
func (s *server) follow(id string, onLine func([]byte)) {
	s.call(http.MethodGet, "/runs/"+id+"/events", "", func(body io.Reader) {
		succeeded := false
		eachLine(body, func(line []byte) {
			succeeded = succeeded || bytes.HasSuffix(line, []byte(`"terminal":{"result":"success","reason":"success"}}`))
			onLine(line)
		})
		if !succeeded {
			log.Panicf("run %s did not succeed", id)
		}
	})
}

func eachLine(from io.Reader, visit func([]byte)) {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 1<<20), 64<<20)
	for lines.Scan() {
		visit(lines.Bytes())
	}
	check(lines.Err())
}

func isText(line []byte) bool {
	return bytes.Contains(line[:min(len(line), 250)], []byte(`"type":"text_delta"`))
}

const turnRequest = `{"kind":"run","agent":"codex","prompt":"Hello"}`

func watchers(s *stage) {
	p := s.newPlace().with("FAKE_EVENTS="+strconv.Itoa(watchedEvents), "FAKE_PACE_MS=10")
	defer p.remove()
	took := s.medians(func() cost { return p.watch(1) }, func() cost {
		worker := p.start(nil, "millrun", "worker")
		defer worker.stop()
		return p.watch(0)
	})
	under("Event to screen, 100 watchers, 99th percentile", "HTTP", took[0].wall, 100*time.Millisecond)
	under("The same, of a run in another process", "HTTP", took[1].wall, 100*time.Millisecond)
}

const watchedEvents = 300

// watch measures the time from an agent's event to each of 100 clients of a server.
func (p *place) watch(concurrency int) cost {
	const clients = 100
	served := p.serve(concurrency)
	defer served.stop()
	id := served.begin(turnRequest)
	var mu sync.Mutex
	var delays []time.Duration
	var watching sync.WaitGroup
	for range clients {
		watching.Go(func() {
			served.follow(id, func(line []byte) {
				if !isText(line) {
					return
				}
				now := time.Now()
				var event struct{ Timestamp int64 }
				check(json.Unmarshal(bytes.TrimPrefix(line, []byte("data: ")), &event))
				mu.Lock()
				defer mu.Unlock()
				delays = append(delays, now.Sub(time.UnixMilli(event.Timestamp)))
			})
		})
	}
	watching.Wait()
	requireCount([]string{"the watchers"}, len(delays), clients*watchedEvents)
	slices.Sort(delays)
	return cost{wall: delays[len(delays)*99/100]}
}
