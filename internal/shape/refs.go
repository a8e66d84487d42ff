package shape

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// links says where each reference may lead. The validator keeps that to itself,
// and overflows the stack on a reference that leads back to where it stands.
type links struct {
	nodes []*jsonschema.Schema
	// resources has the $id that is in force at each node.
	resources map[*jsonschema.Schema]string
	named     map[address][]*jsonschema.Schema
	dynamic   map[string][]*jsonschema.Schema
}

// address is the last part of an $id, and a JSON pointer or an anchor within it.
type address struct{ resource, fragment string }

func newLinks(root *jsonschema.Schema) *links {
	l := &links{resources: map[*jsonschema.Schema]string{}, named: map[address][]*jsonschema.Schema{}, dynamic: map[string][]*jsonschema.Schema{}}
	l.add(root, []address{{}})
	return l
}

func parseAddress(uri, within string) address {
	parsed, err := url.Parse(uri)
	if err != nil {
		return address{} // The validator has refused it, or does not read it.
	}
	if resource := parsed.Opaque + parsed.Host + parsed.Path; resource != "" {
		within = path.Base(resource)
	}
	return address{within, parsed.Fragment}
}

// add takes a node with its address from each resource around it, the nearest last.
func (l *links) add(node *jsonschema.Schema, addresses []address) {
	id := parseAddress(node.ID, addresses[len(addresses)-1].resource)
	if node.ID != "" && id.fragment == "" {
		addresses = append(addresses, id)
	}
	l.nodes, l.resources[node] = append(l.nodes, node), id.resource
	for _, at := range addresses {
		l.named[at] = append(l.named[at], node)
	}
	for _, anchor := range []string{id.fragment, node.Anchor, node.DynamicAnchor} {
		if at := (address{id.resource, anchor}); anchor != "" {
			l.named[at] = append(l.named[at], node)
		}
	}
	if node.DynamicAnchor != "" {
		l.dynamic[node.DynamicAnchor] = append(l.dynamic[node.DynamicAnchor], node)
	}
	for _, child := range children(node) {
		inner := slices.Clone(addresses)
		for i := range inner {
			inner[i].fragment += child.pointer
		}
		l.add(child.node, inner)
	}
}

type child struct {
	pointer string
	node    *jsonschema.Schema
}

func children(node *jsonschema.Schema) (all []child) {
	for keyword, one := range map[string]*jsonschema.Schema{
		"items": node.Items, "additionalItems": node.AdditionalItems, "contains": node.Contains, "unevaluatedItems": node.UnevaluatedItems,
		"additionalProperties": node.AdditionalProperties, "propertyNames": node.PropertyNames, "unevaluatedProperties": node.UnevaluatedProperties,
		"not": node.Not, "if": node.If, "then": node.Then, "else": node.Else, "contentSchema": node.ContentSchema,
	} {
		all = append(all, child{"/" + keyword, one})
	}
	for keyword, list := range map[string][]*jsonschema.Schema{
		"allOf": node.AllOf, "anyOf": node.AnyOf, "oneOf": node.OneOf, "prefixItems": node.PrefixItems, "items": node.ItemsArray,
	} {
		for i, one := range list {
			all = append(all, child{"/" + keyword + "/" + strconv.Itoa(i), one})
		}
	}
	for keyword, named := range map[string]map[string]*jsonschema.Schema{
		"$defs": node.Defs, "definitions": node.Definitions, "properties": node.Properties, "patternProperties": node.PatternProperties,
		"dependentSchemas": node.DependentSchemas, "dependencies": node.DependencySchemas,
	} {
		for name, one := range named {
			all = append(all, child{"/" + keyword + "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1"), one})
		}
	}
	return slices.DeleteFunc(all, func(c child) bool { return c.node == nil })
}

// targets returns what a reference in node may stand for.
func (l *links) targets(node *jsonschema.Schema, ref string) []*jsonschema.Schema {
	if ref == "" {
		return nil
	}
	return l.named[parseAddress(ref, l.resources[node])]
}

// inPlace returns the schemas that node applies to the same value.
func (l *links) inPlace(node *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(node.AllOf, node.AnyOf, node.OneOf, l.targets(node, node.Ref), l.targets(node, node.DynamicRef),
		[]*jsonschema.Schema{node.If, node.Then, node.Else, node.Not})
	if _, anchor, found := strings.Cut(node.DynamicRef, "#"); found {
		all = append(all, l.dynamic[anchor]...)
	}
	all = slices.AppendSeq(slices.AppendSeq(all, maps.Values(node.DependentSchemas)), maps.Values(node.DependencySchemas))
	return slices.DeleteFunc(all, func(one *jsonschema.Schema) bool { return one == nil })
}

// maxApplied bounds the schemas that one value is held to. References that each
// name the next twice make that exponential in the size of the schema.
const maxApplied = 100_000

// applied counts the schemas that node applies in place, itself included. In
// counts, 0 marks a node that is being counted.
func (l *links) applied(node *jsonschema.Schema, counts map[*jsonschema.Schema]int) (int, error) {
	if count, seen := counts[node]; count > 0 {
		return count, nil
	} else if seen {
		return 0, errors.New("a $ref refers to itself")
	}
	counts[node] = 0
	total := 1
	for _, inner := range l.inPlace(node) {
		count, err := l.applied(inner, counts)
		if err != nil {
			return 0, err
		}
		if total += count; total > maxApplied {
			return 0, fmt.Errorf("its references hold one value to more than the limit of %d schemas", maxApplied)
		}
	}
	counts[node] = total
	return total, nil
}

// check refuses what the validator accepts but no answer could survive: a
// misspelt type, or references that never end.
func (l *links) check() error {
	counts := map[*jsonschema.Schema]int{}
	for _, node := range l.nodes {
		for _, name := range append([]string{node.Type}, node.Types...) {
			if !slices.Contains([]string{"", "object", "array", "string", "number", "integer", "boolean", "null"}, name) {
				return fmt.Errorf("unknown type %q", name)
			}
		}
		for _, ref := range []string{node.Ref, node.DynamicRef} {
			if ref != "" && len(l.targets(node, ref)) == 0 {
				return fmt.Errorf("the $ref %.80q leads to no schema", ref)
			}
		}
		if _, err := l.applied(node, counts); err != nil {
			return err
		}
	}
	return nil
}
