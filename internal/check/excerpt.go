package check

import (
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/text"
)

const (
	maxExcerpt = 6000
	maxLine    = 500
	// minTail is kept for the end of the output, where the totals are.
	minTail     = 1200
	recentLines = 256
	// maxAlike is how often lines that differ only in their numbers are kept.
	maxAlike = 4
	// maxExtra is how many weaker lines may follow a verdict.
	maxExtra = 20
	gap      = "[…]"
)

type line struct {
	number int
	text   string
}

// An excerpt picks, as lines go by, those that best explain a failure.
type excerpt struct {
	count  int
	recent [recentLines]string
	// Each strength of signal has its own room, so that no number of weak
	// signals can crowd out a strong one that comes later.
	picks [strengths]picks
}

// picks are the lines around the signals of one strength.
type picks struct {
	lines []line
	size  int
	// seen is the last line that was considered, and until the last one wanted.
	seen, until int
	alike       map[string]int
}

func (e *excerpt) add(text string) {
	if text == "" || isLibraryFrame(text) {
		return
	}
	e.count++
	e.recent[e.count%recentLines] = text
	s, found := classify(text)
	if found {
		p := &e.picks[s.strength]
		for number := max(p.seen+1, e.count-s.before); number < e.count; number++ {
			p.keep(line{number, e.recent[number%recentLines]})
		}
		p.until = max(p.until, e.count+s.after)
	}
	for i := range e.picks {
		if p := &e.picks[i]; e.count <= p.until {
			p.keep(line{e.count, text})
		}
	}
}

func (p *picks) keep(l line) {
	p.seen = l.number
	if p.size >= maxExcerpt || isProgress(l.text) {
		return
	}
	// Short lines are the rows of a diff, where the numbers are the point.
	if len(strings.TrimSpace(l.text)) > 12 {
		shape := strings.Map(func(r rune) rune {
			if '0' <= r && r <= '9' {
				return -1
			}
			return r
		}, l.text)
		if p.alike[shape] == maxAlike {
			return
		}
		if p.alike == nil {
			p.alike = map[string]int{}
		}
		p.alike[shape]++
	}
	p.lines = append(p.lines, line{l.number, strings.Clone(l.text)})
	p.size += len(l.text) + 1
}

func (e *excerpt) lastLines(n int) []string {
	var lines []string
	for number := max(1, e.count-n+1); number <= e.count; number++ {
		lines = append(lines, e.recent[number%recentLines])
	}
	return lines
}

// text returns the headline, the picks from the strongest down, then the tail.
// Short output stays in its own order.
func (e *excerpt) text(headline string) string {
	var parts []string
	if headline != "" {
		parts = append(parts, text.Cut(headline, maxLine))
	}
	room := maxExcerpt - len(strings.Join(parts, ""))
	tail := e.tail(minTail)
	var picked []line
	if len(tail) < e.count {
		picked = e.best(room-minTail, e.count-len(tail))
	}
	if len(picked) == 0 {
		tail = e.tail(room)
	}
	used := map[int]bool{}
	previous := 0
	for _, l := range slices.Concat(picked, tail) {
		if used[l.number] {
			continue
		}
		if l.number != previous+1 && (previous > 0 || len(picked) == 0) {
			parts = append(parts, gap)
		}
		parts, used[l.number], previous = append(parts, l.text), true, l.number
	}
	return strings.Join(parts, "\n")
}

// cost is the most room that a line can take.
func cost(text string) int { return len(text) + len(gap) + 2 }

// tail returns the last lines that fit in room.
func (e *excerpt) tail(room int) []line {
	var lines []line
	for number := e.count; number > max(0, e.count-recentLines); number-- {
		text := e.recent[number%recentLines]
		if room -= cost(text); room < 0 {
			break
		}
		lines = append(lines, line{number, text})
	}
	slices.Reverse(lines)
	return lines
}

// best returns the picks that fit in room. After a verdict, the lines with a
// location only add what the tail, which follows line beforeTail, does not show.
func (e *excerpt) best(room, beforeTail int) []line {
	candidates := slices.Concat(e.picks[location].lines, e.picks[suspicion].lines)
	if verdicts := e.picks[verdict].lines; len(verdicts) > 0 {
		extra := slices.DeleteFunc(slices.Clone(e.picks[location].lines), func(l line) bool { return l.number > beforeTail })
		candidates = slices.Concat(verdicts, extra[:min(len(extra), maxExtra)])
	}
	for i, l := range candidates {
		if room -= cost(l.text); room < 0 {
			return candidates[:i]
		}
	}
	return candidates
}
