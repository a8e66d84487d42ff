package record

import "github.com/millrun/millrun/agent"

// Codes for a delivery that did not happen.
const (
	// CheckoutInTheWay: a merge would touch uncommitted work, or a rebase or merge is under way.
	CheckoutInTheWay agent.Code = "CHECKOUT_IN_THE_WAY"
	// TargetMoved: the branch to be written holds something other than was expected.
	TargetMoved agent.Code = "TARGET_MOVED"
	// ForgeRefused: GitHub, or the remote, said no.
	ForgeRefused agent.Code = "FORGE_REFUSED"
	// ForgeUnavailable: it could not be reached, or failed.
	ForgeUnavailable agent.Code = "FORGE_UNAVAILABLE"
	// ForgeRateLimited: it takes no more requests until [agent.Error.ResetAt].
	ForgeRateLimited agent.Code = "FORGE_RATE_LIMITED"
)

// Publication asks for a run's commit to be pushed and proposed as a pull request.
type Publication struct {
	// Remote is origin by default, or else the only one.
	Remote string `json:"remote,omitempty"`
	// Into is the pull request's base; by default the branch that the run was based on.
	Into  string `json:"into,omitempty"`
	Draft bool   `json:"draft,omitempty"`
}

// PullRequest is a run's pull request in one repository, as last seen.
type PullRequest struct {
	// Repository is set for a run over several.
	Repository string `json:"repository,omitempty"`
	URL        string `json:"url"`
	Number     int    `json:"number"`
	// State is open, closed or merged.
	State string `json:"state"`
	// Branch, on Remote, was given Commit.
	Remote string `json:"remote"`
	Branch string `json:"branch"`
	Commit string `json:"commit"`
}

// Merge says that a local branch has received a run's commit.
type Merge struct {
	// Repository is set for a run over several.
	Repository string `json:"repository,omitempty"`
	Into       string `json:"into"`
	// Of is the run's commit. Commit is the same, or else the merge commit.
	Of     string `json:"of"`
	Commit string `json:"commit"`
	// Verified is what the receipt of Commit says.
	Verified bool `json:"verified"`
}
