package shape

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
)

// Portable returns the schema as an agent's own validator takes it, whichever
// draft that knows: an object, with common keywords only. It returns nil for a
// schema that has no such form.
func (s *Schema) Portable() []byte {
	return s.rewriteRoot(dialect{keywords: []string{
		"anyOf", "oneOf", "allOf", "not", "default", "examples", "format", "pattern", "minLength", "maxLength", "uniqueItems",
	}})
}

// Strict returns the schema in OpenAI's strict form: every object closed, every
// property required, an optional one nullable. [Schema.Extract] drops those
// nulls again. It returns nil for a schema that has no such form.
func (s *Schema) Strict() []byte {
	return s.rewriteRoot(dialect{strict: true, dropped: []string{
		"default", "examples", "format", "pattern", "minLength", "maxLength", "uniqueItems",
	}})
}

// dialect is the part of JSON Schema that an agent accepts.
type dialect struct {
	// keywords are kept, besides those that every dialect has.
	keywords []string
	// dropped are left out, and so to our own validation.
	dropped []string
	strict  bool
}

func (s *Schema) rewriteRoot(d dialect) []byte {
	if s.root.Type != "object" {
		return nil
	}
	return d.rewrite(s.source)
}

// rewrite returns nil for a schema that the dialect cannot express.
func (d dialect) rewrite(schema jsontext.Value) jsontext.Value {
	if schema.Kind() != '{' {
		return nil
	}
	var node object
	for _, m := range parseObject(schema) {
		if m.name == "$schema" || m.name == "$comment" || slices.Contains(d.dropped, m.name) {
			continue
		}
		if m.value = d.rewriteKeyword(m); m.value == nil {
			return nil
		}
		node = append(node, m)
	}
	if d.strict {
		return node.strict()
	}
	return node.value()
}

func (d dialect) rewriteKeyword(m member) jsontext.Value {
	if !slices.Contains(d.keywords, m.name) && !slices.Contains([]string{
		"type", "title", "description", "enum", "const", "$ref", "$defs", "definitions", "properties", "required", "additionalProperties",
		"items", "minItems", "maxItems", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	}, m.name) {
		return nil
	}
	switch m.name {
	case "additionalProperties", "items", "not":
		if m.value.Kind() != 't' && m.value.Kind() != 'f' {
			return d.rewrite(m.value)
		}
	case "properties", "$defs", "definitions":
		named := parseObject(m.value)
		for i := range named {
			if named[i].value = d.rewrite(named[i].value); named[i].value == nil {
				return nil
			}
		}
		return named.value()
	case "anyOf", "oneOf", "allOf":
		var list []jsontext.Value
		_ = json.Unmarshal(m.value, &list) // Compile has checked its form.
		for i := range list {
			if list[i] = d.rewrite(list[i]); list[i] == nil {
				return nil
			}
		}
		return marshal(list)
	}
	return m.value
}

// strict closes an object's schema and requires all its properties.
func (o object) strict() jsontext.Value {
	kind := o.get("type")
	switch {
	case o.get("$ref") != nil && len(o) == 1:
		return o.value()
	case kind == nil || o.get("$ref") != nil || bytes.Contains(kind, []byte("array")) && o.get("items").Kind() != '{':
		return nil
	case !bytes.Contains(kind, []byte("object")):
		return o.value()
	}
	properties, extra := parseObject(o.get("properties")), o.get("additionalProperties")
	if len(properties) == 0 || extra != nil && extra.Kind() != 'f' {
		return nil // Closing it would forbid what the schema asks for.
	}
	var required, all []string
	_ = json.Unmarshal(o.get("required"), &required) // It may be absent.
	for i, property := range properties {
		all = append(all, property.name)
		if !slices.Contains(required, property.name) {
			properties[i].value = jsontext.Value(`{"anyOf":[` + string(property.value) + `,{"type":"null"}]}`)
		}
	}
	if slices.ContainsFunc(required, func(name string) bool { return !slices.Contains(all, name) }) {
		return nil
	}
	return o.with("properties", properties.value()).with("required", marshal(all)).with("additionalProperties", marshal(false)).value()
}

// object is a JSON object that keeps its order: a model writes properties in
// the order of its schema.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

// parseObject returns the members of a well-formed object, else none.
func parseObject(value jsontext.Value) (o object) {
	in := jsontext.NewDecoder(bytes.NewBuffer(value))
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	for in.PeekKind() == '"' {
		var m member
		if json.UnmarshalDecode(in, &m.name) != nil || json.UnmarshalDecode(in, &m.value) != nil {
			return nil
		}
		o = append(o, m)
	}
	return o
}

func (o object) get(name string) jsontext.Value {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o object) with(name string, value jsontext.Value) object {
	return append(slices.DeleteFunc(o, func(m member) bool { return m.name == name }), member{name, value})
}

func (o object) value() jsontext.Value {
	members := make([][]byte, len(o))
	for i, m := range o {
		members[i] = slices.Concat(marshal(m.name), []byte(":"), m.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

func marshal[T string | bool | []string | []jsontext.Value](v T) jsontext.Value {
	out, _ := json.Marshal(v) // Its text came from well-formed JSON.
	return out
}
