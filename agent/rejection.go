package agent

import (
	"regexp"
	"strings"
	"sync"
)

var complaint = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^(?:error: )?(?:unknown|unexpected|unrecognized|no such) (?:option|argument|flag)s?:? ['"]?([\w-]+)`)
})

// rejectedFlag returns the flag that a failed program complained of, in the words
// of the usual argument parsers, or "".
func rejectedFlag(stderr string, args []string) string {
	if match := complaint().FindStringSubmatch(stderr); match != nil {
		if name := strings.TrimLeft(match[1], "-"); len(name) > 1 {
			return "--" + name
		}
		return "-" + strings.TrimLeft(match[1], "-")
	}
	// OpenCode only lists the options that it has.
	if _, options, ok := strings.Cut(stderr, "\nOptions:\n"); ok && strings.Contains(options, " --help ") {
		for _, arg := range args {
			if strings.HasPrefix(arg, "--") && !strings.Contains(options, " "+arg+" ") {
				return arg
			}
		}
	}
	return ""
}
