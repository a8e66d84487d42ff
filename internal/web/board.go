package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

const (
	// boardPage is how many finished runs the board shows at a time.
	boardPage = 30
	// boardReach is the most runs that one request looks through, for each status.
	boardReach = 2000
)

// filter selects runs. Zero fields select everything.
type filter struct {
	Words  string
	Status record.Status
	Kind   record.Kind
	// Before pages through the finished runs.
	Before string
}

func (f filter) admits(run *record.Summary) bool {
	if run.Parent != "" || f.Status != "" && run.Status != f.Status {
		return false
	}
	about := strings.ToLower(run.ID + " " + run.Title + " " + run.Branch + " " + run.Dir)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(f.Words)), func(word string) bool { return !strings.Contains(about, word) })
}

func (f filter) address(before string) string {
	return "/?" + url.Values{"q": {f.Words}, "status": {string(f.Status)}, "kind": {string(f.Kind)}, "before": {before}}.Encode()
}

type board struct {
	filter
	NeedPerson, UnderWay, Finished []record.Summary
	Workers                        []record.Worker
	// Older is the Before of the next page, if there is one.
	Older string
}

func (s *site) board(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	b := &board{Words: query.Get("q"), Status: record.Status(query.Get("status")), Kind: record.Kind(query.Get("kind")), Before: query.Get("before")}
	if b.Before == "" {
		if err := s.listOpen(r.Context(), b); err != nil {
			return err
		}
		var err error
		if b.Workers, err = s.rt.Workers(r.Context()); err != nil {
			return err
		}
	}
	if err := s.listFinished(r.Context(), b); err != nil {
		return err
	}
	return show(w, r, boardView(b))
}

// listOpen asks by status, so that newer runs never push one that waits off the board.
func (s *site) listOpen(ctx context.Context, b *board) error {
	seen := map[string]bool{}
	for _, status := range []record.Status{record.Queued, record.Running, record.Waiting} {
		page, err := s.rt.List(ctx, &millrun.ListOptions{Status: status, Kind: b.Kind, Limit: boardReach})
		if err != nil {
			return err
		}
		for _, run := range page.Runs {
			switch {
			case seen[run.ID] || !b.admits(&run):
			case needsPerson(&run):
				b.NeedPerson = append(b.NeedPerson, run)
			default:
				b.UnderWay = append(b.UnderWay, run)
			}
			seen[run.ID] = true
		}
	}
	slices.SortStableFunc(b.UnderWay, func(a, b record.Summary) int { return cmp.Compare(queuePlace(a.Status), queuePlace(b.Status)) })
	return nil
}

func queuePlace(status record.Status) int {
	return slices.Index([]record.Status{record.Running, record.Queued, record.Waiting}, status)
}

func (s *site) listFinished(ctx context.Context, b *board) error {
	const batch = 100
	b.Older = b.Before
	for range boardReach / batch {
		page, err := s.rt.List(ctx, &millrun.ListOptions{Status: b.Status, Kind: b.Kind, Before: b.Older, Limit: batch})
		if err != nil {
			return err
		}
		for _, run := range page.Runs {
			if !run.Status.Ended() || !b.admits(&run) {
				continue
			}
			if len(b.Finished) == boardPage {
				b.Older = b.Finished[boardPage-1].ID
				return nil
			}
			b.Finished = append(b.Finished, run)
		}
		if b.Older = page.Next; b.Older == "" {
			break
		}
	}
	return nil
}

// needsPerson leaves out a run that will wake by itself when its quota resets.
func needsPerson(run *record.Summary) bool {
	return run.Status == record.Waiting && run.Waiting != nil && (run.Waiting.For != record.NeedQuota || run.Waiting.Until.IsZero())
}
