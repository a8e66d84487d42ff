package spec

import (
	"fmt"
	"slices"
	"strings"
)

// merge applies a delta to a spec, which is nil for a new capability and is used
// up. It returns no write if everything was done already.
func (p *parsedChange) merge(d *delta, s *mainSpec, found *problems) []Write {
	isNew := s == nil
	if isNew {
		s = newSpec(d, p.name)
	} else if len(s.faults) > 0 {
		*found = append(*found, s.faults...)
		return nil
	} else if own := purpose(s.before); d.purpose != nil && (own == nil || trim(join(own.body())) != trim(join(d.purpose.body()))) {
		found.warnf(d.purpose.head().place, "this Purpose is ignored, because %s exists; edit that file to change it", s.path)
	}
	original := *s
	s.blocks = slices.Clone(s.blocks)
	m := merger{spec: s}
	for _, r := range d.renamed {
		m.rename(r)
	}
	for _, r := range d.removed {
		m.remove(r)
	}
	for _, block := range d.modified {
		m.modify(block)
	}
	for _, block := range d.added {
		m.add(block)
	}
	*found = append(*found, m.found...)
	if len(m.found.only(Error)) > 0 {
		return nil
	}

	switch whole := (place{path: d.path}); {
	case len(s.blocks) > 0:
	case isNew && p.retires:
		return nil
	case isNew:
		found.errorf(whole, "there is no capability %s to remove requirements from", d.capability)
		return nil
	case !m.changed:
	case !p.retires:
		found.errorf(whole, "this removes the last requirement of %s; to delete its spec, set \"schema: spec-driven\" and \"retire_capabilities: true\" in the change's %s", d.capability, metadataFile)
		return nil
	default:
		if l, ok := original.unaccounted(); ok {
			found.errorf(l.place, "retiring %s would delete this line, which is no part of its Purpose or of a plain requirement; move or delete it first", d.capability)
		}
		return []Write{{Path: s.path}}
	}
	var merged problems
	s.check(&merged)
	*found = append(*found, merged.only(Error)...)
	if !m.changed {
		return nil
	}
	if isNew {
		s.checkPurpose(found)
	}
	return []Write{{s.path, s.render()}}
}

func newSpec(d *delta, change string) *mainSpec {
	isProse := func(l line) bool { return !l.fenced && !l.blank() }
	isUnfit := func(l line) bool { return l.level() == 1 || isRequirement(l) || strings.Contains(l.text, "<!--") }
	at := place{path: d.path}
	text := []line{{place: at, text: placeholderPrefix + change + placeholderSuffix}}
	if d.purpose != nil && slices.ContainsFunc(d.purpose.body(), isProse) && !slices.ContainsFunc(d.purpose.body(), isUnfit) {
		at, text = d.purpose.head().place, trimLines(d.purpose.body())
	}
	opening := []line{{text: "# " + d.capability + " Specification"}, {}, {place: at, text: "## Purpose"}}
	return parseSpec(specPath(d.capability), append(opening, text...))
}

// merger carries out operations, each on the result of the one before.
type merger struct {
	spec    *mainSpec
	changed bool
	found   problems
}

// instead says what the spec has, for a name that it lacks.
func (m *merger) instead(name string) string {
	const most = 30
	names := m.spec.names()
	if near := m.spec.nearMiss(name, ""); near != "" {
		return fmt.Sprintf("it has %q, and names must match exactly", near)
	} else if len(names) == 0 {
		return "a new capability takes only ADDED requirements"
	}
	return fmt.Sprintf("its requirements include %q", names[:min(most, len(names))])
}

func (m *merger) rename(r rename) {
	from, to := m.spec.index(r.from.name), m.spec.index(r.to.name)
	near := m.spec.nearMiss(r.to.name, r.from.name)
	switch {
	case from < 0 && to >= 0 && m.spec.nearMiss(r.from.name, r.to.name) == "":
	case from < 0:
		m.found.errorf(r.from.place, "RENAMED %q is not in %s; %s", r.from.name, m.spec.path, m.instead(r.from.name))
	case to >= 0:
		m.found.errorf(r.to.place, "the new name %q is taken in %s", r.to.name, m.spec.path)
	case near != "":
		m.found.errorf(r.to.place, "the new name %q differs from %q only in case, spacing or the encoding of an accent", r.to.name, near)
	default:
		heading := line{place: r.to.place, text: "### Requirement: " + r.to.name}
		m.spec.blocks[from], m.changed = newRequirement(append(part{heading}, m.spec.blocks[from].body()...)), true
	}
}

func (m *merger) remove(r mention) {
	switch i := m.spec.index(r.name); {
	case i >= 0:
		m.spec.blocks, m.changed = slices.Delete(m.spec.blocks, i, i+1), true
	case m.spec.nearMiss(r.name, "") != "":
		m.found.errorf(r.place, "REMOVED %q is not in %s; %s", r.name, m.spec.path, m.instead(r.name))
	default:
		m.found.warnf(r.place, "REMOVED %q is not in %s, so there is nothing to remove", r.name, m.spec.path)
	}
}

func (m *merger) modify(block requirement) {
	if i := m.spec.index(block.name); i < 0 {
		m.found.errorf(block.head().place, "MODIFIED %q is not in %s; %s", block.name, m.spec.path, m.instead(block.name))
	} else if join(m.spec.blocks[i].part) != join(block.part) {
		m.spec.blocks[i], m.changed = block, true
	}
}

func (m *merger) add(block requirement) {
	i, near := m.spec.index(block.name), m.spec.nearMiss(block.name, "")
	switch at := block.head().place; {
	case i >= 0 && join(m.spec.blocks[i].part) == join(block.part):
	case i >= 0:
		m.found.errorf(at, "ADDED %q is already in %s with other text; use MODIFIED to change it", block.name, m.spec.path)
	case near != "":
		m.found.errorf(at, "ADDED %q differs from the existing %q only in case, spacing or the encoding of an accent; modify that, or choose another name", block.name, near)
	default:
		m.spec.blocks, m.changed = append(m.spec.blocks, block), true
	}
}
