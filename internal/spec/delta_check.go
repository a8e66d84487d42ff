package spec

import "slices"

// check reports entries that contradict each other.
func (d *delta) check(found *problems) {
	if len(d.added)+len(d.modified)+len(d.removed)+len(d.renamed) == 0 {
		found.errorf(place{path: d.path}, `the delta has no operation; put each "### Requirement: <name>" under "## ADDED Requirements", MODIFIED or REMOVED`)
	}
	under := map[string]operation{}
	claim := func(op operation, m mention) {
		if earlier := under[m.name]; earlier == op {
			found.errorf(m.place, "%q is under %s twice", m.name, op)
		} else if earlier != "" {
			found.errorf(m.place, "%q is under both %s and %s; keep one", m.name, earlier, op)
		}
		under[m.name] = op
	}
	for _, block := range d.added {
		claim(added, mention{block.name, block.head().place})
	}
	for _, block := range d.modified {
		claim(modified, mention{block.name, block.head().place})
	}
	gone := map[string]bool{}
	for _, m := range d.removed {
		claim(removed, m)
		gone[fold(m.name)] = true
	}
	from, to := map[string]bool{}, map[string]bool{}
	for _, r := range d.renamed {
		switch {
		case from[r.from.name]:
			found.errorf(r.from.place, "%q is renamed twice", r.from.name)
		case to[r.to.name]:
			found.errorf(r.to.place, "two requirements are renamed to %q", r.to.name)
		case under[r.from.name] == modified:
			found.errorf(r.from.place, "%q is renamed, so MODIFIED must use its new name, %q", r.from.name, r.to.name)
		case under[r.to.name] == added:
			found.errorf(r.to.place, "%q is both a new name and under ADDED; to change its text, use MODIFIED", r.to.name)
		case gone[fold(r.from.name)]:
			found.errorf(r.from.place, "%q is both renamed and removed; keep one", r.from.name)
		}
		from[r.from.name], to[r.to.name] = true, true
	}
	for _, dropped := range d.drops {
		if under[dropped.requirement] != modified {
			found.errorf(dropped.scenario.place, "to drop a scenario of %q, also give that requirement under MODIFIED, without it", dropped.requirement)
		}
	}
}

// checkAgainst reports what the delta would lose from, or fail to do to, a spec.
func (d *delta) checkAgainst(s *mainSpec, found *problems) {
	for _, note := range d.notes {
		name := note.name
		if s.index(name) < 0 {
			name = s.nearMiss(name, "")
		}
		if name != "" && !slices.ContainsFunc(d.removed, func(m mention) bool { return m.name == name }) {
			found.errorf(note.place, `this line would be skipped; to remove the requirement, write "### Requirement: %s"`, name)
		}
	}
	for _, block := range d.modified {
		name := block.name
		for _, r := range slices.Backward(d.renamed) {
			if r.to.name == name && (s.index(name) < 0 || s.index(r.from.name) >= 0) {
				name = r.from.name
			}
		}
		i := s.index(name)
		if i < 0 {
			i = s.index(block.name)
		}
		if i >= 0 {
			d.checkScenarios(s.blocks[i], block, found)
		}
	}
}

func (d *delta) checkScenarios(old, block requirement, found *problems) {
	kept := map[string]int{}
	for _, s := range block.scenarios() {
		kept[s.name]++
	}
	var missing []string
	for _, s := range old.scenarios() {
		if kept[s.name]--; kept[s.name] < 0 {
			missing = append(missing, s.name)
		}
	}
	for _, dropped := range d.drops {
		if dropped.requirement != block.name {
			continue
		}
		name := dropped.scenario.name
		if i := slices.Index(missing, name); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if slices.ContainsFunc(block.scenarios(), func(s scenario) bool { return s.name == name }) {
			found.errorf(dropped.scenario.place, "scenario %q is to be dropped, but MODIFIED %q still has it", name, block.name)
		}
	}
	for _, name := range missing {
		found.errorf(block.head().place, `MODIFIED %q leaves out scenario %q; repeat it, or drop it on purpose in a "## %s" section with the lines "- Requirement: %s" and "  - Scenario: %s"`,
			block.name, name, dropsTitle, block.name, name)
	}
}
