package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/millrun/millrun/internal/proc"
)

// maxDiagnostics is how many diagnostics one invocation passes on.
const maxDiagnostics = 100

// Host is an adapter's way to the outside during one invocation. Its methods
// may be called concurrently, until [Adapter.Invoke] returns.
type Host struct {
	req   *Request
	stop  context.CancelCauseFunc
	watch *watchdog
	// launch runs a process, unless [Replayed] has replaced it.
	launch func(context.Context, proc.Spec) (proc.Exit, error)

	// over ends when Invoke returns, and with it the processes that running counts.
	over    context.Context //nolint:containedctx // An adapter may pass Exec any context.
	endOver context.CancelFunc
	running sync.WaitGroup

	mu          sync.Mutex // Held during emit, which makes its calls serial.
	out         *outlet
	finished    bool
	session     string
	usage       Usage
	turns       int
	toolCalls   int
	diagnostics int
	tempFiles   []string
	streamed    int
	// lineLost: a line was too long to read, and may have held the answer.
	lineLost bool
}

func newHost(req *Request, stop context.CancelCauseFunc, emit func(Event)) *Host {
	out := newOutlet(slices.Concat(req.Env, req.Withheld), emit)
	over, endOver := context.WithCancel(context.Background())
	return &Host{over: over, endOver: endOver, req: req, stop: stop, watch: newWatchdog(req.Limits), launch: proc.Run, out: out, usage: UnknownUsage()}
}

// Emit reports a status, text_delta, thinking_delta, tool_call, tool_result,
// file_event or usage event; the other types are [Run]'s, and are dropped. It
// blocks while the consumer does.
//
// All but warnings, diagnostics and usage count as progress. A tool_call is
// open until the tool_result with its ID. A tool_call past a cap ends the
// invocation's context, so check that before running the tool.
func (h *Host) Emit(event Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.finished || !h.record(&event) {
		return
	}
	h.watch.pause()
	if h.fitsStream(&event) {
		h.out.pass(event)
	}
	h.watch.resume(&event)
}

// fitsStream keeps an agent that never stops talking from filling the store.
func (h *Host) fitsStream(event *Event) bool {
	if h.streamed > MaxStream {
		return event.Type == UsageEvent || event.SessionID != ""
	}
	const envelope = 64
	h.streamed += envelope + min(len(event.Text)+len(event.Input)+len(event.Output)+len(event.Message), MaxContent)
	if h.streamed > MaxStream {
		h.out.pass(Event{Type: Status, Level: Warning, Truncated: true, Message: fmt.Sprintf("the agent's events have reached %d MiB: further ones are left out", MaxStream>>20)})
	}
	return true
}

// record keeps what Run needs of an event, and says whether to pass it on.
func (h *Host) record(event *Event) bool {
	switch event.Type {
	case RunStarted, ErrorEvent, RunFinished:
		return false
	case TextDelta:
		h.lineLost = false
	case ToolCall:
		event.Message = h.req.Relative(event.Message)
		h.toolCalls++
		if h.turns > 0 {
			h.enforceCaps(h.turns)
		} else {
			h.enforceCaps(h.toolCalls + 1)
		}
	case UsageEvent:
		if event.Usage == nil {
			return false
		}
		h.usage = event.Usage.priced(h.req.Price)
		event.Usage = new(h.usage)
	case Status:
		if event.SessionID != "" {
			h.session = event.SessionID
		}
		if event.Level == Diagnostic {
			h.diagnostics++
			if h.diagnostics == maxDiagnostics+1 {
				event.Message, event.Truncated = "further diagnostics are left out", true
			}
			return h.diagnostics <= maxDiagnostics+1
		}
	case ThinkingDelta, ToolResult, FileEvent:
	}
	return true
}

// Session reports the conversation's id. Call it as early as possible; a
// repeat is ignored.
func (h *Host) Session(id string) {
	h.mu.Lock()
	known := id == "" || id == h.session
	h.mu.Unlock()
	if !known {
		h.Emit(Event{Type: Status, Message: "session " + id, SessionID: id})
	}
}

// Warnf reports something that a person should see. It is not progress.
func (h *Host) Warnf(format string, args ...any) {
	h.Emit(Event{Type: Status, Level: Warning, Message: fmt.Sprintf(format, args...)})
}

// Progress says that the agent is at work, though there is no event to show.
func (h *Host) Progress() { h.watch.touch() }

// BeginHiddenWork says that a tool may now run without an event to show it.
// Until [Host.EndHiddenWork], silence is held to [Limits.ToolIdle].
func (h *Host) BeginHiddenWork() { h.watch.hidden.Store(true) }

// EndHiddenWork undoes [Host.BeginHiddenWork].
func (h *Host) EndHiddenWork() {
	h.watch.touch()
	h.watch.hidden.Store(false)
}

// Turn counts a model request that is about to start. Past a cap it ends the
// invocation's context instead, so check that before sending the request. If an
// adapter never calls Turn, tool calls are counted.
func (h *Host) Turn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lineLost = false
	if !h.enforceCaps(h.turns + 1) {
		h.turns++
	}
}

// enforceCaps stops an agent that wants to go on past a cap, and says whether
// it did. Usage alone never stops one: it may be that of the final answer.
func (h *Host) enforceCaps(turn int) bool {
	limits, used := h.req.Limits, h.usage.Known()
	var reached string
	switch {
	case limits.Turns > 0 && turn > limits.Turns:
		reached = fmt.Sprintf("%d turns", limits.Turns)
	case limits.Tokens > 0 && used.Tokens() >= limits.Tokens:
		reached = fmt.Sprintf("%d tokens", limits.Tokens)
	case limits.CostUSD > 0 && used.CostUSD >= limits.CostUSD:
		reached = fmt.Sprintf("$%g", limits.CostUSD)
	default:
		return false
	}
	h.halt(Explain(LimitReached, "the agent reached its limit of "+reached))
	return true
}

func (h *Host) halt(reason *Error) { h.stop(halt{reason}) }
