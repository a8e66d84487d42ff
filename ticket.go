package millrun

import (
	"context"

	"github.com/millrun/millrun/internal/forge"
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
