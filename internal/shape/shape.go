// Package shape finds the JSON value in a model's answer and holds it to a
// JSON Schema.
package shape

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	source   jsontext.Value
	root     *jsonschema.Schema
	resolved *jsonschema.Resolved
	links    *links
}

// MaxSchema is the most bytes in a schema.
const MaxSchema = 1 << 20

// maxDepth bounds the time to compile, which grows with the square of the depth.
const maxDepth = 200

// Compile reads a self-contained schema of draft 2020-12 or draft-07.
func Compile(schema []byte) (*Schema, error) {
	if len(schema) > MaxSchema {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxSchema>>20)
	}
	source, err := jsontext.AppendFormat(nil, schema)
	if err != nil {
		return nil, CheckSyntax(string(schema))
	}
	s := &Schema{source: source, root: new(jsonschema.Schema)}
	if s.source.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	if depth(source) > maxDepth {
		return nil, fmt.Errorf("it is nested past the limit of %d levels", maxDepth)
	}
	if err := s.root.UnmarshalJSON(source); err != nil {
		return nil, err
	}
	if s.resolved, err = s.root.Resolve(nil); err != nil {
		return nil, err
	}
	if draft := s.root.Schema; draft != "" && !slices.Contains([]string{
		"https://json-schema.org/draft/2020-12/schema",
		"http://json-schema.org/draft-07/schema#",
		"https://json-schema.org/draft-07/schema#",
	}, draft) {
		return nil, fmt.Errorf("unknown $schema %q", draft)
	}
	s.links = newLinks(s.root)
	return s, s.links.check()
}

func depth(value []byte) (deepest int) {
	in := jsontext.NewDecoder(bytes.NewBuffer(value))
	for _, err := in.ReadToken(); err == nil; _, err = in.ReadToken() {
		deepest = max(deepest, in.StackDepth())
	}
	return deepest
}

// applicable returns nodes and all that they apply in place, without nils.
func (s *Schema) applicable(nodes []*jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	for i := 0; i < len(nodes); i++ {
		if node := nodes[i]; node != nil && !slices.Contains(all, node) {
			all = append(all, node)
			nodes = append(nodes, s.links.inPlace(node)...)
		}
	}
	return all
}

// accept returns a well-formed value without its optional nulls, if it is valid.
func (s *Schema) accept(value []byte) (jsontext.Value, error) {
	var out bytes.Buffer
	if err := s.dropNulls(jsontext.NewEncoder(&out), jsontext.NewDecoder(bytes.NewBuffer(value)), []*jsonschema.Schema{s.root}); err != nil {
		return nil, err
	}
	var instance any
	if err := json.Unmarshal(out.Bytes(), &instance); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(out.Bytes()), s.resolved.Validate(instance)
}

// dropNulls copies one value token by token, which keeps the order of
// properties and the digits of numbers.
func (s *Schema) dropNulls(out *jsontext.Encoder, in *jsontext.Decoder, nodes []*jsonschema.Schema) error {
	kind := in.PeekKind()
	if err := copyToken(out, in); err != nil || kind != '{' && kind != '[' {
		return err
	}
	nodes = s.applicable(nodes)
	for in.PeekKind() != '}' && in.PeekKind() != ']' {
		var err error
		if kind == '{' {
			err = s.copyProperty(out, in, nodes)
		} else {
			var items []*jsonschema.Schema
			for _, node := range nodes {
				items = append(items, node.Items)
			}
			err = s.dropNulls(out, in, items)
		}
		if err != nil {
			return err
		}
	}
	return copyToken(out, in)
}

func (s *Schema) copyProperty(out *jsontext.Encoder, in *jsontext.Decoder, parents []*jsonschema.Schema) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	var nodes []*jsonschema.Schema
	var declared, required bool
	for _, parent := range parents {
		node, ok := parent.Properties[name]
		if !ok {
			node = parent.AdditionalProperties
		}
		nodes = append(nodes, node)
		declared = declared || ok
		required = required || slices.Contains(parent.Required, name)
	}
	if declared && !required && in.PeekKind() == 'n' {
		return in.SkipValue()
	}
	if err := out.WriteToken(jsontext.String(name)); err != nil {
		return err
	}
	return s.dropNulls(out, in, nodes)
}

func copyToken(out *jsontext.Encoder, in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	return out.WriteToken(token)
}
