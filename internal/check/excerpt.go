package check

import (
	"slices"
	"strings"
)

const (
	maxExcerpt = 6000
	maxLine    = 500
	// minTail is kept for the end of the output, where the totals are.
	minTail     = 1200
	recentLines = 256
	// maxAlike is how often lines that differ only in their numbers are kept.
	maxAlike = 4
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
func (e *excerpt) text(headline string) string {
	var parts []string
	if headline != "" {
		parts = append(parts, clip(headline, maxLine))
	}
	room := maxExcerpt - len(strings.Join(parts, ""))
	used := map[int]bool{}
	var chosen []line
	take := func(l line, reserve int) bool {
		if used[l.number] {
			return true
		}
		cost := len(l.text) + 1
		if last := len(chosen) - 1; last < 0 || chosen[last].number != l.number-1 && chosen[last].number != l.number+1 {
			cost += len(gap) + 1
		}
		if cost > room-reserve {
			return false
		}
		room, used[l.number], chosen = room-cost, true, append(chosen, l)
		return true
	}
	for _, p := range e.picks {
		for _, l := range p.lines {
			if !take(l, minTail) {
				break
			}
		}
	}
	picked := len(chosen)
	if picked > 0 {
		room = min(room, minTail)
	}
	for number := e.count; number > max(0, e.count-recentLines) && take(line{number, e.recent[number%recentLines]}, len(gap)+1); {
		number--
	}
	slices.Reverse(chosen[picked:])

	for i, l := range chosen {
		if i > 0 && l.number != chosen[i-1].number+1 || i == 0 && picked == 0 && l.number > 1 {
			parts = append(parts, gap)
		}
		parts = append(parts, l.text)
	}
	return strings.Join(parts, "\n")
}
