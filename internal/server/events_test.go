package server

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/millrun/millrun"
)

// wantLog reads a stream to its end, and wants the stored lines of r1 and its end.
func (s *stage) wantLog(stream io.ReadCloser, opts millrun.EventsOptions) {
	defer stream.Close()
	all := slices.Collect(messages(stream))
	if len(all) == 0 || all[len(all)-1].name != "stopped" || !strings.Contains(all[len(all)-1].data, `"status":"succeeded"`) {
		s.t.Errorf("a stream of %d messages does not end with the run's success", len(all))
		return
	}
	var got, want strings.Builder
	for _, m := range all[:len(all)-1] {
		if got.WriteString(m.data + "\n"); !strings.Contains(m.data, `"id":`+m.id+`,`) {
			s.t.Errorf("the message %s holds %.100s", m.id, m.data)
		}
	}
	if err := s.rt.Replay(s.t.Context(), &want, "r1", &opts); err != nil || got.String() != want.String() {
		s.t.Errorf("with %+v the stream has %d bytes and the log %d (%v)", opts, got.Len(), want.Len(), err)
	}
}

func TestEventsResumeAnywhere(t *testing.T) {
	t.Parallel()
	s := newStage(t, working())
	s.start("r1", "await go\nsay 200 50 1ms")
	_, _, first := s.open("GET /api/v1/runs/r1/events", "")
	_, _, quiet := s.open("GET /api/v1/runs/r1/events?omitText=true", "")
	defer first.Close()
	s.release("go")

	var watchers sync.WaitGroup
	watchers.Go(func() { s.wantLog(quiet, millrun.EventsOptions{OmitText: true}) })
	resumed := 0
	for m := range messages(first) {
		if after, _ := strconv.ParseInt(m.id, 10, 64); after%7 == 1 || strings.Contains(m.data, `"terminal"`) {
			_, _, stream := s.open("GET /api/v1/runs/r1/events?after=1", "", "Last-Event-ID: "+m.id)
			watchers.Go(func() { s.wantLog(stream, millrun.EventsOptions{After: after}) })
			resumed++
		}
	}
	if watchers.Wait(); resumed < 20 {
		t.Errorf("only %d streams were resumed", resumed)
	}
}

func TestAStalledWatcherHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	s := newStage(t, working())
	s.start("r1", "await go\nsay 400 50000 0s") // More than the sockets hold.
	_, _, stalled := s.open("GET /api/v1/runs/r1/events", "")
	_, _, lively := s.open("GET /api/v1/runs/r1/events", "")
	s.release("go")
	s.wantLog(lively, millrun.EventsOptions{})
	s.wantLog(stalled, millrun.EventsOptions{})
}

func TestStreamsEndWithTheirClientOrServer(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	s.start("r1", "say 1 0 0s")
	_, _, leaving := s.open("GET /api/v1/runs/r1/events", "")
	leaving.Close()
	eventually(t, "the feed to close", func() bool {
		s.feeds.mu.Lock()
		defer s.feeds.mu.Unlock()
		return len(s.feeds.open) == 0 && s.metrics.streams.Load() == 0
	})

	_, _, staying := s.open("GET /api/v1/runs/r1/events", "")
	defer staying.Close()
	s.stop()
	if content, err := io.ReadAll(staying); err != nil || strings.Contains(string(content), "event: ") {
		t.Errorf("a stream that should be taken up again ended with %v:\n%s", err, content)
	}
}
