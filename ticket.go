package millrun

import (
	"context"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/forge"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// IsIssueURL reports whether [Runtime.Implement] would take a ticket for the
// address of a GitHub issue, and read the issue in its place.
func IsIssueURL(ticket string) bool {
	_, ok := forge.ParseIssue(ticket)
	return ok
}

// readTicket returns a ticket's text and, if that came from an issue, its address.
func (r *Runtime) readTicket(ctx context.Context, ticket string) (content, address string, err error) {
	issue, ok := forge.ParseIssue(ticket)
	if !ok {
		return ticket, "", nil
	}
	content, err = issue.Ticket(ctx, r.options.Env)
	return content, issue.URL(), err
}

// plainTicket reads a ticket as a file is read, since a caller may pass on a file's bytes.
func plainTicket(what, ticket string) (string, error) {
	if len(ticket) <= MaxTicket {
		var err error
		if ticket, err = text.Read(strings.NewReader(ticket), MaxTicket); err != nil {
			return "", agent.Errorf(record.InvalidInput, "the %s %v", what, err)
		}
	}
	return ticket, checkPrompt(what, ticket, MaxTicket)
}
