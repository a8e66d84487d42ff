package millrun

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/millrun/millrun/internal/store"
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
	return r.store.Events(ctx, opts.cursor(id))
}

// Replay writes what [Runtime.Events] yields to w as JSON lines.
func (r *Runtime) Replay(ctx context.Context, w io.Writer, id string, opts *EventsOptions) error {
	for lines, err := range r.store.Lines(ctx, opts.cursor(id)) {
		if err == nil {
			_, err = w.Write(lines)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *EventsOptions) cursor(id string) store.Cursor {
	o = cmp.Or(o, &EventsOptions{})
	return store.Cursor{Run: id, After: o.After, Follow: o.Follow, OmitText: o.OmitText}
}
