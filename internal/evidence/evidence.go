// Package evidence puts a run's evidence into a commit message, and reads it
// back. The message travels with every clone, and is no part of the tree.
package evidence

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const trailerKey = "Millrun-Receipt: "

// Of gathers the evidence about a run's tree. It leaves out the output of
// commands, which is long and is nobody's business in a public history.
func Of(run *record.Run, setup []string) *record.Evidence {
	evidence := &record.Evidence{
		SchemaVersion: record.EvidenceSchema, Run: run.ID, Tree: run.Tree, Base: run.Base.Commit, Verified: run.Verified,
		ChecksFrom: run.Settings.ChecksFrom, Setup: append([]string{}, setup...), Copy: run.Settings.Copy,
		Checks: []record.CheckResult{}, Findings: []record.Finding{}, TestChanges: run.Plan.TestChanges,
		Approvals: run.Approvals, Agents: run.Contributors(), Usage: run.Usage,
	}
	if run.Receipt != nil {
		evidence.NewTests = run.Receipt.NewTests
		for _, check := range run.Receipt.Checks {
			check.Excerpt = ""
			evidence.Checks = append(evidence.Checks, check)
		}
	}
	for _, finding := range run.Findings {
		finding.Detail = ""
		evidence.Findings = append(evidence.Findings, finding)
	}
	if run.Review != nil {
		evidence.Review = new(*run.Review)
		evidence.Review.Criteria = slices.Clone(run.Review.Criteria)
		for i, criterion := range run.Review.Criteria {
			evidence.Review.Criteria[i].Evidence = text.Cut(strings.ReplaceAll(criterion.Evidence, run.Worktree+"/", ""), 200)
		}
	}
	return evidence
}

// Trailer returns the line that must end the commit's message.
func Trailer(evidence *record.Evidence, mask *redact.Masker) (string, error) {
	encoded, err := json.Marshal(evidence)
	return trailerKey + string(mask.JSON(encoded)), err
}

// Read returns the evidence in a commit's message. Only the last paragraph
// counts, since agents wrote some of the others; tools may add trailers to it.
func Read(message string) (*record.Evidence, error) {
	message = strings.TrimSpace(message)
	trailers := message[strings.LastIndex(message, "\n\n")+1:]
	at := strings.LastIndex(trailers, "\n"+trailerKey)
	if at < 0 {
		return nil, errors.New("it carries no receipt")
	}
	encoded, _, _ := strings.Cut(trailers[at+1+len(trailerKey):], "\n")
	evidence := &record.Evidence{}
	if err := json.Unmarshal([]byte(encoded), evidence); err != nil {
		return nil, fmt.Errorf("its receipt cannot be read: %w", err)
	}
	if evidence.SchemaVersion != record.EvidenceSchema {
		return nil, fmt.Errorf("its receipt is of the format %q, which this millrun does not know", evidence.SchemaVersion)
	}
	return evidence, nil
}
