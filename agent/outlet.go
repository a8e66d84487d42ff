package agent

import (
	"encoding/json/jsontext"
	"strings"
	"unicode/utf8"

	"github.com/millrun/millrun/internal/jsonline"
	"github.com/millrun/millrun/internal/redact"
)

// Size limits, in bytes. Whatever is cut to one of them is marked as truncated.
const (
	// MaxContent limits an event's Text, Input and Output.
	MaxContent = 256 << 10
	// MaxAnswer limits [Result.Text].
	MaxAnswer = 16 << 20
	// MaxLine limits one line of an agent's stream.
	MaxLine = 128 << 20
	// MaxStream limits all the events of one invocation. The agent works on past it.
	MaxStream = 512 << 20

	maxMessage = 4 << 10
	// maskMargin is how far past a cut the masker looks, so that it knows a
	// secret which the cut would halve.
	maskMargin = 8 << 10
)

// outlet makes events fit to leave: masked, valid UTF-8 and bounded.
type outlet struct {
	mask *redact.Masker
	send func(Event)
	// deltas holds back what may be the start of a secret, in text of deltaType.
	deltas    *redact.Stream
	deltaType EventType
}

func newOutlet(env []string, emit func(Event)) *outlet {
	if emit == nil {
		emit = func(Event) {}
	}
	mask := redact.New(env)
	return &outlet{mask: mask, send: emit, deltas: mask.Stream()}
}

func (o *outlet) pass(event Event) {
	if event.Type == TextDelta || event.Type == ThinkingDelta {
		o.passDelta(event)
		return
	}
	// Notices can arrive in the middle of a word, so they release nothing.
	if event.Type != Status && event.Type != UsageEvent {
		o.flush()
	}
	for _, field := range []*string{&event.Message, &event.SessionID, &event.ID, &event.Name, &event.Path, &event.Change} {
		*field = o.clean(*field, maxMessage, &event.Truncated)
	}
	if event.Type == ToolCall {
		event.Message, _, _ = strings.Cut(strings.TrimSpace(event.Message), "\n")
	}
	event.Text = o.clean(event.Text, MaxContent, &event.Truncated)
	event.Output = o.clean(event.Output, MaxContent, &event.Truncated)
	if len(event.Input) > 0 {
		event.Input = o.cleanJSON(event.Input, &event.Truncated)
	}
	o.send(event)
}

func (o *outlet) passDelta(event Event) {
	if event.Type != o.deltaType || len(event.Text) > MaxContent {
		o.flush()
		o.deltaType = event.Type
	}
	delta := Event{Type: event.Type, Truncated: event.Truncated}
	if len(event.Text) > MaxContent {
		delta.Text = o.clean(event.Text, MaxContent, &delta.Truncated)
	} else {
		delta.Text = o.deltas.Write(jsonline.ValidText(event.Text))
	}
	if delta.Text != "" {
		o.send(delta)
	}
}

func (o *outlet) flush() {
	if text := o.deltas.Flush(); text != "" {
		o.send(Event{Type: o.deltaType, Text: text})
	}
}

// clean returns at most limit bytes of text, masked, and sets cut if it left
// any out.
func (o *outlet) clean(text string, limit int, cut *bool) string {
	if text == "" {
		return ""
	}
	head := prefix(text, limit+maskMargin)
	masked := o.mask.String(jsonline.ValidText(head))
	if len(head) < len(text) {
		limit = max(min(limit, len(masked)-maskMargin), 0)
	}
	if len(masked) <= limit {
		return masked
	}
	*cut = true
	return strings.Clone(prefix(masked, limit))
}

// cleanJSON masks a tool's input. One that is too long, or not JSON, becomes a
// JSON string.
func (o *outlet) cleanJSON(input []byte, cut *bool) []byte {
	if len(input) <= MaxContent {
		if value, err := jsontext.AppendFormat(nil, input, jsontext.AllowInvalidUTF8(true)); err == nil {
			return o.mask.JSON(value)
		}
	}
	quoted, _ := jsontext.AppendQuote(nil, o.clean(string(input), MaxContent, cut)) // Only invalid UTF-8 fails.
	return quoted
}

// prefix returns at most n bytes of text, without halving a character.
func prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for back := 1; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(text[n]); back++ {
		n--
	}
	return text[:n]
}
