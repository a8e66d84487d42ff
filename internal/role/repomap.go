package role

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/millrun/millrun/internal/text"
)

// mapBytes bounds a repository map, whatever the repository's size.
const mapBytes = 6000

// RepositoryMap describes a tree's layout, given its paths in git's order. A
// small tree is listed whole. A large one is shown as the files whose names echo
// the ticket, and its folders to the depth that fits.
func RepositoryMap(paths []string, ticket string) string {
	if len(paths) == 0 {
		return "The repository is empty."
	}
	if len(paths) < mapBytes/4 {
		if whole := byFolder(paths); len(whole) <= mapBytes {
			return whole
		}
	}
	atRoot := slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return strings.Contains(p, "/") })
	summary := fmt.Sprintf("%d files.\n%s\n", len(paths), text.Cut(strings.TrimSpace(byFolder(atRoot)), mapBytes/6))
	if related := echoing(paths, ticket); len(related) > 0 {
		summary += "Paths that echo the ticket:\n" + text.Cut(strings.TrimSpace(byFolder(related)), mapBytes/3) + "\n"
	}
	summary += "Folders (files):\n"
	outline := folders(paths, 1)
	for depth := 2; depth <= 6; depth++ {
		deeper := folders(paths, depth)
		if len(summary)+len(deeper) > mapBytes {
			break
		}
		outline = deeper
	}
	return text.Cut(summary+outline, mapBytes)
}

// byFolder lists paths with each folder named once.
func byFolder(paths []string) string {
	names := map[string][]string{}
	for _, p := range paths {
		names[path.Dir(p)] = append(names[path.Dir(p)], path.Base(p))
	}
	var list strings.Builder
	for _, dir := range slices.Sorted(maps.Keys(names)) {
		fmt.Fprintf(&list, "%s/: %s\n", dir, strings.Join(names[dir], ", "))
	}
	return list.String()
}

func folders(paths []string, depth int) string {
	counts := map[string]int{}
	for _, p := range paths {
		end := 0
		for range depth {
			end += strings.IndexByte(p[end:], '/') + 1
		}
		if end > 0 {
			counts[p[:end]]++
		}
	}
	var list strings.Builder
	for _, dir := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&list, "%s (%d)\n", dir, counts[dir])
	}
	return list.String()
}

// echoing returns the paths that share the most, and the rarest, words with the ticket.
func echoing(paths []string, ticket string) []string {
	const most = 30
	words := func(s string) func(func(string) bool) {
		return strings.FieldsFuncSeq(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	holders := map[string][]int{}
	for word := range words(ticket) {
		if len(word) > 3 {
			holders[word] = nil
		}
	}
	for i, p := range paths {
		for word := range words(p) {
			if held, wanted := holders[word]; wanted && (len(held) == 0 || held[len(held)-1] != i) {
				holders[word] = append(held, i)
			}
		}
	}
	scores := map[int]int{}
	for _, held := range holders {
		for _, i := range held {
			scores[i] += len(paths) / len(held)
		}
	}
	best := slices.SortedFunc(maps.Keys(scores), func(a, b int) int { return cmp.Or(scores[b]-scores[a], a-b) })
	var related []string
	for _, i := range best[:min(len(best), most)] {
		related = append(related, paths[i])
	}
	return related
}
