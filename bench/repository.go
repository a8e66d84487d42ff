//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func writeIn(repo, name, content string) {
	path := filepath.Join(repo, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
}

func snapshot(s *stage) {
	for _, tree := range []struct {
		name string
		fill func(repo string)
	}{
		{"50,000 files", func(repo string) {
			for i := range 50_000 {
				writeIn(repo, fmt.Sprintf("pkg%d/file%d.go", i/50, i), fmt.Sprint(i%50))
			}
		}},
		{"the Go distribution's sources", func(repo string) {
			check(os.CopyFS(filepath.Join(repo, "src"), os.DirFS(filepath.Join(goRoot(), "src"))))
		}},
	} {
		p := s.newPlace(tree.fill)
		p.run(nil, "host", "snapshots", "0")
		// Git reads every file that is as new as its index, until it has rewritten that.
		time.Sleep(1100 * time.Millisecond)
		p.run(nil, "host", "snapshots", "2")
		p.run(nil, "git", "status")
		writeIn(p.repo, "README", "Edited.")
		took := s.medians(p.timing("git", "status", "--porcelain"), p.timing("host", "snapshots", "0"), p.timing("host", "snapshots", "3"))
		within("Identify a candidate with one edit among "+tree.name, "workspace", each(3, took[1], took[2]), "`git status`", took[0].cpu, 1.5)

		whole := s.medians(p.timing("sh", "-c", `git worktree add -q --detach "../tree$$"`), p.timing("millrun", "implement", "--agent=roles", "Greet"))
		row{
			work: "A whole implementation in " + tree.name, through: "CLI", ours: whole[1].String(), theirs: "one `git worktree add`: " + whole[0].String(),
			ratio: fmt.Sprintf("%.1f× as much", ratio(whole[1].cpu, whole[0].cpu)),
		}.print()
		p.remove()
	}
}

func requirements(topic string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "### Requirement: %s rule %d\nThe system SHALL keep to this rule whenever it is asked to.\n\n", topic, i)
		for j := range 3 {
			fmt.Fprintf(&text, "#### Scenario: Case %d\n- **WHEN** a request of this kind arrives\n- **THEN** it is answered\n- **AND** it is logged\n\n", j)
		}
	}
	return text.String()
}

func specs(s *stage) {
	p := s.newPlace(func(repo string) {
		const reason = "People need this to behave the same way every time, and need to be told when it cannot."
		for i := range 36 {
			writeIn(repo, fmt.Sprintf("openspec/specs/area-%d/spec.md", i), "# Area\n\n## Purpose\n"+reason+"\n\n## Requirements\n\n"+requirements("Old", 8))
		}
		for i := range 22 {
			change := fmt.Sprintf("openspec/changes/change-%d/", i)
			writeIn(repo, change+"proposal.md", "## Why\n"+reason+"\n\n## What Changes\n- More rules.\n")
			writeIn(repo, change+"tasks.md", "## 1. Work\n- [ ] 1.1 Add the rules\n")
			writeIn(repo, change+fmt.Sprintf("specs/area-%d/spec.md", i), "## ADDED Requirements\n\n"+requirements("New", 4))
		}
	})
	defer p.remove()
	took := s.medians(p.timing(s.tool("openspec/node_modules/.bin/openspec"), "validate", "--all", "--strict"), p.timing("millrun", "spec", "validate", "--strict"))
	versus("Validate 36 specs and 22 changes", "CLI", took[1], "OpenSpec", took[0], target{cpu: 20})
}
