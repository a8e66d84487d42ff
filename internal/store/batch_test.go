package store

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func FuzzBatch(f *testing.F) {
	f.Add("é\"\\\n\u2028", "name", uint16(9))
	f.Add(textMark, markedText, uint16(0))
	f.Add("", textMark, uint16(300))
	f.Fuzz(func(t *testing.T, a, b string, damaged uint16) {
		a, b = strings.ToValidUTF8(a, "?"), strings.ToValidUTF8(b, "?")
		payloads := []*record.Payload{
			text(a), text(b), wrapped(agent.Event{Type: agent.ThinkingDelta, Text: a}), wrapped(agent.Event{Type: agent.TextDelta, Text: b, Name: a}),
			{Type: agent.Status, Message: a, Text: b}, text(a),
		}
		var e encoder
		for _, payload := range payloads {
			e.add(payload, nil)
		}
		whole := batch{first: 1, last: int64(len(payloads)), body: e.seal()}
		var decoded, printed []*record.Payload
		whole.events(Cursor{}, func(event record.Event, err error) bool {
			decoded = append(decoded, &event.Event)
			return err == nil
		})
		whole.lines(Cursor{}, new([]byte), func(block []byte) bool {
			for line := range bytes.Lines(block) {
				var event record.Event
				if err := json.Unmarshal(line, &event); err != nil {
					t.Fatalf("%s: %v", line, err)
				}
				printed = append(printed, &event.Event)
			}
			return true
		})
		if !whole.whole() || !reflect.DeepEqual(decoded, payloads) || !reflect.DeepEqual(printed, payloads) {
			t.Errorf("the events of %q and %q do not read back", a, b)
		}
		whole.body[int(damaged)%len(whole.body)] ^= 1
		if whole.whole() {
			t.Errorf("damage at %d goes unseen", damaged)
		}
	})
}
