package record

import "time"

// CheckStatus is how a check, or a set-up command, ended.
type CheckStatus string

// Only CheckPassed is green.
const (
	CheckPassed   CheckStatus = "passed"
	CheckFailed   CheckStatus = "failed"
	CheckTimedOut CheckStatus = "timed_out"
	// CheckUnavailable: the command, or a tool that it calls, is not installed.
	CheckUnavailable CheckStatus = "unavailable"
)

// CheckResult is one command that millrun ran itself.
type CheckResult struct {
	Command    string      `json:"command"`
	Status     CheckStatus `json:"status"`
	ExitCode   int         `json:"exitCode"`
	DurationMS int64       `json:"durationMs"`
	// Excerpt is the part of a failed command's output that explains it.
	Excerpt string `json:"excerpt,omitempty"`
}

// Receipt says what the checks did on one exact tree.
type Receipt struct {
	Tree string `json:"tree"`
	// Toolchain fingerprints the programs behind the checks.
	Toolchain string        `json:"toolchain"`
	Checks    []CheckResult `json:"checks"`
	IssuedAt  time.Time     `json:"issuedAt"`
}

// Green reports whether at least one check ran and all of them passed.
func (r *Receipt) Green() bool {
	for _, check := range r.Checks {
		if check.Status != CheckPassed {
			return false
		}
	}
	return len(r.Checks) > 0
}
