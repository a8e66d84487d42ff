package store

import (
	"context"
	"maps"
	"slices"
	"time"
)

// On a cluster, the followers that have caught up share one round of queries, so
// that a thousand of them cost the database little more than one.

const (
	roundEvery = 100 * time.Millisecond
	// roundBatches is the most that one follower gets from a round.
	roundBatches = 8
)

// round is one look at the logs of many runs.
type round struct {
	ids    []string
	afters []int64

	// done is closed once the rest is filled in.
	done chan struct{}
	news map[int][]batch
	// live are the runs that have a holder or wait for a worker.
	live map[string]bool
}

// followAfar passes on a run's events for as long as rounds bring them, and
// reports whether yield wants more. An end, a backlog, damage or a failure is
// left for the caller's own reads to find.
func (s *Store) followAfar(ctx context.Context, cursor *Cursor, yield func(batch, Cursor) bool) bool {
	for {
		r, place := s.joinRound(*cursor)
		select {
		case <-r.done:
		case <-ctx.Done():
			return true
		}
		for _, events := range r.news[place] {
			if !events.follows(cursor.After) {
				return true
			}
			if !yield(events, *cursor) {
				return false
			}
			cursor.After = events.last
		}
		if !r.live[cursor.Run] || len(r.news[place]) == roundBatches {
			return true
		}
	}
}

func (s *Store) joinRound(cursor Cursor) (r *round, place int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.round == nil {
		s.round = &round{done: make(chan struct{}), news: map[int][]batch{}}
		time.AfterFunc(roundEvery, s.makeRound)
	}
	r = s.round
	r.ids, r.afters = append(r.ids, cursor.Run), append(r.afters, cursor.After)
	return r, len(r.ids) - 1
}

func (s *Store) makeRound() {
	s.mu.Lock()
	r := s.round
	s.round = nil
	s.mu.Unlock()
	defer close(r.done)

	type found struct {
		batch

		place int
	}
	ctx := context.Background()
	rows, err := queryAll(ctx, s, func(row *found) []any { return []any{&row.place, &row.first, &row.last, &row.body} },
		`SELECT place - 1, e.* FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY f(id, seen, place),
			LATERAL (SELECT first_seq, last_seq, body FROM events WHERE run_id = id AND last_seq > seen ORDER BY last_seq LIMIT $3) e
		ORDER BY last_seq`, r.ids, r.afters, roundBatches)
	if err != nil {
		return
	}
	for _, row := range rows {
		r.news[row.place] = append(r.news[row.place], row.batch)
	}
	// A run that is missed here only has its follower ask for itself.
	queued, _ := queryAll(ctx, s, idColumn, `SELECT id FROM runs WHERE id = ANY($1) AND `+awaitingWorker, r.ids)
	r.live = setOf(queued)
	maps.Copy(r.live, s.drivenAmong(ctx, slices.DeleteFunc(r.ids, func(id string) bool { return r.live[id] })))
}
