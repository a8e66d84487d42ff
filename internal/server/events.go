package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/millrun/millrun"
)

// heartbeat keeps proxies from closing a quiet stream, and finds clients that have gone.
const heartbeat = 15 * time.Second

type eventsRequest struct {
	OnRun

	LastEventID int64 `header:"Last-Event-ID" minimum:"0" doc:"The last event already seen. It beats after."`
	After       int64 `query:"after" minimum:"0" doc:"The last event already seen."`
	OmitText    bool  `query:"omitText" doc:"Leave out streamed text and the output of checks."`
}

func (s *Server) events(ctx context.Context, in *eventsRequest) (*huma.StreamResponse, error) {
	after := cmp.Or(in.LastEventID, in.After)
	return stream("text/event-stream", func(ctx context.Context, w http.ResponseWriter) {
		s.metrics.streams.Add(1)
		defer s.metrics.streams.Add(-1)
		w.Header().Set("X-Accel-Buffering", "no")
		watcher := &watcher{Server: s, key: feedKey{in.ID, in.OmitText}, seen: after, out: bufio.NewWriterSize(w, 32<<10), control: http.NewResponseController(w)}
		watcher.out.WriteString("retry: 1000\n\n")
		switch summary, err := watcher.untilStopped(ctx); {
		case ctx.Err() != nil:
		case err != nil:
			sendLast(watcher, "failed", failureOf(err))
		default:
			sendLast(watcher, "stopped", summary)
		}
	}), s.checkCursor(ctx, in.ID, after)
}

// checkCursor refuses an event that the run does not have: its watcher would miss those before it.
func (s *Server) checkCursor(ctx context.Context, id string, after int64) error {
	for _, err := range s.rt.Events(ctx, id, &millrun.EventsOptions{After: max(after-1, 0)}) {
		return err
	}
	if after == 0 {
		return nil
	}
	return invalidf("run %s has no event %d", id, after)
}

// watcher is one client's stream.
type watcher struct {
	*Server

	key     feedKey
	seen    int64
	out     *bufio.Writer
	control *http.ResponseController
}

func (w *watcher) untilStopped(ctx context.Context) (*millrun.Summary, error) {
	for {
		// The status is read first, so that every event up to it is sent before it.
		run, err := w.rt.Get(ctx, w.key.run)
		if err == nil {
			err = w.catchUp(ctx)
		}
		if err != nil {
			return nil, err
		}
		if !run.Status.UnderWay() {
			return &run.Summary, nil
		}
		// A run between two owners has a feed that ends at once.
		rest := time.After(20 * time.Millisecond)
		if err := w.follow(ctx); err != nil {
			return nil, err
		}
		<-rest
	}
}

func (w *watcher) catchUp(ctx context.Context) error {
	return w.rt.Replay(ctx, w, w.key.run, &millrun.EventsOptions{After: w.seen, OmitText: w.key.omitText})
}

// follow sends events as they come, until the run's feed ends.
func (w *watcher) follow(ctx context.Context) error {
	feed, leave := w.feeds.join(w.key, w.seen)
	defer leave()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for newest := feed.look(); newest.next != nil; newest = feed.look() {
		var err error
		for err == nil && w.seen < newest.last {
			if lines := feed.following(w.seen); lines != nil {
				_, err = w.Write(lines)
			} else {
				err = w.catchUp(ctx)
			}
		}
		if err := cmp.Or(err, w.flush()); err != nil {
			return err
		}
		select {
		case <-newest.next:
		case <-beat.C:
			w.out.WriteString(":\n\n")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Write frames the stored lines that are new to the client, as they are.
func (w *watcher) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		if sequence := sequenceOf(line); sequence > w.seen {
			w.seen = sequence
			head := strconv.AppendInt(append(w.out.AvailableBuffer(), "id: "...), sequence, 10)
			_, _ = w.out.Write(append(head, "\ndata: "...))
			_, _ = w.out.Write(line)
			if err := w.out.WriteByte('\n'); err != nil {
				return 0, err
			}
		}
	}
	return len(lines), nil
}

func (w *watcher) flush() error { return cmp.Or(w.out.Flush(), w.control.Flush()) }

func sendLast[T any](w *watcher, name string, data T) {
	if encoded, err := json.Marshal(data); err == nil {
		fmt.Fprintf(w.out, "event: %s\ndata: %s\n\n", name, encoded)
	}
	_ = w.flush() // There is nobody left to tell.
}
