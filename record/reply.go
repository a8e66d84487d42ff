package record

import "fmt"

// Plan is the architect's reply.
type Plan struct {
	// Confidence is high, medium or low.
	Confidence  string   `json:"confidence"`
	Question    string   `json:"question,omitempty"`
	Assumptions []string `json:"assumptions,omitempty"`
	// Name becomes the branch millrun/<name>.
	Name     string   `json:"name"`
	Proposal string   `json:"proposal"`
	Design   string   `json:"design"`
	Tasks    []string `json:"tasks"`
	Criteria []string `json:"criteria"`
	// Specs count only in a repository that has an openspec folder.
	Specs []SpecDelta `json:"specs,omitempty"`
	// Checks count only when none is configured or detected.
	Checks      []string     `json:"checks,omitempty"`
	TestChanges []TestChange `json:"testChanges,omitempty"`
	// MustPass names tests that fail on the base and that the change must mend.
	MustPass []string `json:"mustPass,omitempty"`
}

// SpecDelta is what a plan does to one capability's spec, in OpenSpec's format.
type SpecDelta struct {
	Capability string `json:"capability"`
	Delta      string `json:"delta"`
}

// TestChange declares that an existing test is meant to change.
type TestChange struct {
	Path string `json:"path"`
	Why  string `json:"why"`
	// Amended says that the architect added it after a finding.
	Amended bool `json:"amended,omitempty"`
}

// Report is the developer's reply. It is a claim, never evidence.
type Report struct {
	// Status is done or blocked.
	Status   string `json:"status"`
	Summary  string `json:"summary,omitempty"`
	Question string `json:"question,omitempty"`
	// Done numbers the plan's finished tasks, from 1.
	Done []int `json:"done,omitempty"`
}

// Review is the reviewer's reply about one exact tree.
type Review struct {
	// Tree is set by millrun, not by the reviewer.
	Tree string `json:"tree"`
	// Verdict is approve or revise.
	Verdict  string      `json:"verdict"`
	Score    float64     `json:"score"`
	Aspects  Aspects     `json:"aspects"`
	Criteria []Criterion `json:"criteria"`
	Issues   []Issue     `json:"issues,omitempty"`
}

// Aspects are scores from 0 to 100.
type Aspects struct {
	Types        float64 `json:"types"`
	Patterns     float64 `json:"patterns"`
	Tests        float64 `json:"tests"`
	Security     float64 `json:"security"`
	Architecture float64 `json:"architecture"`
}

// Criterion is the reviewer's judgement of one of the plan's criteria.
type Criterion struct {
	// ID counts from 1.
	ID       int    `json:"id"`
	Met      bool   `json:"met"`
	Evidence string `json:"evidence,omitempty"`
}

// Issue is something that the reviewer wants changed.
type Issue struct {
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// String puts the issue's place, if it has one, before its message.
func (i Issue) String() string {
	switch {
	case i.Path != "" && i.Line > 0:
		return fmt.Sprintf("%s:%d: %s", i.Path, i.Line, i.Message)
	case i.Path != "":
		return i.Path + ": " + i.Message
	}
	return i.Message
}
