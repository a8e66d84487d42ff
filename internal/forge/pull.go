package forge

import (
	"context"

	"github.com/google/go-github/v94/github"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Pull is a pull request.
type Pull struct {
	Number int
	// State is open, closed or merged.
	URL, State, Body string
	// Branch is its head, and Commit where that is or last was.
	Branch, Commit string
}

// Proposal is a pull request that is yet to be opened.
type Proposal struct {
	Title, Body, Branch, Into string
	Draft                     bool
}

func pullOf(from *github.PullRequest) Pull {
	pull := Pull{
		Number: from.GetNumber(), URL: from.GetHTMLURL(), State: from.GetState(), Body: from.GetBody(),
		Branch: from.GetHead().GetRef(), Commit: from.GetHead().GetSHA(),
	}
	if !from.GetMergedAt().IsZero() {
		pull.State = "merged"
	}
	return pull
}

// Pulls lists every pull request that a branch has ever had.
func (c *Client) Pulls(ctx context.Context, branch string) (pulls []Pull, err error) {
	const mostPages = 100
	options := &github.PullRequestListOptions{State: "all", Head: c.Owner + ":" + branch, PerPage: pageSize}
	for range mostPages {
		page, next, err := request(c, "list pull requests", func() ([]*github.PullRequest, *github.Response, error) {
			return c.api.PullRequests.List(ctx, c.Owner, c.Name, options)
		})
		for _, listed := range page {
			if pull := pullOf(listed); pull.Branch == branch {
				pulls = append(pulls, pull)
			}
		}
		if options.Page = next; next == 0 {
			return pulls, err
		}
	}
	return nil, agent.Errorf(record.ForgeRefused, "%s lists over %d pages of pull requests for %s", c.Host, mostPages, branch)
}

// Open opens a pull request. After an error it may exist all the same.
func (c *Client) Open(ctx context.Context, p Proposal) (Pull, error) {
	opened, _, err := request(c, "open a pull request", func() (*github.PullRequest, *github.Response, error) {
		return c.api.PullRequests.Create(ctx, c.Owner, c.Name, github.CreatePullRequest{Title: &p.Title, Body: &p.Body, Head: p.Branch, Base: p.Into, Draft: &p.Draft})
	})
	return pullOf(opened), err
}

// Describe replaces a pull request's body.
func (c *Client) Describe(ctx context.Context, number int, body string) error {
	_, _, err := request(c, "update a pull request", func() (*github.PullRequest, *github.Response, error) {
		return c.api.PullRequests.Edit(ctx, c.Owner, c.Name, number, &github.PullRequest{Body: &body})
	})
	return err
}
