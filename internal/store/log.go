package store

import (
	"cmp"
	"context"
	"database/sql"
	"time"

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

// Append adds an event to the run's log. It blocks only while a full batch is
// being stored. A failure to store surfaces at the next commit.
func (c *Claim) Append(payload *record.Payload) {
	c.mu.Lock()
	if c.broken != nil {
		c.mu.Unlock()
		return
	}
	first := len(c.pending.body) == 0
	c.encode(payload, nil)
	full := len(c.pending.body) >= batchBytes
	c.mu.Unlock()

	if first {
		c.store.flushSoon(c)
	}
	if full {
		c.store.flush(c)
	}
}

func (s *Store) flushSoon(c *Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved[c] = true
	if s.flusher == nil {
		s.flusher = time.AfterFunc(flushAfter, func() { s.flush(nil) })
	}
}

// flush stores the pending events of every run in one transaction. A run that is
// committing is left for the next, so that it holds no other up, unless it is
// the one whose batch is full.
func (s *Store) flush(full *Claim) {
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
		if claim == full {
			claim.writing.Lock()
		} else if !claim.writing.TryLock() {
			s.flushSoon(claim)
			continue
		}
		defer claim.writing.Unlock()
		if events, err := claim.take(nil); err == nil && len(events.body) > 0 {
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
	w := &writes{}
	for _, one := range batches {
		w.add(`INSERT INTO events (run_id, last_seq, first_seq, body) SELECT id, $1, $2, $3 FROM runs WHERE id = $4 AND epoch = $5`,
			one.last, one.first, one.body, one.claim.id, max(one.claim.epoch, 1))
	}
	return s.execute(w.statements, func(_ context.Context, _ *sql.Tx, place int, changed int64) error {
		batches[place].inserted = changed
		return nil
	})
}

// insertAtOnce is for Postgres, where only a lock keeps a new owner from slipping in before the commit.
func (s *Store) insertAtOnce(batches []flushed) error {
	var ids []string
	var epochs, firsts, lasts []int64
	var bodies [][]byte
	for _, one := range batches {
		ids, epochs = append(ids, one.claim.id), append(epochs, max(one.claim.epoch, 1))
		firsts, lasts, bodies = append(firsts, one.first), append(lasts, one.last), append(bodies, one.body)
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
	taken := batch{first: c.flushed + 1, last: c.sequence, body: c.pending.seal()}
	c.flushed = c.sequence
	return taken, c.broken
}

// stored tells followers of a new batch, or the owner that its log has failed.
func (c *Claim) stored(events batch, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.broken = err
		c.nudge()
	} else if len(events.body) > 0 {
		close(c.changed)
		c.latest, c.changed = events, make(chan struct{})
	}
}

func (c *Claim) encode(payload *record.Payload, terminal *record.Terminal) {
	if c.pending.body == nil {
		// The last batch is a good guess at this one, and spares the regrowing.
		c.pending.body = make([]byte, 0, min(len(c.latest.body), batchBytes)+256)
	}
	c.sequence++
	c.pending.add(payload, terminal)
}
