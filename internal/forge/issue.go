package forge

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-github/v94/github"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// How much of an issue becomes a ticket.
const (
	maxIssueBody    = 64 << 10
	maxComment      = 8 << 10
	maxTicket       = 128 << 10
	maxCommentPages = 5
)

// Ticket returns an issue's title, body and comments, oldest first. A public
// issue on github.com needs no token.
func (i Issue) Ticket(ctx context.Context, env []string) (string, error) {
	token := tokenFor(ctx, i.Host, env)
	if token == "" && i.Host != publicHost {
		return "", noToken(i.Host)
	}
	c, err := newClient(i.Repository, token)
	if err != nil {
		return "", err
	}
	issue, _, err := request(c, "read the issue", func() (*github.Issue, *github.Response, error) {
		return c.api.Issues.Get(ctx, c.Owner, c.Name, i.Number)
	})
	if err != nil {
		return "", err
	}
	if issue == nil || issue.IsPullRequest() {
		return "", agent.Errorf(record.InvalidInput, "%s is a pull request, not an issue", i.URL())
	}

	var ticket strings.Builder
	fmt.Fprintf(&ticket, "%s\n\n%s\n\n(From %s)\n", text.Line(issue.GetTitle(), 1000), text.Cut(issue.GetBody(), maxIssueBody), i.URL())
	options, shown := &github.IssueListCommentsOptions{PerPage: pageSize, Page: 1}, 0
	for pages := 0; pages < maxCommentPages && options.Page > 0 && shown < issue.GetComments() && ticket.Len() < maxTicket; pages++ {
		comments, next, err := request(c, "read the issue's comments", func() ([]*github.IssueComment, *github.Response, error) {
			return c.api.Issues.ListComments(ctx, c.Owner, c.Name, i.Number, options)
		})
		if err != nil {
			return "", err
		}
		for _, comment := range comments {
			if ticket.Len() < maxTicket {
				fmt.Fprintf(&ticket, "\nComment by %s:\n%s\n", text.Line(comment.GetUser().GetLogin(), 100), quoted(text.Cut(comment.GetBody(), maxComment)))
				shown++
			}
		}
		options.Page = next
	}
	if left := issue.GetComments() - shown; left > 0 {
		fmt.Fprintf(&ticket, "\n(%d later comments are left out.)\n", left)
	}
	return text.Inert(ticket.String()), nil
}

// quoted keeps a comment from passing for the issue's own text, or for another's comment.
func quoted(comment string) string {
	return "> " + strings.ReplaceAll(strings.TrimSpace(comment), "\n", "\n> ")
}
