package forge

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v94/github"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/crashpoint"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const pageSize = 100

// Client acts on one repository. Its errors have the codes [record.ForgeRefused],
// [record.ForgeUnavailable] and [record.ForgeRateLimited].
type Client struct {
	Repository
	// Token is the user's, for this host alone.
	Token string

	api *github.Client
}

// Connect returns a client for the first of a remote's addresses that is on a
// host with a token. It sends nothing.
func Connect(ctx context.Context, addresses, env []string) (*Client, error) {
	var failure error = agent.Errorf(record.InvalidInput, "the remote is not a repository on GitHub").
		WithHint("name another with --remote; its address must be like https://HOST/OWNER/NAME or git@HOST:OWNER/NAME")
	for _, address := range addresses {
		if repo, ok := parseRemote(address); ok {
			if token := tokenFor(ctx, repo.Host, env); token != "" {
				return newClient(repo, token)
			}
			failure = noToken(repo.Host)
		}
	}
	return nil, failure
}

func newClient(repo Repository, token string) (*Client, error) {
	// go-github leaves the token off any request to another origin, as after a redirect.
	options := []github.ClientOptionsFunc{github.WithURLs(new(repo.api()), new(repo.api())), github.WithTimeout(requestDeadline), github.WithUserAgent("millrun")}
	if token != "" {
		options = append(options, github.WithAuthToken(token))
	}
	api, err := github.NewClient(options...)
	return &Client{Repository: repo, Token: token, api: api}, err
}

// request makes one call, and returns the number of the next page, or 0.
func request[T any](c *Client, what string, call func() (T, *github.Response, error)) (reply T, next int, err error) {
	defer crashpoint.Around("api " + what)()
	reply, response, err := call()
	if err != nil {
		return reply, 0, c.explain(what, response, err)
	}
	return reply, response.NextPage, nil
}

func (c *Client) explain(what string, response *github.Response, err error) error {
	cause := err.Error()
	if c.Token != "" {
		cause = strings.ReplaceAll(cause, c.Token, "[token]")
	}
	failure := agent.Errorf(record.ForgeUnavailable, "%s could not %s: %s", c.Host, what, text.Line(cause, 500))
	status := 0
	if response != nil && response.Response != nil {
		status = response.StatusCode
		if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
			failure.ResetAt = time.Now().Add(time.Duration(seconds) * time.Second)
		}
	}
	primary, spent := errors.AsType[*github.RateLimitError](err)
	_, secondary := errors.AsType[*github.AbuseRateLimitError](err)
	switch {
	case spent || secondary || status == http.StatusTooManyRequests || status == http.StatusForbidden && !failure.ResetAt.IsZero():
		if failure.Code = record.ForgeRateLimited; spent && failure.ResetAt.IsZero() {
			failure.ResetAt = primary.Rate.Reset.Time
		}
		if failure.ResetAt.IsZero() {
			failure.ResetAt = time.Now().Add(time.Minute) // What GitHub asks for when it names no time.
		}
		failure.Retryable, failure.Hint = true, "its rate limit lifts at "+failure.ResetAt.Format(time.RFC3339)
	case status == http.StatusUnprocessableEntity && strings.Contains(cause, "already exists"):
		// An earlier request got through, and the list has yet to show it.
		failure.Retryable = true
	case status == http.StatusUnprocessableEntity:
		failure.Code = record.ForgeRefused
	case status >= 400 && status < 500 && status != http.StatusRequestTimeout:
		failure.Code, failure.Hint = record.ForgeRefused, "check the address, and that your token is valid and may use "+c.Owner+"/"+c.Name
	default:
		failure.Retryable, failure.Hint = true, "try again when "+c.Host+" is back"
	}
	return failure
}

// Locate proves that the token can see the repository, and follows it if it has
// been renamed: a redirect would turn a later POST into a GET.
func (c *Client) Locate(ctx context.Context) error {
	repo, _, err := request(c, "find the repository", func() (*github.Repository, *github.Response, error) {
		return c.api.Repositories.Get(ctx, c.Owner, c.Name)
	})
	if current, ok := repository(c.Host, repo.GetOwner().GetLogin(), repo.GetName()); ok {
		c.Repository = current
	}
	return err
}
