package record

import (
	"slices"

	"github.com/millrun/millrun/agent"
)

// EvidenceSchema is the value of [Evidence.SchemaVersion].
const EvidenceSchema = "millrun.receipt.v1"

// Evidence is the receipt that a delivered commit carries in its message.
type Evidence struct {
	SchemaVersion string `json:"schemaVersion"`
	Run           string `json:"run"`
	// Tree is what was checked and reviewed, and Base the commit that it builds on.
	Tree     string `json:"tree"`
	Base     string `json:"base"`
	Verified bool   `json:"verified"`

	ChecksFrom Source        `json:"checksFrom"`
	Setup      []string      `json:"setup"`
	Copy       []string      `json:"copy,omitempty"`
	Checks     []CheckResult `json:"checks"`
	NewTests   NewTests      `json:"newTests,omitzero"`
	// Findings are all accepted: a run does not deliver past an open one.
	Findings    []Finding    `json:"findings"`
	TestChanges []TestChange `json:"testChanges,omitempty"`
	// Review is nil for a goal.
	Review    *Review       `json:"review"`
	Approvals []Approval    `json:"approvals,omitempty"`
	Agents    []Contributor `json:"agents"`
	Usage     agent.Usage   `json:"usage"`
}

// Contributor is an agent and a model that performed a step.
type Contributor struct {
	Step  string `json:"step"`
	Agent string `json:"agent"`
	Model string `json:"model,omitempty"`
}

// Contributors returns, once each, the agents that the run has called and then those
// that its chosen candidate called. A goal's tasks count as one step, "tasks".
func (r *Run) Contributors() []Contributor {
	var workers []Contributor
	add := func(worker Contributor) {
		if !slices.Contains(workers, worker) {
			workers = append(workers, worker)
		}
	}
	for _, step := range r.Steps {
		name := step.ID
		if _, isRole := r.Settings.Roles[name]; !isRole {
			name = "tasks"
		}
		for _, attempt := range step.Attempts {
			for _, call := range attempt.Invocations {
				add(Contributor{Step: name, Agent: call.Agent, Model: call.Model})
			}
		}
	}
	for _, rival := range r.Rivals {
		if rival.Chosen {
			for _, worker := range rival.Agents {
				add(worker)
			}
		}
	}
	return workers
}
