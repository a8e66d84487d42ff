package record

import (
	"slices"

	"github.com/millrun/millrun/agent"
)

// OpenFindings returns the findings that nobody has accepted.
func (r *Run) OpenFindings() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Accepted })
}

// AwaitsFindings reports whether the run waits for a person to judge its findings.
func (r *Run) AwaitsFindings() bool {
	return r.Waiting != nil && r.Waiting.For == NeedOperator && r.Waiting.Step == "verify" && len(r.OpenFindings()) > 0
}

// DeliveryRefusal returns why the latest merge or pull request of a succeeded run
// did not happen, or nil.
func (r *Run) DeliveryRefusal() *agent.Error {
	if r.Status != Succeeded {
		return nil
	}
	var latest Attempt
	for _, step := range r.Steps {
		// A later archive has made another commit, of which the refusal says nothing.
		if n := len(step.Attempts); n > 0 && slices.Contains([]string{"archive", "land", "publish"}, step.ID) && step.Attempts[n-1].StartedAt.After(latest.StartedAt) {
			latest = step.Attempts[n-1]
		}
	}
	return latest.Error
}
