package store

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// followEvery is how often the log of a run is looked at that another process on this machine drives.
const followEvery = 30 * time.Millisecond

// Cursor is a place in a run's log.
type Cursor struct {
	Run string
	// After is the last sequence number already seen.
	After int64
	// Follow waits for more for as long as a process drives the run, or it is queued.
	Follow bool
	// OmitText leaves out streamed text and thinking, and the output of checks.
	OmitText bool
}

// Lines yields a run's events as blocks of whole JSON lines, each valid until the
// next. It reads by cursor, so a slow caller holds nothing up.
func (s *Store) Lines(ctx context.Context, cursor Cursor) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var block []byte
		if err := s.follow(ctx, cursor, func(events batch, at Cursor) bool {
			return events.lines(at, &block, func(lines []byte) bool { return yield(lines, nil) })
		}); err != nil {
			yield(nil, s.explain(err))
		}
	}
}

// Events is [Store.Lines], decoded.
func (s *Store) Events(ctx context.Context, cursor Cursor) iter.Seq2[record.Event, error] {
	return func(yield func(record.Event, error) bool) {
		if err := s.follow(ctx, cursor, func(events batch, at Cursor) bool { return events.events(at, yield) }); err != nil {
			yield(record.Event{}, s.explain(err))
		}
	}
}

func (s *Store) follow(ctx context.Context, cursor Cursor, yield func(batch, Cursor) bool) error {
	if cursor.After < 0 {
		return agent.Errorf(record.InvalidInput, "events are numbered from 1, so there are none after %d", cursor.After)
	}
	if _, err := s.status(ctx, cursor.Run); err != nil {
		return err
	}
	for ctx.Err() == nil {
		// A run that this process drives hands over its newest batch directly.
		events, changed := s.latest(cursor.Run)
		if changed == nil || events.first == 0 || events.first > cursor.After+1 {
			var err error
			if events, err = s.readBatch(ctx, cursor); err != nil {
				return err
			}
		}
		if events.last > cursor.After {
			if !yield(events, cursor) {
				return nil
			}
			cursor.After = events.last
			continue
		}
		if !cursor.Follow {
			return nil
		}

		var tick <-chan time.Time
		if changed == nil {
			// Once the owner has gone, one more pass reads its last events.
			if cursor.Follow = s.awaitsWorker(ctx, cursor.Run) || s.driven(ctx, cursor.Run); !cursor.Follow {
				continue
			}
			if s.cluster != nil {
				if !s.followAfar(ctx, &cursor, yield) {
					return nil
				}
				continue
			}
			tick = time.After(followEvery)
		}
		select {
		case <-changed:
		case <-tick:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// latest returns the newest batch of a run that this process drives, and a
// channel that is closed when there is a newer one. Otherwise the channel is nil.
func (s *Store) latest(id string) (batch, <-chan struct{}) {
	s.mu.Lock()
	claim := s.claims[id]
	s.mu.Unlock()
	if claim == nil {
		return batch{}, nil
	}
	claim.mu.Lock()
	defer claim.mu.Unlock()
	return claim.latest, claim.changed
}

// readBatch returns the batch that holds the event after the cursor, if any.
func (s *Store) readBatch(ctx context.Context, cursor Cursor) (batch, error) {
	var events batch
	err := s.queryRow(ctx, []any{&events.first, &events.last, &events.body},
		`SELECT first_seq, last_seq, body FROM events WHERE run_id = $1 AND last_seq > $2 ORDER BY last_seq LIMIT 1`, cursor.Run, cursor.After)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return batch{}, nil
	case err != nil:
		return batch{}, err
	case !events.follows(cursor.After):
		return batch{}, logDamaged(cursor.Run, cursor.After)
	}
	return events, nil
}

// logDamaged is the error for a log that cannot be read past an event.
func logDamaged(id string, after int64) error {
	return agent.Errorf(record.EventLogCorrupt, "the event log of run %s is damaged after event %d", id, after).
		WithHint("the run itself is not affected; see what can be done: millrun store repair")
}

// follows reports whether a stored batch is sound, and leaves no gap after an event.
func (b batch) follows(sequence int64) bool { return b.first <= sequence+1 && b.whole() }

// Sequence returns the number of the last event so far.
func (c *Claim) Sequence() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sequence
}
