package openai

import "strings"

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
	blanks     = " \t\r\n"
)

// thinkSplitter separates a <think> block at the start of a message from the
// answer, however the tags are divided between chunks.
type thinkSplitter struct {
	state thinkState
	held  string
}

type thinkState int

const (
	undecided thinkState = iota
	inThought
	inAnswer
)

func (s *thinkSplitter) write(chunk string) (thinking, text string) {
	rest := s.held + chunk
	s.held = ""
	if s.state == undecided {
		var opened bool
		rest, opened = strings.CutPrefix(strings.TrimLeft(rest, blanks), thinkOpen)
		switch {
		case opened:
			s.state = inThought
		case strings.HasPrefix(thinkOpen, rest):
			s.held = rest
			return "", ""
		default:
			s.state = inAnswer
		}
	}
	if s.state == inAnswer {
		return "", rest
	}
	if thought, after, closed := strings.Cut(rest, thinkClose); closed {
		s.state = undecided
		more, text := s.write(after)
		return thought + more, text
	}
	if i := strings.LastIndexByte(rest, '<'); i >= 0 && strings.HasPrefix(thinkClose, rest[i:]) {
		rest, s.held = rest[:i], rest[i:]
	}
	return rest, ""
}

// flush returns what was held back as the possible start of a tag.
func (s *thinkSplitter) flush() (thinking, text string) {
	if s.state == inThought {
		return s.held, ""
	}
	return "", s.held
}
