package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func text(s string) *record.Payload {
	return &record.Payload{Type: agent.TextDelta, Text: s}
}

func wrapped(event agent.Event) *record.Payload {
	return &record.Payload{Type: record.EventAgent, Step: "developer", Attempt: 2, Agent: &event}
}

// events reads a log, which must have no gaps.
func events(t *testing.T, s *Store, cursor Cursor) []record.Event {
	t.Helper()
	var all []record.Event
	for lines, err := range s.Lines(t.Context(), cursor) {
		must(t, err)
		for line := range bytes.Lines(lines) {
			var event record.Event
			must(t, json.Unmarshal(line, &event))
			if all = append(all, event); event.Sequence != cursor.After+int64(len(all)) {
				t.Fatalf("event %d after %d has the sequence %d", len(all), cursor.After, event.Sequence)
			}
		}
	}
	return all
}

// variants returns event as it is, and with each of its fields set in turn, so
// that a field added later cannot be missed.
func variants(event agent.Event) []agent.Event {
	all := []agent.Event{event}
	for i := 1; i < reflect.TypeFor[agent.Event]().NumField(); i++ {
		variant := event
		switch field := reflect.ValueOf(&variant).Elem().Field(i); field.Kind() {
		case reflect.String:
			field.SetString("set")
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Slice:
			field.SetBytes([]byte("{\n\"a\": 1}"))
		case reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		default:
			field.SetInt(1)
		}
		all = append(all, variant)
	}
	return all
}

func TestEncoderAgreesWithEncodingJSON(t *testing.T) {
	t.Parallel()
	var payloads []*record.Payload
	for _, kind := range []agent.EventType{
		agent.RunStarted, agent.Status, agent.TextDelta, agent.ThinkingDelta, agent.ToolCall, agent.ToolResult, agent.FileEvent,
		agent.UsageEvent, agent.ErrorEvent, agent.RunFinished, record.EventStepStarted, record.EventCheckOutput, record.EventAgent,
	} {
		for _, s := range []string{"", "plain", "\"\\\n\r\t\x00\x1f<&>\u2028 é 日本 🙂", "a\xff\xc3b\xed\xa0\x80"} {
			for _, event := range variants(agent.Event{Type: kind, Text: s}) {
				payloads = append(payloads, wrapped(event), &record.Payload{Event: event}, &record.Payload{Event: event, Step: "s"},
					&record.Payload{Event: event, DurationMS: 1}, &record.Payload{Event: event, Step: "s", Attempt: 1, Agent: &text("x").Event})
			}
		}
	}
	scope := record.Scope{Kind: "run", ID: "r1"}
	encoded := encoder{scope: scope}
	var want []record.Event
	for i, payload := range slices.Concat(payloads, payloads) {
		event := record.Event{SchemaVersion: record.EventSchema, Scope: scope, Event: *payload}
		if i >= len(payloads) {
			event.Terminal = &record.Terminal{Result: "failed", Reason: "timeout"}
		}
		for range 2 { // The second may repeat the first one's head.
			event.ID, event.Sequence = int64(len(want)+1), int64(len(want)+1)
			encoded.add(payload, event.Terminal)
			want = append(want, event)
		}
	}
	all := batch{first: 1, last: int64(len(want)), body: encoded.seal()}
	var lines []string
	var decoded []record.Event
	all.lines(Cursor{}, new([]byte), func(block []byte) bool { lines = slices.AppendSeq(lines, strings.Lines(string(block))); return true })
	all.events(Cursor{}, func(event record.Event, err error) bool { must(t, err); decoded = append(decoded, event); return true })
	if !all.whole() || len(lines) != len(want) || len(decoded) != len(want) {
		t.Fatalf("of %d events, %d lines and %d values came back", len(want), len(lines), len(decoded))
	}
	// A run of invalid bytes may be replaced once or byte by byte.
	canonical := func(event record.Event) string {
		line, err := json.Marshal(event)
		must(t, err)
		return strings.NewReplacer(`\ufffd`, "", "\ufffd", "").Replace(string(line))
	}
	for i, line := range lines {
		var read record.Event
		must(t, json.Unmarshal([]byte(line), &read))
		want[i].Timestamp = decoded[i].Timestamp
		if reference := canonical(want[i]); canonical(read) != reference || canonical(decoded[i]) != reference {
			t.Fatalf("came back as\n%sand\n%s\nwant\n%s", line, canonical(decoded[i]), reference)
		}
	}
}

// readBack returns the line that a cursor gives for an event.
func readBack(payload *record.Payload, cursor Cursor) (line []byte) {
	var encoded encoder
	encoded.add(payload, nil)
	batch{first: 1, last: 1, body: encoded.seal()}.lines(cursor, &line, func([]byte) bool { return true })
	return line
}

func TestMalformedToolInputIsReported(t *testing.T) {
	t.Parallel()
	line := readBack(wrapped(agent.Event{Type: agent.ToolCall, Input: json.RawMessage("{")}), Cursor{})
	if !json.Valid(line) || !bytes.Contains(line, []byte("could not be encoded")) {
		t.Errorf("encoded as %s", line)
	}
}

func TestOmitText(t *testing.T) {
	t.Parallel()
	disguised := agent.Event{Type: agent.ToolCall, Input: json.RawMessage(`{"event":{"type":"text_delta","text":"\u0000"}}`)}
	for payload, kept := range map[*record.Payload]bool{
		text("x"): false, wrapped(text("x").Event): false, wrapped(agent.Event{Type: agent.ThinkingDelta, Text: "x", Truncated: true}): false,
		{Type: record.EventCheckOutput, Name: "make", Text: "x"}: false, {Event: disguised}: true, wrapped(disguised): true,
	} {
		if got := readBack(payload, Cursor{OmitText: true}); (len(got) > 0) != kept {
			t.Errorf("without text, %+v is %q", payload, got)
		}
	}
}

// threeBatches stores the events 1 to 9, three to a batch.
func threeBatches(t *testing.T, s *Store, id string) *Claim {
	state := newState(id)
	claim := create(t, s, state)
	for i := 1; i < 10; i += 3 {
		entries := []Entry{{Payload: *text(fmt.Sprint(i))}, {Payload: *text(fmt.Sprint(i + 1))}, {Payload: *text(fmt.Sprint(i + 2))}}
		must(t, claim.Commit(&Transition{State: state, Events: entries}))
	}
	return claim
}

func TestCursorInMidBatch(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner := openIn(t, dir)
	defer threeBatches(t, owner, "r1").Release()
	for _, s := range []*Store{owner, openIn(t, dir)} {
		for after := range 11 {
			var got strings.Builder
			for _, event := range events(t, s, Cursor{Run: "r1", After: int64(after)}) {
				got.WriteString(event.Event.Text)
			}
			if diff := cmp.Diff("123456789"[min(after, 9):], got.String()); diff != "" {
				t.Errorf("after %d:\n%s", after, diff)
			}
		}
	}
}

func TestDamagedBatchIsIsolated(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	for id, damage := range map[string]string{"cut": `UPDATE events SET body = substr(body, 1, 60)`, "lost": `DELETE FROM events`} {
		threeBatches(t, s, id).Release()
		s.mustExec(t, damage+` WHERE run_id = $1 AND last_seq = 6`, id)
		var read int
		var last error
		for lines, err := range s.Lines(t.Context(), Cursor{Run: id}) {
			read, last = read+bytes.Count(lines, []byte{'\n'}), err
		}
		wantCode(t, "reading a batch that is "+id, last, record.EventLogCorrupt)
		if later := events(t, s, Cursor{Run: id, After: 6}); read != 3 || len(later) != 3 {
			t.Errorf("%s: read %d events before the damage and %d after it, want 3 and 3", id, read, len(later))
		}
		_, err := s.Get(t.Context(), id)
		must(t, err)
	}
}

func TestFollowEndsWithTheOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner := openIn(t, dir)
	for id, reader := range map[string]*Store{"here": owner, "elsewhere": openIn(t, dir)} {
		const total = 5000
		state := newState(id)
		claim := create(t, owner, state)
		claim.Append(text("first"))
		var read int
		failure := make(chan error, 1)
		for lines, err := range reader.Lines(t.Context(), Cursor{Run: id, Follow: true}) {
			must(t, err)
			if read == 0 { // The first event came with no commit, so the timer stored it.
				go func() {
					defer claim.Release()
					for range total - 1 {
						claim.Append(text(strings.Repeat("x", 300)))
					}
					failure <- claim.Commit(&Transition{State: state})
				}()
			}
			read += bytes.Count(lines, []byte{'\n'})
		}
		must(t, <-failure)
		if read != total {
			t.Errorf("following from %s gave %d events, want %d", id, read, total)
		}
	}
}

func TestNoEventIsLostBetweenCommitsAndFlushes(t *testing.T) {
	t.Parallel()
	s, err := OpenMemory(t.Context(), t.TempDir())
	must(t, err)
	defer s.Close()
	state := newState("r")
	claim := create(t, s, state)
	defer claim.Release()

	const appended = 50_000
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range appended {
			claim.Append(text("x"))
			runtime.Gosched()
		}
	}()
	for round := 1; claim.Sequence() < appended; round++ {
		if must(t, claim.Commit(&Transition{State: state})); round%20 == 0 {
			s.flush(nil)
		}
	}
	<-done
	must(t, claim.Commit(&Transition{State: state}))
	if got := events(t, s, Cursor{Run: "r"}); int64(len(got)) != claim.Sequence() {
		t.Errorf("the log has %d of %d events", len(got), claim.Sequence())
	}
}
