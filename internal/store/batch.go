package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"iter"
	"strconv"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/jsonline"
	"github.com/millrun/millrun/record"
)

// batch is consecutive events. It is never changed once made.
//
// Its body is, for each event, a time in Unix milliseconds, a head and a text,
// and then a CRC-32 of all that. Numbers and lengths are varints. A head is the
// JSON of a [head], or empty if it is the same as the one before. Streamed text,
// which is nearly all of a log, is kept out of it, as it is: nobody who does not
// want JSON pays for that.
type batch struct {
	first, last int64
	body        []byte
}

// head is an event but for its number and time.
type head struct {
	Scope    record.Scope     `json:"scope"`
	Event    record.Payload   `json:"event"`
	Terminal *record.Terminal `json:"terminal,omitempty"`
}

// textMark stands in a head for the text that was taken out, and markedText is how it reads in JSON.
const (
	textMark   = "\x00"
	markedText = `"text":"\u0000"`
)

// source is all that there is in the head of a plain piece of text.
type source struct {
	outer, inner     agent.EventType
	name, step, task string
	attempt          int
}

// encoder makes a batch's body.
type encoder struct {
	scope record.Scope
	body  []byte
	// last is where the last event came from, if that was plain text.
	last source
}

func (e *encoder) add(payload *record.Payload, terminal *record.Terminal) {
	holder := &payload.Event
	if payload.Agent != nil && payload.Text == "" && payload.Name == "" && bare(&payload.Event) {
		holder = payload.Agent
	}
	var text string
	var from source
	if holder.Type == agent.TextDelta || holder.Type == agent.ThinkingDelta || holder.Type == record.EventCheckOutput {
		text = jsonline.ValidText(holder.Text)
	}
	if text != "" && bare(holder) && (payload.Agent == nil || payload.Agent == holder) && terminal == nil &&
		payload.DurationMS == 0 && payload.Dependencies == nil && payload.Tasks == nil {
		from = source{payload.Type, holder.Type, holder.Name, payload.Step, payload.TaskID, payload.Attempt}
	}

	var encoded []byte
	if from != e.last || from.inner == "" {
		whole := head{Scope: e.scope, Event: *payload, Terminal: terminal}
		if text != "" && holder == payload.Agent {
			whole.Event.Agent = new(*holder)
			whole.Event.Agent.Text = textMark
		} else if text != "" {
			whole.Event.Text = textMark
		}
		var err error
		if encoded, err = json.Marshal(&whole); err != nil {
			// Only a tool's input can be malformed, and one event must not end a run.
			e.add(&record.Payload{Type: agent.Status, Level: agent.Diagnostic, Message: "an event could not be encoded: " + err.Error()}, terminal)
			return
		}
	}
	body := binary.AppendUvarint(e.body, uint64(time.Now().UnixMilli()))
	body = append(binary.AppendUvarint(body, uint64(len(encoded))), encoded...)
	e.body, e.last = append(binary.AppendUvarint(body, uint64(len(text))), text...), from
}

// bare reports whether an event has no field set but its type, name and text.
func bare(e *agent.Event) bool {
	return e.Message == "" && e.Level == "" && e.SessionID == "" && e.ID == "" && e.Input == nil && e.Output == "" &&
		!e.IsError && e.Path == "" && e.Change == "" && e.Usage == nil && e.Code == "" && e.Result == "" && !e.Truncated
}

// seal returns the body so far, or nil if it has no event, and starts another.
func (e *encoder) seal() []byte {
	body := e.body
	if e.body, e.last = nil, (source{}); len(body) == 0 {
		return nil
	}
	return binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

// stored is one event of a batch.
type stored struct {
	sequence, timestamp int64
	head, text          []byte
	// repeats says that head is that of the event that was yielded before.
	repeats bool
}

// all yields the events that a cursor asks for, as far as they can be read.
func (b batch) all(cursor Cursor) iter.Seq[*stored] {
	return func(yield func(*stored) bool) {
		rest := b.body[:max(len(b.body)-crc32.Size, 0)]
		number := func() uint64 {
			value, size := binary.Uvarint(rest)
			rest = rest[max(size, min(1, len(rest))):]
			return value
		}
		sized := func() (piece []byte) {
			size := number()
			size = min(size, uint64(len(rest)))
			piece, rest = rest[:size], rest[size:]
			return piece
		}
		for event := (stored{sequence: b.first}); len(rest) > 0; event.sequence++ {
			event.timestamp = int64(number())
			if head := sized(); len(head) > 0 {
				event.head, event.repeats = head, false
			}
			if event.text = sized(); event.sequence <= cursor.After || cursor.OmitText && len(event.text) > 0 {
				continue
			}
			if !yield(&event) {
				return
			}
			event.repeats = true
		}
	}
}

// whole reports whether a batch that was read is as it was written.
func (b batch) whole() bool {
	end := len(b.body) - crc32.Size
	if end <= 0 || binary.LittleEndian.Uint32(b.body[end:]) != crc32.ChecksumIEEE(b.body[:end]) {
		return false
	}
	var last int64
	for event := range b.all(Cursor{}) {
		last = event.sequence
	}
	return last == b.last
}

// lines yields the events as JSON lines, in blocks that are each valid until the next.
func (b batch) lines(cursor Cursor, block *[]byte, yield func([]byte) bool) bool {
	const blockBytes = 60 << 10 // It stays in the processor's cache, and fits a pipe.
	var before, after []byte
	line := (*block)[:0]
	defer func() { *block = line }()
	for event := range b.all(cursor) {
		line = append(line, `{"schemaVersion":"`+record.EventSchema+`","id":`...)
		from := len(line)
		line = strconv.AppendInt(line, event.sequence, 10)
		line = append(append(line, `,"sequence":`...), line[from:]...)
		line = append(strconv.AppendInt(append(line, `,"timestamp":`...), event.timestamp, 10), ',')
		if len(event.text) == 0 {
			line = append(line, event.head[1:]...)
		} else {
			if !event.repeats {
				before, after, _ = bytes.Cut(event.head[1:], []byte(markedText))
			}
			line = append(jsonline.AppendQuote(append(append(line, before...), `"text":`...), event.text), after...)
		}
		if line = append(line, '\n'); len(line) >= blockBytes {
			if !yield(line) {
				return false
			}
			line = line[:0]
		}
	}
	return len(line) == 0 || yield(line)
}

// events yields the events decoded. It returns false if it was stopped.
func (b batch) events(cursor Cursor, yield func(record.Event, error) bool) bool {
	var known head
	for one := range b.all(cursor) {
		if !one.repeats {
			if known = (head{}); jsonline.Decode(one.head, &known) != nil {
				yield(record.Event{}, logDamaged(cursor.Run, one.sequence-1))
				return false
			}
		}
		event := record.Event{
			SchemaVersion: record.EventSchema, ID: one.sequence, Sequence: one.sequence, Timestamp: one.timestamp,
			Scope: known.Scope, Event: known.Event, Terminal: known.Terminal,
		}
		if len(one.text) > 0 && known.Event.Text == textMark {
			event.Event.Text = string(one.text)
		} else if len(one.text) > 0 {
			event.Event.Agent = new(*known.Event.Agent)
			event.Event.Agent.Text = string(one.text)
		}
		if !yield(event, nil) {
			return false
		}
	}
	return true
}
