package spec

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

const (
	metadataFile = ".openspec.yaml"
	proposalFile = "proposal.md"
	designFile   = "design.md"
	tasksFile    = "tasks.md"
)

// Change is the folder of one change.
type Change struct {
	Name string
	// Files are by slash path inside the folder.
	Files map[string][]byte
}

// Delta is the text of what a change does to one capability.
type Delta struct{ Capability, Text string }

// Draft is a change in the terms of a plan.
type Draft struct {
	Name, Proposal, Design string
	Tasks                  []string
	Deltas                 []Delta
}

// ReadChange reads openspec/changes/<name> without validating it. The error for
// an unknown name lists the known ones.
func ReadChange(tree fs.FS, name string) (*Change, error) {
	names, err := changeNames(tree)
	if err != nil {
		return nil, agent.AsError(err, record.IOFailed)
	}
	if !slices.Contains(names, name) {
		return nil, agent.Errorf(record.InvalidInput, "there is no change %q in %s", name, changesDir).WithHint("known changes: %s", listed(names))
	}
	c, err := readChange(tree, name)
	if err != nil {
		return nil, agent.Errorf(Refused, "%v", err)
	}
	return c, nil
}

func readChange(tree fs.FS, name string) (*Change, error) {
	c := &Change{Name: name, Files: map[string][]byte{}}
	total := 0
	return c, fs.WalkDir(tree, c.dir(), func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := readDocument(tree, file)
		c.Files[strings.TrimPrefix(file, c.dir()+"/")] = content
		if total += len(content); total > maxChangeBytes {
			return fmt.Errorf("%s is larger than %d MiB", c.dir(), maxChangeBytes>>20)
		}
		return err
	})
}

func (c *Change) dir() string { return changesDir + "/" + c.Name }

func (c *Change) place(file string) place { return place{path: path.Join(c.dir(), file)} }

// specFiles lists the files under specs/, but for those with dot-names.
func (c *Change) specFiles() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Files)), func(file string) bool {
		return !strings.HasPrefix(file, "specs/") || strings.Contains(file, "/.")
	})
}

// capabilityOf is empty unless the file is where a delta belongs.
func capabilityOf(specsFile string) string {
	if capability, ok := strings.CutSuffix(strings.TrimPrefix(specsFile, "specs/"), "/"+specFile); ok {
		return capability
	}
	return ""
}

// Draft returns the change's proposal, design, open tasks and deltas.
func (c *Change) Draft() Draft {
	text := func(file string) string { return join(readLines(file, c.Files[file], new(problems))) }
	d := Draft{Name: c.Name, Proposal: text(proposalFile), Design: text(designFile)}
	for _, t := range readTasks(c.Files[tasksFile]) {
		if !t.done {
			d.Tasks = append(d.Tasks, t.text)
		}
	}
	for _, file := range c.specFiles() {
		if capability := capabilityOf(file); capability != "" {
			d.Deltas = append(d.Deltas, Delta{capability, text(file)})
		}
	}
	return d
}

// Criteria returns one line for each added, modified or removed requirement,
// with its scenarios.
func (c *Change) Criteria() []string {
	var criteria []string
	for _, d := range c.parse(new(problems)).deltas {
		for _, block := range slices.Concat(d.added, d.modified) {
			parts := []string{fmt.Sprintf("%s, %q: %s", d.capability, block.name, block.statement())}
			for _, s := range block.scenarios() {
				parts = append(parts, fmt.Sprintf("Scenario %q:", s.name))
				for _, step := range s.body() {
					text, _ := cutBullet(step.text)
					parts = append(parts, text)
				}
			}
			for _, dropped := range d.drops {
				if dropped.requirement == block.name {
					parts = append(parts, fmt.Sprintf("(Scenario %q is dropped.)", dropped.scenario.name))
				}
			}
			criteria = append(criteria, oneLine(strings.Join(parts, " ")))
		}
		for _, r := range d.removed {
			criteria = append(criteria, fmt.Sprintf("%s, %q: the requirement is removed, and the system no longer behaves that way.", d.capability, r.name))
		}
	}
	return criteria
}

// parsedChange is a change's deltas and settings.
type parsedChange struct {
	name           string
	deltas         []*delta
	skips, retires bool
}

// parse reports everything that can be told without the main specs.
func (c *Change) parse(found *problems) *parsedChange {
	p := &parsedChange{name: c.Name}
	c.readMetadata(p, found)
	for _, file := range c.specFiles() {
		at, capability := c.place(file), capabilityOf(file)
		switch {
		case p.skips:
			found.errorf(at, "the change sets skip_specs, but has this file under specs/; remove one or the other")
		case capability != "":
			p.deltas = append(p.deltas, parseDelta(capability, at.path, c.Files[file], found))
		case file == "specs/"+specFile:
			found.errorf(at, "a delta belongs in a capability's folder: specs/<capability>/spec.md")
		default:
			_, parts := sections(readLines(at.path, c.Files[file], new(problems)))
			if i := slices.IndexFunc(parts, func(p part) bool { return operationOf(p.title()) != "" }); i >= 0 {
				found.errorf(parts[i].head().place, "this delta would never be read; it must be in specs/<capability>/spec.md")
			}
		}
	}
	c.checkTasks(found)
	return p
}

func (c *Change) readMetadata(p *parsedChange, found *problems) {
	var metadata struct {
		Schema string    `yaml:"schema"`
		Skip   yaml.Node `yaml:"skip_specs"`
		Retire yaml.Node `yaml:"retire_capabilities"`
	}
	at := c.place(metadataFile)
	if err := yaml.Unmarshal(c.Files[metadataFile], &metadata); err != nil {
		found.addf(Info, at, "this file is ignored: %s", oneLine(err.Error()))
		return
	}
	isSet := func(key string, value yaml.Node, unusable Level) bool {
		at.number = value.Line
		switch {
		case value.IsZero():
		case value.Tag != "!!bool":
			found.addf(unusable, at, "%s must be true or false", key)
		case !strings.EqualFold(value.Value, "true"):
		case metadata.Schema == "":
			found.addf(unusable, at, "%s needs the line \"schema: spec-driven\" in the same file", key)
		default:
			return true
		}
		return false
	}
	p.skips, p.retires = isSet("skip_specs", metadata.Skip, Error), isSet("retire_capabilities", metadata.Retire, Info)
}
