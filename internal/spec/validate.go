package spec

import (
	"io/fs"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Item is the validation of one change or main spec.
type Item struct {
	Name string `json:"name"`
	// Kind is "change" or "spec".
	Kind     string    `json:"kind"`
	Valid    bool      `json:"valid"`
	Problems []Problem `json:"problems"`
}

// Validate checks the change or spec with that name, or all of them if name is
// empty. An item with a problem at one of the failing levels is not valid.
func Validate(tree fs.FS, name string, failing ...Level) ([]Item, error) {
	changes, err := changeNames(tree)
	if err != nil {
		return nil, agent.AsError(err, record.IOFailed)
	}
	specs, err := capabilities(tree)
	if err != nil {
		return nil, agent.AsError(err, record.IOFailed)
	}
	items := []Item{}
	each := func(kind string, names []string, validate func(fs.FS, string, *problems)) {
		for _, candidate := range names {
			if name == "" || name == candidate {
				found := problems{}
				validate(tree, candidate, &found)
				fails := slices.ContainsFunc(found, func(p Problem) bool { return slices.Contains(failing, p.Level) })
				items = append(items, Item{candidate, kind, !fails, found})
			}
		}
	}
	each("change", changes, validateChange)
	each("spec", specs, validateSpec)
	if name != "" && len(items) == 0 {
		return nil, agent.Errorf(record.InvalidInput, "there is no change or spec %q", name).WithHint("known changes: %s; known specs: %s", listed(changes), listed(specs))
	}
	return items, nil
}

func validateChange(tree fs.FS, name string, found *problems) {
	c, err := readChange(tree, name)
	if err != nil {
		found.errorf(c.place(""), "%v", err)
		return
	}
	var conflicts problems
	p := c.parse(found)
	p.rehearse(tree, found, &conflicts)
	if len(p.deltas) == 0 && !p.skips {
		found.errorf(c.place(""), "the change has no delta; add specs/<capability>/spec.md, or set \"skip_specs: true\" in %s", metadataFile)
	}
	if len(found.only(Error)) == 0 {
		for _, conflict := range conflicts.only(Error) {
			found.addf(Info, place{conflict.Path, conflict.Line}, "archiving would be refused: %s", conflict.Message)
		}
	}
}

func validateSpec(tree fs.FS, capability string, found *problems) {
	s, err := readSpec(tree, capability)
	if err != nil {
		found.errorf(place{path: specPath(capability)}, "%v", err)
	} else if s != nil {
		*found = append(*found, s.faults...)
		s.check(found)
	}
}
