package flow

import (
	"time"

	"github.com/millrun/millrun/record"
)

// How long a quota is left alone if nobody says when it resets, or says that it has.
const (
	unknownReset = 15 * time.Minute
	overdueReset = 30 * time.Second
)

// Due returns when a worker is to take the run up, should no process hold it
// then. It is zero for a run that is not a worker's to take.
func (s *State) Due() time.Time {
	switch {
	case s.Status == record.Queued, s.Status == record.Running && s.Queue:
		return s.CreatedAt
	case s.Waiting == nil || s.Waiting.For != record.NeedQuota || s.Parent != "" || s.Settings.Hosted:
		return time.Time{}
	case s.Waiting.Until.After(s.UpdatedAt):
		return s.Waiting.Until
	case s.Waiting.Until.IsZero():
		return s.UpdatedAt.Add(unknownReset)
	}
	return s.UpdatedAt.Add(overdueReset)
}

// HandOver readies a run for another process to go on with. Unlike a resume, it
// decides nothing and gives no fresh attempts.
func (s *State) HandOver() {
	p := &s.Progress
	p.Prepared, p.Recover, p.Discard = false, nil, false
}
