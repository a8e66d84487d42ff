// Package jsonline is the short way through the JSON of agents' streams and of
// the event log, which is nearly all strings in small objects.
//
// It reads and writes those itself, since the libraries go through text that has
// escapes or is not ASCII twice, a character at a time, and that was half of a
// stream's cost. Every other value, and any line that is irregular, is left to
// encoding/json/v2, against which this package is fuzzed.
package jsonline

import (
	"bytes"
	"encoding"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"
	"strings"
	"sync"
)

var lenient = sync.OnceValue(func() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
})

// Decode decodes a line into what v points to. Names match by case, unknown ones
// are passed over, and invalid UTF-8 is replaced.
func Decode[T any](line []byte, v *T) error {
	if fields := fieldsOf(reflect.TypeFor[T]()); fields != nil {
		d := decoders.Get().(*decoder)
		d.rest = line
		regular := d.take('{') && d.object(reflect.ValueOf(v).Elem(), fields) && len(bytes.TrimSuffix(d.rest, []byte{'\n'})) == 0
		if d.rest = nil; cap(d.scratch) <= largestScratch {
			decoders.Put(d)
		}
		if regular {
			return nil
		}
	}
	// What has been set so far is set again, to the same.
	return json.Unmarshal(line, v, lenient())
}

type decoder struct {
	rest, scratch []byte
	// recent holds short strings, since each line repeats the same few types.
	recent [64]string
}

func (d *decoder) string(text []byte) string {
	const longest = 40
	if len(text) == 0 || len(text) > longest {
		return string(text)
	}
	known := &d.recent[(len(text)+int(text[0]))%len(d.recent)]
	if *known != string(text) {
		*known = string(text)
	}
	return *known
}

const largestScratch = 1 << 20

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// field is a member of a struct, by its name in JSON.
type field struct {
	name  string
	index []int
	// kind is Invalid for a value that the library decodes.
	kind reflect.Kind
	// inner is set for a struct, or a pointer to one.
	inner func() []field
}

// known holds the fields of each type that has been decoded.
var known sync.Map

// fieldsOf returns nil for any type but a plain struct.
func fieldsOf(t reflect.Type) []field {
	fields, ok := known.Load(t)
	if !ok {
		fields, _ = known.LoadOrStore(t, describe(t))
	}
	return fields.([]field)
}

func describe(t reflect.Type) (fields []field) {
	if t.Kind() != reflect.Struct || decodesItself(t) {
		return nil
	}
	names := map[string]bool{}
	for _, member := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		switch {
		case member.Anonymous && name == "" && options == "" && member.Type.Kind() == reflect.Struct, !member.Anonymous && !member.IsExported():
			continue
		case member.Anonymous, name == "", name == "-", name[0] == '\'', names[name], options != "" && options != "omitzero" && options != "omitempty":
			return nil
		}
		names[name] = true
		f, of := field{name: name, index: member.Index}, member.Type
		if of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		if of.Kind() == reflect.Struct {
			f.inner = sync.OnceValue(func() []field { return fieldsOf(of) }) // A type may hold itself.
		} else if !decodesItself(member.Type) {
			f.kind = member.Type.Kind()
		}
		fields = append(fields, f)
	}
	return fields
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[json.UnmarshalerFrom]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// take passes over spaces, and then over one expected byte if that is next.
func (d *decoder) take(expected byte) bool {
	for len(d.rest) > 0 && d.rest[0] == ' ' {
		d.rest = d.rest[1:]
	}
	if len(d.rest) == 0 || d.rest[0] != expected {
		return false
	}
	d.rest = d.rest[1:]
	return true
}

// object reads the members of an object whose brace has been taken, and reports whether all was regular.
func (d *decoder) object(into reflect.Value, fields []field) bool {
	for more := true; more; more = d.take(',') {
		if !d.take('"') {
			return false
		}
		name, ok := d.text()
		if !ok || !d.take(':') {
			return false
		}
		at := 0
		for at < len(fields) && fields[at].name != string(name) {
			at++
		}
		if at == len(fields) && !d.skip() || at < len(fields) && !d.value(into.FieldByIndex(fields[at].index), &fields[at]) {
			return false
		}
	}
	return d.take('}')
}

func (d *decoder) value(into reflect.Value, f *field) bool {
	switch {
	case f.kind == reflect.String && d.take('"'):
		text, ok := d.text()
		if ok {
			into.SetString(d.string(text))
		}
		return ok
	case f.inner != nil && f.inner() != nil && d.take('{'):
		if into.Kind() == reflect.Pointer && into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		return d.object(reflect.Indirect(into), f.inner())
	}
	raw := d.raw()
	if n, ok := natural(raw); ok && (f.kind == reflect.Int || f.kind == reflect.Int64) && !into.OverflowInt(n) {
		into.SetInt(n)
		return true
	}
	return json.Unmarshal(raw, into.Addr().Interface(), lenient()) == nil
}

// natural reads a whole number that cannot overflow.
func natural(raw []byte) (n int64, ok bool) {
	const mostDigits = 18
	for _, digit := range raw {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = 10*n + int64(digit-'0')
	}
	return n, len(raw) == 1 || len(raw) > 1 && len(raw) <= mostDigits && raw[0] != '0'
}

func (d *decoder) skip() bool {
	if d.take('"') {
		_, ok := d.text()
		return ok
	}
	raw := d.raw()
	return string(raw) == "null" || jsontext.Value(raw).IsValid(lenient())
}

// raw takes all up to the comma or brace that ends a value, without judging it.
func (d *decoder) raw() []byte {
	rest, at := d.rest, 0
	for depth := 0; at < len(rest) && (depth > 0 || rest[at] != ',' && rest[at] != '}'); at++ {
		switch rest[at] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			for at += 1 + plainRun(rest[at+1:]); at+1 < len(rest) && rest[at] == '\\'; {
				at += 2 + plainRun(rest[at+2:])
			}
		}
	}
	at = min(at, len(rest))
	d.rest = rest[at:]
	return rest[:at]
}
