package millrun

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/jsonline"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// EventsOptions selects part of a run's log.
type EventsOptions struct {
	// After is the last sequence number already seen.
	After int64
	// Follow waits for more events until the run ends, waits or loses its
	// process. It goes on while the run is queued.
	Follow bool
	// OmitText leaves out what an agent writes and thinks as it goes, and the
	// output of checks. That is nearly all of a log.
	OmitText bool
}

// Events yields a run's events in order. It may be used from any process, and
// however slowly: it never holds the run up. An error ends the sequence. A nil
// opts means all that is stored now.
func (r *Runtime) Events(ctx context.Context, id string, opts *EventsOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var seen int64
		for lines, err := range r.lines(ctx, id, opts) {
			if err != nil {
				yield(Event{}, err)
				return
			}
			var event Event
			for line := range bytes.Lines(lines) {
				if event = (Event{}); jsonline.Decode(line, &event) != nil {
					yield(Event{}, store.LogDamaged(id, seen))
					return
				}
				if seen = event.Sequence; !yield(event, nil) {
					return
				}
			}
		}
	}
}

// Replay writes what [Runtime.Events] yields to w as JSON lines, without
// decoding them.
func (r *Runtime) Replay(ctx context.Context, w io.Writer, id string, opts *EventsOptions) error {
	for lines, err := range r.lines(ctx, id, opts) {
		if err == nil {
			_, err = w.Write(lines)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runtime) lines(ctx context.Context, id string, opts *EventsOptions) iter.Seq2[[]byte, error] {
	opts = cmp.Or(opts, &EventsOptions{})
	return func(yield func([]byte, error) bool) {
		if opts.After < 0 {
			yield(nil, agent.Errorf(record.InvalidInput, "events are numbered from 1, so there are none after %d", opts.After))
			return
		}
		for lines, err := range r.store.Lines(ctx, store.Cursor{Run: id, After: opts.After, Follow: opts.Follow}) {
			if opts.OmitText {
				lines = store.WithoutText(lines)
			}
			if (len(lines) > 0 || err != nil) && !yield(lines, err) {
				return
			}
		}
	}
}
