package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const defaultIdle = 10 * time.Minute

// watchdog enforces the time limits. It has a lock of its own, so that it
// works while the consumer blocks. It counts quiet ticks, so that an event
// costs neither a timer nor a look at the clock.
type watchdog struct {
	limits Limits
	hidden atomic.Bool // A tool may be running unseen.

	mu         sync.Mutex
	progressed bool // Since the last tick.
	paused     bool
	quiet      time.Duration
	open       map[string]bool // Tool calls, by id.
	lastSeen   string
	lastNotice string
}

func newWatchdog(limits Limits) *watchdog {
	limits.Idle = cmp.Or(limits.Idle, defaultIdle)
	limits.ToolIdle = cmp.Or(limits.ToolIdle, 3*limits.Idle)
	return &watchdog{limits: limits, open: map[string]bool{}, lastSeen: "no output"}
}

func (w *watchdog) touch() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.progressed = true
}

// pause stops the idle clock while the consumer has an event.
func (w *watchdog) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = true
}

// resume starts the idle clock again: from zero, if event shows progress.
func (w *watchdog) resume(event *Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = false
	if event.Level != Info || event.Type == UsageEvent {
		w.lastNotice = cmp.Or(event.Message, w.lastNotice)
		return
	}
	w.progressed, w.lastNotice = true, ""
	switch event.Type {
	case ToolCall:
		w.open[event.ID] = true
		w.lastSeen = "a call to " + event.Name + ": " + event.Message
	case ToolResult:
		delete(w.open, event.ID)
		w.lastSeen = "a tool's result"
	case Status:
		w.lastSeen = event.Message
	case FileEvent:
		w.lastSeen = "a change to a file"
	default:
		w.lastSeen = "text from the model"
	}
}

// run watches until ctx ends or it has called halt.
func (w *watchdog) run(ctx context.Context, halt func(*Error)) {
	var deadline <-chan time.Time
	if w.limits.Timeout > 0 {
		deadline = time.After(w.limits.Timeout)
	}
	period := max(min(w.limits.Idle/20, w.limits.ToolIdle/20, 5*time.Second), time.Millisecond)
	tick := time.Tick(period)
	for {
		select {
		case <-ctx.Done():
			return
		case <-deadline:
			halt(w.timeout())
			return
		case <-tick:
			if stall := w.stall(period); stall != nil {
				halt(stall)
				return
			}
		}
	}
}

func (w *watchdog) timeout() *Error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Errorf(Timeout, "the agent did not finish within %v; %s", w.limits.Timeout, w.seen()).
		WithHint("Raise the timeout, or give it a smaller task.")
}

// stall accounts for one tick, and returns an error if it was one too many.
func (w *watchdog) stall(period time.Duration) *Error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.progressed {
		w.progressed, w.quiet = false, 0
	} else if !w.paused {
		w.quiet += period
	}
	limit, hint := w.limits.Idle, "Check the network and the model's service, then try again or raise the idle limit."
	if len(w.open) > 0 || w.hidden.Load() {
		limit, hint = w.limits.ToolIdle, "A tool may still have been running. If it is slow rather than stuck, raise the idle limit."
	}
	if w.paused || w.quiet < limit {
		return nil
	}
	return Errorf(Stalled, "the agent showed no progress for %v; %s", limit, w.seen()).WithHint("%s", hint)
}

func (w *watchdog) seen() string {
	if w.lastNotice == "" {
		return "last seen: " + w.lastSeen
	}
	return fmt.Sprintf("last seen: %s, then %s", w.lastSeen, w.lastNotice)
}
