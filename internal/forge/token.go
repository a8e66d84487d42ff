package forge

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// tokenFor returns the user's token for a host, or "". A host other than
// github.com has one only if GH_HOST names it, or gh is logged in to it: the
// name of a host may come from anyone.
func tokenFor(ctx context.Context, host string, env []string) string {
	var token string
	switch {
	case host == publicHost:
		token = cmp.Or(proc.Getenv(env, "GH_TOKEN"), proc.Getenv(env, "GITHUB_TOKEN"))
	case strings.HasSuffix("."+strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."), "."+publicHost):
		return "" // gh would answer for these with the token of github.com.
	case strings.EqualFold(host, proc.Getenv(env, "GH_HOST")):
		token = cmp.Or(proc.Getenv(env, "GH_ENTERPRISE_TOKEN"), proc.Getenv(env, "GITHUB_ENTERPRISE_TOKEN"))
	}
	if token == "" {
		token = askGH(ctx, host, env)
	}
	return strings.TrimSpace(token)
}

// askGH returns the token that gh has stored for a host. It hides the variables,
// which gh would otherwise hand out for any host at all.
func askGH(ctx context.Context, host string, env []string) string {
	ctx, cancel := context.WithTimeout(ctx, requestDeadline)
	defer cancel()
	env = slices.DeleteFunc(append([]string{}, env...), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return slices.Contains([]string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}, name)
	})
	var token strings.Builder
	exit, err := proc.Run(ctx, proc.Spec{Args: []string{"gh", "auth", "token", "--hostname", host}, Dir: os.TempDir(), Env: env, Stdout: &token})
	if err != nil || exit.Code != 0 {
		return ""
	}
	return token.String()
}

const requestDeadline = 30 * time.Second

func noToken(host string) error {
	if host == publicHost {
		return agent.Errorf(record.InvalidConfig, "there is no token for %s", host).WithHint("set GH_TOKEN, or run `gh auth login`")
	}
	return agent.Errorf(record.InvalidConfig, "%s is not a GitHub host that you have set up, so nothing was sent to it", host).
		WithHint("if it is yours, set GH_HOST=%s and GH_ENTERPRISE_TOKEN, or run `gh auth login --hostname %[1]s`", host)
}
