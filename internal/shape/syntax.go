package shape

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/millrun/millrun/internal/text"
)

// CheckSyntax refuses a person's file that is not one JSON value, and names the line.
func CheckSyntax(content string) error {
	_, err := jsontext.AppendFormat(nil, []byte(content))
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	at := min(int(syntax.ByteOffset), len(content))
	cause := text.Cut(syntax.Err.Error(), maxProblem)
	switch before, rest := strings.TrimSpace(content[:at]), content[at:]; {
	case strings.IndexAny(rest, "/#") == 0:
		cause = "JSON has no comments"
	case strings.HasSuffix(before, ",") && strings.IndexAny(rest, "]}") == 0:
		at, cause = strings.LastIndexByte(content[:at], ','), "JSON allows no comma before a closing bracket"
	default:
		cause = cmp.Or(text.Lookalike(rest), cause)
	}
	return fmt.Errorf("line %d: %s", 1+strings.Count(content[:at], "\n"), cause)
}
