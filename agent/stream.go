package agent

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/millrun/millrun/internal/jsonline"
)

// exitGrace is how long a process may go on after its final result.
const exitGrace = 3 * time.Second

// ErrUnknownLine is what a [Parser] returns for a line that it does not know.
var ErrUnknownLine = errors.New("unknown line")

// Parser reads the output of an agent that prints one record a line.
type Parser interface {
	// Line handles a line, which is not blank, may hold invalid UTF-8 and is
	// valid only during the call. An [*Error] ends the invocation at once; any
	// other error shows the line as a diagnostic.
	Line(line []byte) error
	// Done reports whether the agent has given its final result.
	Done() bool
	// Result concludes, however the process ended.
	Result(exit Exit) (Result, error)
}

// LogWatcher is a [Parser] whose agent shows some things, such as retries, only
// on standard error.
type LogWatcher interface {
	// Log handles the start of a line, concurrently with the parser's Line. An
	// error ends the invocation at once.
	Log(line string) *Error
}

// DecodeLine decodes a line of JSON into the struct that v points to. Names
// match by case, unknown ones are passed over, and invalid UTF-8 is replaced.
func DecodeLine[T any](line []byte, v *T) error { return jsonline.Decode(line, v) }

// Stream is [Host.Exec] with the standard output read by parser. A process
// that outstays its final result is ended after a short grace. That, or a bad
// exit status after a good result, is a warning, and the result stands.
func (h *Host) Stream(ctx context.Context, process Process, parser Parser) (Result, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	lines := &lineReader{host: h, parser: parser, stop: stop}
	process.Stdout = lines
	if watcher, ok := parser.(LogWatcher); ok {
		process.Stderr = &logReader{host: h, watcher: watcher}
	}
	exit, stopped := h.Exec(running, process)
	lines.close()

	result, err := parser.Result(exit)
	switch {
	case lines.failure != nil:
		return result, lines.failure
	case stopped != nil && !parser.Done():
		return result, stopped
	case err == nil && stopped != nil:
		h.Warnf("the agent did not exit after its result, and was stopped")
	case err == nil && !exit.OK():
		h.Warnf("the agent reported success, then ended with %v", exit)
	}
	return result, err
}

// lineReader cuts a stream into lines for a parser.
type lineReader struct {
	host    *Host
	parser  Parser
	stop    func()
	grace   *time.Timer
	failure *Error
	// partial is the start of a line that spans writes; skipping is set while
	// the rest of one past MaxLine goes by.
	partial  []byte
	skipping bool
}

func (r *lineReader) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		whole := piece[len(piece)-1] == '\n'
		switch {
		case r.skipping:
			r.skipping = !whole
		case len(r.partial)+len(piece) > MaxLine:
			r.host.loseLine()
			r.partial, r.skipping = nil, !whole
		case whole && len(r.partial) == 0:
			r.line(piece)
		default:
			r.keep(piece)
			if whole {
				r.line(r.partial)
				if r.partial = r.partial[:0]; cap(r.partial) == MaxLine {
					r.partial = nil
				}
			}
		}
	}
	return len(p), nil
}

const hugeLine = 8 << 20

func (r *lineReader) keep(piece []byte) {
	// Doubling copies a long line twice in all, where append would five times. A
	// huge one gets all that it may need, which costs nothing until it is touched.
	if needed := len(r.partial) + len(piece); needed > cap(r.partial) {
		room := 2 * needed
		if needed > hugeLine {
			room = MaxLine
		}
		r.partial = append(make([]byte, 0, room), r.partial...)
	}
	r.partial = append(r.partial, piece...)
}

func (r *lineReader) line(line []byte) {
	if line = bytes.TrimSpace(line); len(line) == 0 || r.failure != nil {
		return
	}
	if err := r.parser.Line(line); err != nil {
		if failure, ok := errors.AsType[*Error](err); ok {
			r.failure = failure
			r.stop()
			return
		}
		r.host.Emit(Event{Type: Status, Level: Diagnostic, Message: string(line[:min(len(line), 2*(maxMessage+maskMargin))])})
	}
	switch done := r.parser.Done(); {
	case done && r.grace == nil:
		r.grace = time.AfterFunc(exitGrace, r.stop)
	case !done && r.grace != nil:
		r.grace.Stop()
		r.grace = nil
	}
}

// close reads a last line that has no newline.
func (r *lineReader) close() {
	r.line(r.partial)
	if r.grace != nil {
		r.grace.Stop()
	}
}

func (h *Host) loseLine() {
	h.Emit(Event{Type: Status, Level: Warning, Message: "a line of the agent's output was too long to read, and was left out", Truncated: true})
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lineLost = true
}

// logReader cuts a stream into lines for a watcher, keeping the start of each.
type logReader struct {
	host    *Host
	watcher LogWatcher
	start   []byte
}

func (r *logReader) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		r.start = append(r.start, piece[:min(len(piece), maxMessage+maskMargin-len(r.start))]...)
		if piece[len(piece)-1] != '\n' {
			continue
		}
		if failure := r.watcher.Log(string(bytes.TrimSpace(r.start))); failure != nil {
			r.host.halt(failure)
		}
		r.start = r.start[:0]
	}
	return len(p), nil
}
