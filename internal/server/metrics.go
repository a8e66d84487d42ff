package server

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

// metrics are written in Prometheus's text format directly, since every millrun
// command would pay for the start-up of its client library.
type metrics struct {
	streams atomic.Int64

	mu sync.Mutex
	// These are by their labels.
	requests, requestSeconds, notifications map[string]float64
}

func (m *metrics) add(series *map[string]float64, labels string, amount float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if *series == nil {
		*series = map[string]float64{}
	}
	(*series)[labels] += amount
}

func (m *metrics) request(route string, status int, took time.Duration) {
	labels := fmt.Sprintf(`{route=%q,code="%d"}`, route, status)
	m.add(&m.requests, labels, 1)
	m.add(&m.requestSeconds, labels, took.Seconds())
}

func (m *metrics) notification(channel, result string) {
	m.add(&m.notifications, fmt.Sprintf(`{channel=%q,result=%q}`, channel, result), 1)
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	counts, err := s.rt.Counts(r.Context())
	if err != nil {
		refuse(w, err)
		return
	}
	runs := map[string]float64{}
	for _, status := range []record.Status{record.Queued, record.Running, record.Waiting, record.Succeeded, record.Failed, record.Cancelled} {
		runs[fmt.Sprintf("{status=%q}", status)] = float64(counts[status])
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)

	var page bytes.Buffer
	family := func(name, kind, help string, series map[string]float64) {
		fmt.Fprintf(&page, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
		for _, labels := range slices.Sorted(maps.Keys(series)) {
			fmt.Fprintf(&page, "%s%s %g\n", name, labels, series[labels])
		}
	}
	gauge := func(name, help string, value float64) { family(name, "gauge", help, map[string]float64{"": value}) }
	m := &s.metrics
	family("millrun_build_info", "gauge", "The version that serves.", map[string]float64{fmt.Sprintf("{version=%q}", millrun.Version()): 1})
	family("millrun_runs", "gauge", "Runs in the store.", runs)
	gauge("millrun_event_streams", "Open event streams of the API.", float64(m.streams.Load()))
	gauge("go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine()))
	gauge("go_memstats_heap_inuse_bytes", "Heap bytes in use.", float64(memory.HeapInuse))
	m.mu.Lock()
	family("millrun_http_requests_total", "counter", "Requests answered.", m.requests)
	family("millrun_http_request_seconds_total", "counter", "Time spent answering them.", m.requestSeconds)
	family("millrun_notifications_total", "counter", "Tries at sending a notification.", m.notifications)
	m.mu.Unlock()

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = page.WriteTo(w)
}
