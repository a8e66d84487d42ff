package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

const (
	// flushAfter is the longest that an event waits in memory.
	flushAfter = 40 * time.Millisecond
	// batchBytes is the size at which a batch is stored at once.
	batchBytes = 512 << 10
)

// Entry is an event that has no place in the log yet.
type Entry struct {
	record.Payload

	Terminal *record.Terminal
}

// batch is consecutive events as JSON lines. It is never changed once made.
type batch struct {
	first, last int64
	lines       []byte
}

// Append adds an event to the run's log. It blocks only while a full batch is
// being stored. A failure to store surfaces at the next commit.
func (c *Claim) Append(payload *record.Payload) {
	c.mu.Lock()
	if c.broken != nil {
		c.mu.Unlock()
		return
	}
	first := len(c.pending) == 0
	c.encode(payload, nil)
	full := len(c.pending) >= batchBytes
	c.mu.Unlock()

	s := c.store
	if first {
		s.mu.Lock()
		s.unsaved[c] = true
		if s.flusher == nil {
			s.flusher = time.AfterFunc(flushAfter, s.flush)
		}
		s.mu.Unlock()
	}
	if full {
		s.flush()
	}
}

// flush stores the pending events of every run in one transaction.
func (s *Store) flush() {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	waiting := s.unsaved
	if s.flusher != nil {
		s.flusher.Stop()
	}
	s.unsaved, s.flusher = map[*Claim]bool{}, nil
	s.mu.Unlock()

	var batches []flushed
	for claim := range waiting {
		claim.writing.Lock()
		defer claim.writing.Unlock()
		if events, err := claim.take(nil); err == nil && len(events.lines) > 0 {
			batches = append(batches, flushed{batch: events, claim: claim})
		}
	}
	if len(batches) == 0 {
		return
	}
	insert := s.insertEach
	if s.cluster != nil {
		insert = s.insertAtOnce
	}
	err := insert(batches)
	for _, one := range batches {
		// One run that has lost its claim must not fail the others.
		one.claim.stored(one.batch, cmp.Or(err, one.claim.owned(one.inserted)))
	}
}

// flushed is one run's part in a flush.
type flushed struct {
	batch

	claim *Claim
	// inserted stays 0 if the run has another owner.
	inserted int64
}

func (s *Store) insertEach(batches []flushed) error {
	return s.transact(func(ctx context.Context, tx *sql.Tx) (err error) {
		for i, one := range batches {
			if batches[i].inserted, err = rowsChanged(tx.ExecContext(ctx,
				`INSERT INTO events (run_id, last_seq, first_seq, body) SELECT id, $1, $2, $3 FROM runs WHERE id = $4 AND epoch = $5`,
				one.last, one.first, one.lines, one.claim.id, max(one.claim.epoch, 1))); err != nil {
				break
			}
		}
		return err
	})
}

// insertAtOnce is for Postgres, where only a lock keeps a new owner from slipping in before the commit.
func (s *Store) insertAtOnce(batches []flushed) error {
	var ids []string
	var epochs, firsts, lasts []int64
	var bodies [][]byte
	for _, one := range batches {
		ids, epochs = append(ids, one.claim.id), append(epochs, max(one.claim.epoch, 1))
		firsts, lasts, bodies = append(firsts, one.first), append(lasts, one.last), append(bodies, one.lines)
	}
	places, err := queryAll(context.Background(), s, func(place *int) []any { return []any{place} }, `WITH owned AS (
			SELECT b.* FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[]) WITH ORDINALITY b(id, epoch, first_seq, last_seq, body, place),
				LATERAL (SELECT FROM runs r WHERE r.id = b.id AND r.epoch = b.epoch FOR SHARE) r
		), inserted AS (
			INSERT INTO events (run_id, last_seq, first_seq, body) SELECT id, last_seq, first_seq, body FROM owned ON CONFLICT DO NOTHING
		) SELECT place - 1 FROM owned`, ids, epochs, firsts, lasts, bodies)
	for _, place := range places {
		batches[place].inserted = 1
	}
	return err
}

// take adds entries to the pending events and removes them all as one batch.
func (c *Claim) take(entries []Entry) (batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil {
		return batch{}, c.broken
	}
	for i := range entries {
		c.encode(&entries[i].Payload, entries[i].Terminal)
	}
	taken := batch{first: c.flushed + 1, last: c.sequence, lines: c.pending}
	c.pending, c.flushed = nil, c.sequence
	return taken, c.broken
}

// stored tells followers of a new batch, or the owner that its log has failed.
func (c *Claim) stored(events batch, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.broken = err
		c.nudge()
	} else if len(events.lines) > 0 {
		close(c.changed)
		c.latest, c.changed = events, make(chan struct{})
	}
}

// encode appends one [record.Event] to the pending lines. The envelope and
// streamed text, which are nearly all of a log, skip reflection.
func (c *Claim) encode(payload *record.Payload, terminal *record.Terminal) {
	line := c.pending
	if line == nil {
		// The last batch is a good guess at this one, and spares the regrowing.
		line = make([]byte, 0, min(len(c.latest.lines), batchBytes)+1024)
	}
	c.sequence++
	line = append(line, `{"schemaVersion":"`+record.EventSchema+`","id":`...)
	line = strconv.AppendInt(line, c.sequence, 10)
	line = append(line, `,"sequence":`...)
	line = strconv.AppendInt(line, c.sequence, 10)
	line = append(line, `,"timestamp":`...)
	line = strconv.AppendInt(line, time.Now().UnixMilli(), 10)
	line = append(line, `,"scope":{"kind":"`...)
	line = append(append(line, cmp.Or(c.scope, "run")...), `","id":"`...)
	line = append(line, c.id...) // An id has no character that needs escaping.
	line = append(line, `"},"event":`...)

	line = appendPayload(line, payload)
	if terminal != nil {
		line = appendJSON(append(line, `,"terminal":`...), terminal)
	}
	line = append(line, "}\n"...)
	c.pending = line
}

func appendPayload(line []byte, payload *record.Payload) []byte {
	switch inner := payload.Agent; {
	case payload.DurationMS != 0 || payload.Dependencies != nil || payload.TaskID != "" && inner == nil:
	case inner == nil && payload.Step == "" && payload.Attempt == 0 && streamed(&payload.Event):
		return appendStreamed(line, &payload.Event)
	case inner != nil && streamed(inner) && payload.Type == record.EventAgent && payload.Text == "" && onlyText(&payload.Event) &&
		payload.Step != "" && payload.Attempt != 0:
		line = append(line, `{"type":"`+record.EventAgent+`","step":`...)
		line, _ = jsontext.AppendQuote(line, payload.Step)
		line = strconv.AppendInt(append(line, `,"attempt":`...), int64(payload.Attempt), 10)
		if payload.TaskID != "" {
			line, _ = jsontext.AppendQuote(append(line, `,"taskId":`...), payload.TaskID)
		}
		return append(appendStreamed(append(line, `,"event":`...), inner), '}')
	}
	return appendJSON(line, *payload)
}

func streamed(event *agent.Event) bool {
	return (event.Type == agent.TextDelta || event.Type == agent.ThinkingDelta) && event.Text != "" && onlyText(event)
}

// onlyText reports whether an event has no field set but its type and text.
func onlyText(e *agent.Event) bool {
	return e.Message == "" && e.Level == "" && e.SessionID == "" && e.ID == "" && e.Name == "" && e.Input == nil && e.Output == "" &&
		!e.IsError && e.Path == "" && e.Change == "" && e.Usage == nil && e.Code == "" && e.Result == "" && !e.Truncated
}

func appendStreamed(line []byte, event *agent.Event) []byte {
	line = append(append(line, `{"type":"`...), event.Type...)
	line, _ = jsontext.AppendQuote(append(line, `","text":`...), event.Text) // Invalid UTF-8 is replaced.
	return append(line, '}')
}

func appendJSON[T record.Payload | *record.Terminal](line []byte, value T) []byte {
	encoded, err := json.Marshal(&value)
	if err != nil {
		// Only a tool's input can be malformed, and one event must not end a run.
		encoded, _ = json.Marshal(agent.Event{Type: agent.Status, Level: agent.Diagnostic, Message: "an event could not be encoded: " + err.Error()})
	}
	return append(line, encoded...)
}

// WithoutText returns the lines that are not streamed text, thinking or check
// output. It relies on encode writing an event's type before its other fields.
func WithoutText(lines []byte) []byte {
	const typeKey = `"event":{"type":"`
	var kept []byte
	for line := range bytes.Lines(lines) {
		_, kind, _ := bytes.Cut(line, []byte(typeKey))
		if bytes.HasPrefix(kind, []byte(record.EventAgent)) {
			_, kind, _ = bytes.Cut(kind, []byte(typeKey))
		}
		kind, _, _ = bytes.Cut(kind, []byte{'"'})
		switch agent.EventType(kind) {
		case agent.TextDelta, agent.ThinkingDelta, record.EventCheckOutput:
		default:
			kept = append(kept, line...)
		}
	}
	return kept
}
