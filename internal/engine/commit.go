package engine

import (
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// announce adds an event to the coming commit, so that the log never tells of
// a transition that did not happen.
func (d *Driver) announce(payload record.Payload) {
	d.announceNotices()
	d.narrate(payload)
}

func (d *Driver) narrate(payload record.Payload) {
	for _, told := range d.flow.Narrate(d.state, payload) {
		d.next.Events = append(d.next.Events, store.Entry{Payload: told})
	}
}

func (d *Driver) announceNotices() {
	for _, notice := range d.state.Notices[d.noticed:] {
		event := agent.Event{Type: agent.Status, Level: agent.Warning, Message: notice}
		d.next.Events = append(d.next.Events, store.Entry{Event: event})
	}
	d.noticed = len(d.state.Notices)
}

func (d *Driver) commit() error {
	d.announceNotices()
	d.tick()
	d.state.UpdatedAt = time.Now()
	d.next.State, d.next.Held = d.state, d.held()
	err := d.claim.Commit(&d.next)
	d.next = store.Transition{}
	// A crash forgets the time since the last commit: at most a hundredth of the limit.
	d.commitIn(min(max(record.Duration(d.state.Settings.Limits.TimeoutMS)/100, 500*time.Millisecond), 15*time.Second))
	if err != nil {
		return err
	}
	d.exportSpans()
	if d.OnStored != nil {
		d.OnStored()
		d.OnStored = nil
	}
	return nil
}

func (d *Driver) commitIn(wait time.Duration) {
	d.due = time.Now().Add(wait)
	d.heartbeat.Reset(wait)
}

// commitSoon has what is not worth a commit of its own stored shortly.
func (d *Driver) commitSoon() {
	const soon = 200 * time.Millisecond
	if time.Until(d.due) > soon {
		d.commitIn(soon)
	}
}

// tick brings the run's active time up to date.
func (d *Driver) tick() {
	if !d.clock.IsZero() {
		elapsed := time.Since(d.clock).Truncate(time.Millisecond)
		d.state.ActiveMS += elapsed.Milliseconds()
		d.clock = d.clock.Add(elapsed)
	}
}
