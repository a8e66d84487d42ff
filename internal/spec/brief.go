package spec

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/millrun/millrun/internal/text"
)

const (
	// maxBriefReads bounds the specs that a brief reads: each may cost a process.
	maxBriefReads = 24
	maxContext    = 50 << 10
)

// candidate is a capability that a brief may show.
type candidate struct {
	name, text   string
	requirements []string
	score        float64
}

// Brief tells an architect, in at most limit bytes, the project's context and
// rules, its capabilities, and the whole text of the specs that best match the
// ticket. It reads a bounded number of specs, chosen by name, and only names the
// rest. What cannot be read is left out.
func Brief(tree fs.FS, ticket string, limit int) string {
	names, _ := capabilities(tree)
	candidates := rank(tree, names, ticket)

	var brief strings.Builder
	add := func(s string) {
		if brief.Len()+len(s) <= limit {
			brief.WriteString(s)
		}
	}
	const leastUseful = 16
	if guidance := readGuidance(tree); guidance != "" && limit/3 >= leastUseful {
		add(text.Cut(guidance, limit/3) + "\n")
	}
	add(index(candidates, limit/3))
	for _, c := range candidates {
		if c.text != "" && (c.score > 0 || len(candidates) <= 3) {
			add(fmt.Sprintf("\n--- %s ---\n%s\n", specPath(c.name), trim(c.text)))
		}
	}
	return brief.String()
}

// index lists capabilities, with their requirements for as long as there is room.
func index(candidates []candidate, limit int) string {
	if len(candidates) == 0 {
		return "There are no specs yet.\n"
	}
	const heading = "Capabilities, each in " + specsDir + "/<capability>/spec.md (read one before you change it):\n"
	const more = "- and %d more\n"
	room := limit - len(heading) - len(more) - 8
	var lines []string
	for _, c := range candidates {
		if len(c.name)+3 > room {
			lines = append(lines, fmt.Sprintf(more, len(candidates)-len(lines)))
			return heading + strings.Join(lines, "")
		}
		lines, room = append(lines, "- "+c.name+"\n"), room-len(c.name)-3
	}
	for i, c := range candidates {
		if detail := ": " + strings.Join(c.requirements, "; "); len(c.requirements) > 0 && len(detail) <= room {
			lines[i], room = "- "+c.name+detail+"\n", room-len(detail)
		}
	}
	return heading + strings.Join(lines, "")
}

// rank puts first the specs that share the most, and the rarest, words with the ticket.
func rank(tree fs.FS, names []string, ticket string) []candidate {
	const nameWeight, headingWeight = 10, 3
	wanted := stems(ticket, nil)
	candidates := make([]candidate, len(names))
	for i, name := range names {
		candidates[i] = candidate{name: name, score: nameWeight * float64(len(stems(name, wanted)))}
	}
	byScore := func(a, b candidate) int { return cmp.Compare(b.score, a.score) }
	slices.SortStableFunc(candidates, byScore)

	read := candidates[:min(maxBriefReads, len(candidates))]
	shared, specsWith := make([]map[string]bool, len(read)), map[string]int{}
	for i := range read {
		content, _ := readFile(tree, specPath(read[i].name))
		lines := readLines("", content, new(problems))
		read[i].text, read[i].requirements = join(lines), parseSpec("", lines).names()
		shared[i] = stems(read[i].text, wanted)
		for stem := range shared[i] {
			specsWith[stem]++
		}
	}
	for i := range read {
		inHeadings := stems(strings.Join(read[i].requirements, " "), wanted)
		for stem := range shared[i] {
			// Whole numbers add up the same in any order.
			rarity := math.Round(math.Log2(float64(len(read)+1) / float64(specsWith[stem])))
			if inHeadings[stem] {
				rarity *= headingWeight
			}
			read[i].score += rarity
		}
	}
	slices.SortStableFunc(candidates, byScore)
	return candidates
}

// stems returns the beginnings of the words in s, so that "renewal" meets
// "renews". If among is not nil, it returns only those that are in it.
func stems(s string, among map[string]bool) map[string]bool {
	const shortest, longest = 2, 5
	found := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(s), isSeparator) {
		word = strings.TrimSuffix(word, "s")
		if stem := word[:min(longest, len(word))]; len(stem) >= shortest && (among == nil || among[stem]) {
			found[stem] = true
		}
	}
	return found
}

func configPath(tree fs.FS) string {
	for _, name := range []string{Dir + "/config.yaml", Dir + "/config.yml"} {
		if exists(tree, name) {
			return name
		}
	}
	return ""
}

// readGuidance returns the rules first, so that a long context cannot crowd them out.
func readGuidance(tree fs.FS) string {
	var config struct {
		Context string              `yaml:"context"`
		Rules   map[string][]string `yaml:"rules"`
	}
	content, _ := readFile(tree, configPath(tree))
	_ = yaml.Unmarshal(content, &config) // As in OpenSpec, a bad field is dropped and the rest is used.
	var guidance strings.Builder
	for _, artifact := range []string{"proposal", "specs", "design", "tasks"} {
		if rules := config.Rules[artifact]; len(rules) > 0 {
			fmt.Fprintf(&guidance, "The project's rules for the %s:\n- %s\n", artifact, strings.Join(rules, "\n- "))
		}
	}
	if context := trim(config.Context); context != "" && len(config.Context) <= maxContext {
		fmt.Fprintf(&guidance, "The project's context:\n%s\n", context)
	}
	return guidance.String()
}
