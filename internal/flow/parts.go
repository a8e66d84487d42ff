package flow

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/record"
)

// A run over several repositories is one run to the flow, whose candidate has a
// tree for each. Its checks are labelled "ID: command", and its paths begin "ID/".

// Label returns a check as a run over several repositories lists it.
func Label(repository, command string) string { return repository + ": " + command }

// LabelChecks gives each repository the checks that are labelled for it, or for none.
func LabelChecks(checks []string, repositories []record.Repository) []string {
	labelled := []string{}
	for _, repository := range repositories {
		for _, check := range checks {
			id, command, _ := strings.Cut(check, ": ")
			if !slices.ContainsFunc(repositories, func(r record.Repository) bool { return r.ID == id }) {
				id, command = repository.ID, check
			}
			if id == repository.ID {
				labelled = append(labelled, Label(id, command))
			}
		}
	}
	return labelled
}

// Parts returns the run as each of its repositories sees it: a run over that one
// alone. A run that has only one is its own part.
func (s *State) Parts() []*State {
	if len(s.Settings.Repositories) == 0 {
		return []*State{s}
	}
	parts := make([]*State, len(s.Settings.Repositories))
	for i, repository := range s.Settings.Repositories {
		parts[i] = s.part(repository)
	}
	return parts
}

func (s *State) part(repository record.Repository) *State {
	id, part := repository.ID, s.View()
	own := func(candidate Candidate) Candidate {
		if candidate == nil {
			return nil
		}
		return Candidate{MainRepository: candidate[id]}
	}
	part.PartID, part.Dir, part.Base, part.Worktree = id, repository.Dir, repository.Base, filepath.Join(s.Worktree, id)
	p := &part.Progress
	p.Candidate, p.Checkpoint, p.Rollback = own(p.Candidate), own(p.Checkpoint), own(p.Rollback)
	part.Tree = p.Candidate.ID()
	if p.Delivery != nil {
		p.Delivery = &Delivery{Branch: p.Delivery.Branch, Commit: p.Delivery.Commits[id], Tree: p.Delivery.Trees[id]}
	}
	if s.Commit != "" {
		part.Commit = p.Delivery.Commit
	}

	settings := *s.Settings
	settings.Repositories, settings.Checks, settings.Copy = nil, within(settings.Checks, Label(id, "")), repository.Copy
	if settings.SetupFrom != record.Configured {
		settings.Setup, settings.SetupFrom = repository.Setup, repository.SetupFrom
	}
	part.Settings = &settings
	if s.Plan != nil {
		part.Plan = new(*s.Plan)
		part.Plan.TestChanges = nil
		for _, change := range s.Plan.TestChanges {
			if path, inside := strings.CutPrefix(change.Path, id+"/"); inside {
				change.Path = path
				part.Plan.TestChanges = append(part.Plan.TestChanges, change)
			}
		}
	}
	if s.Review != nil && s.Review.Tree == s.Tree {
		part.Review = new(*s.Review)
		part.Review.Tree = part.Tree
	}

	part.Receipt, part.Verified = nil, false
	part.Findings = slices.DeleteFunc(slices.Clone(s.Findings), func(f record.Finding) bool { return f.Repository != id })
	if s.Receipt != nil && s.Receipt.Tree == s.Tree && len(settings.Checks) > 0 {
		part.Receipt = &record.Receipt{Tree: part.Tree, IssuedAt: s.Receipt.IssuedAt}
		for _, check := range s.Receipt.Checks {
			if command, inside := strings.CutPrefix(check.Command, Label(id, "")); inside {
				check.Command = command
				part.Receipt.Checks = append(part.Receipt.Checks, check)
			}
		}
		part.Verified = verified(part)
	}
	return part
}

// within returns the items that have a prefix, without it.
func within(items []string, prefix string) (inside []string) {
	for _, item := range items {
		if rest, ok := strings.CutPrefix(item, prefix); ok {
			inside = append(inside, rest)
		}
	}
	return inside
}

// Absorb adds to o what a step found in one of several repositories.
func (o *Outcome) Absorb(id string, part *Outcome) {
	prefixed := func(prefix string, items []string) (all []string) {
		for _, item := range items {
			all = append(all, prefix+item)
		}
		return all
	}
	o.Notices = append(o.Notices, prefixed(Label(id, ""), part.Notices)...)
	o.Undeliverable = append(o.Undeliverable, prefixed(Label(id, ""), part.Undeliverable)...)
	o.Ignored, o.HeldBack = append(o.Ignored, prefixed(id+"/", part.Ignored)...), append(o.HeldBack, prefixed(id+"/", part.HeldBack)...)
	o.Toolchain, o.Rebuilt, o.NeedsSetup = o.Toolchain+part.Toolchain, o.Rebuilt || part.Rebuilt, o.NeedsSetup || part.NeedsSetup
	if part.Summary != "" {
		o.Summary = strings.TrimPrefix(o.Summary+"; "+Label(id, part.Summary), "; ")
	}
	if part.Candidate != nil {
		o.Candidate[id] = part.Candidate.ID()
	}
	for _, finding := range part.Findings {
		finding.ID, finding.Repository, finding.Message, finding.Paths = finding.ID+"-"+id, id, Label(id, finding.Message), prefixed(id+"/", finding.Paths)
		o.Findings = append(o.Findings, finding)
	}

	if part.Receipt == nil {
		return
	}
	if o.Receipt == nil {
		o.Receipt = &record.Receipt{}
	}
	whole, own := o.Receipt, part.Receipt
	whole.Tree, whole.Toolchain, whole.IssuedAt = o.Candidate.ID(), whole.Toolchain+own.Toolchain, own.IssuedAt
	for _, check := range own.Checks {
		check.Command = Label(id, check.Command)
		whole.Checks = append(whole.Checks, check)
	}
	if len(own.Checks) == 0 {
		whole.Unchecked = append(whole.Unchecked, id)
	}
	whole.Judges = append(whole.Judges, prefixed(id+"/", own.Judges)...)
	whole.NewTests.Count += own.NewTests.Count
	whole.NewTests.FailOnBase += own.NewTests.FailOnBase
	whole.NewTests.Names = append(whole.NewTests.Names, prefixed(Label(id, ""), own.NewTests.Names)...)
}
