package forge

import (
	"regexp"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/text"
)

// trigger matches the start of a mention, of a reference to an issue, or of a link.
var trigger = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(@)(\w)|(#|\bgh-)(\d)|(:/)(/)|(\bwww)(\.)`) })

// Defuse puts a zero-width space into whatever GitHub would act on even where it
// renders no Markdown: in a title, or in a body that becomes a commit's message.
func Defuse(s string) string {
	return trigger().ReplaceAllString(text.Inert(s), "${1}${3}${5}${7}\u200b${2}${4}${6}${8}")
}

// Verbatim returns Markdown that shows s, cut to about limit bytes, and does nothing else.
func Verbatim(s string, limit int) string {
	return "```text\n" + strings.ReplaceAll(text.Cut(Defuse(strings.TrimSpace(s)), limit), "```", "'''") + "\n```"
}
