package shape

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
)

const (
	// rescans bounds how often broken JSON is read again from a later
	// bracket, which keeps the search linear.
	rescans = 32
	// maxProblem bounds a validation message, which may quote the whole value.
	maxProblem = 400
)

// Extract returns the one value in text that matches the schema, compact and
// without the nulls of optional properties. The value may stand alone, in a
// fence or in prose, and may be repeated. Two different values that both match
// are refused. The error is short, and written for the model to act on.
func (s *Schema) Extract(text string) (json.RawMessage, error) {
	search := search{schema: s, problem: errors.New("the answer holds no JSON value")}
	if whole := jsontext.Value(unfence(text)); whole.IsValid() {
		search.consider(whole)
	} else {
		search.scan([]byte(text))
	}
	if search.refusal != nil {
		return nil, search.refusal
	}
	if search.found == nil {
		return nil, search.problem
	}
	return search.found, nil
}

func unfence(text string) string {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "```") {
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.TrimSuffix(text, "```")
}

type search struct {
	schema           *Schema
	found, canonical jsontext.Value
	// refusal stands even if a value was found.
	refusal error
	// problem is that of the longest failed candidate: the likeliest answer.
	problem     error
	problemSize int
}

// scan considers each outermost object and array in text.
func (s *search) scan(text []byte) {
	var in jsontext.Decoder
	budget, broken := rescans*len(text), false
	for s.refusal == nil {
		start := bytes.IndexAny(text, "{[")
		if start < 0 {
			return
		}
		text = text[start:]
		in.Reset(bytes.NewBuffer(text))
		value, err := in.ReadValue()
		if err == nil {
			text = text[len(value):]
			if len(value) > len("{}") && (!broken || !continuesValue(text)) {
				s.consider(value)
			}
			continue
		}
		read := len(text)
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			read = int(syntax.ByteOffset)
		}
		// A quote tells broken JSON from a bracket in prose.
		if bytes.IndexByte(text[:read], '"') >= 0 {
			broken = true
			s.fail(read, "the answer is not well-formed JSON", err)
		}
		if budget -= read; budget < 0 {
			s.refusal = errors.New("the answer is not well-formed JSON: too many brackets are left open")
		}
		text = text[1:]
	}
}

// continuesValue reports whether rest reads as more of an enclosing value. What
// comes before it is then a part of a broken answer, not an answer.
func continuesValue(rest []byte) bool {
	rest = bytes.TrimLeft(rest, " \t\r\n")
	return len(rest) > 0 && strings.IndexByte(",}]", rest[0]) >= 0
}

func (s *search) consider(candidate []byte) {
	value, err := s.schema.accept(candidate)
	if err != nil {
		s.fail(len(candidate), "the answer does not match the schema", err)
		return
	}
	canonical := value.Clone()
	if err := canonical.Format(jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true)); err != nil {
		s.refusal = err
	} else if s.found == nil {
		s.found, s.canonical = value, canonical
	} else if !bytes.Equal(canonical, s.canonical) {
		s.refusal = errors.New("the answer holds two different JSON values that match the schema; give exactly one")
	}
}

func (s *search) fail(size int, what string, err error) {
	if size < s.problemSize {
		return
	}
	detail := strings.NewReplacer("validating root: ", "", "validating ", "at ", "jsontext: ", "").Replace(err.Error())
	if len(detail) > maxProblem {
		// The middle is where a long value is quoted. Whole words go, so that
		// no part of a secret is left for the masker to miss.
		head, tail := detail[:maxProblem/2], detail[len(detail)-maxProblem/2:]
		_, tail, _ = strings.Cut(tail, " ")
		detail = head[:strings.LastIndexByte(head, ' ')+1] + "… " + tail
	}
	s.problem, s.problemSize = fmt.Errorf("%s: %s", what, detail), size
}
