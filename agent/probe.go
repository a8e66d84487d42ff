package agent

import (
	"context"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/jsonline"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/text"
)

// Prober is an [Adapter] that can describe its agent without calling a model.
// Its requests have only Env, Model and, for Probe, an empty Dir.
type Prober interface {
	// Survey says what the environment and files show. It starts no process,
	// uses no network, and leaves unknown whatever it cannot read.
	Survey(req *Request) Survey
	// Probe asks an agent that [Adapter.Locate] has found. It returns what it
	// learnt even with an error, whose code classes it: [Unavailable] for a
	// program that cannot start, [AuthMissing], [ProviderError] for a service
	// that cannot be reached, [Unsupported] for a refused flag, or any other.
	Probe(ctx context.Context, req *Request, host *Host) (Findings, error)
}

// Survey is what is known of an agent before it is started.
type Survey struct {
	// Path is the agent's program, if it has one.
	Path    string
	Billing Billing
	// Sources are the files, present or not, that hold the agent's login and
	// settings. Findings are cached until one of them, the program, the
	// environment or the Survey changes. Without any, nothing is cached.
	Sources []string
}

// Route is how an agent's work is paid for.
type Route string

// The billing routes.
const (
	RouteUnknown      Route = "unknown"
	RouteSubscription Route = "subscription"
	RouteAPIKey       Route = "api_key"
	// RouteEndpoint is a gateway, a cloud platform or a local server.
	RouteEndpoint Route = "custom_endpoint"
)

// Billing says who is paid for an agent's work. It never holds a key.
type Billing struct {
	// Route may be left empty for [RouteUnknown].
	Route Route `json:"route"`
	// Variable names the environment variable that holds the credential.
	Variable string `json:"variable,omitempty"`
	// Endpoint is an origin or a provider's name, for [RouteEndpoint].
	Endpoint string `json:"endpoint,omitempty"`
	// Overriding names the variables without which the agent would use a
	// subscription that it is logged in to.
	Overriding []string `json:"overriding,omitempty"`
}

// Origin returns the scheme and host of a URL, for [Billing.Endpoint]: any other
// part may hold a credential. It is empty if there is no host.
func Origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return ""
	}
	return parsed.Scheme + "://" + parsed.Host
}

// Login says whether an agent has credentials. Only a real call shows whether
// they are accepted.
type Login string

// The login states.
const (
	LoginUnknown Login = "unknown"
	LoggedIn     Login = "logged_in"
	LoggedOut    Login = "logged_out"
)

// Findings is what a probe learnt. A zero field is unknown.
type Findings struct {
	Version string   `json:"version"`
	Login   Login    `json:"login"`
	Models  []string `json:"models"`
	// Billing replaces the [Survey]'s if it has a route.
	Billing Billing `json:"billing"`
}

// Probe runs an adapter's probe in an empty folder, and returns when no process
// of it is left. The caller sets the deadline. Secrets are masked in the
// findings and in the error, which is always an [*Error].
func Probe(ctx context.Context, prober Prober, req *Request) (Findings, error) {
	dir, err := os.MkdirTemp("", "millrun-probe-")
	if err != nil {
		return Findings{}, Errorf(ExecutionFailed, "there is no folder to probe in: %v", err).WithHint("Set TMPDIR to a folder that you can write to.")
	}
	defer os.RemoveAll(dir)
	// No model acts, so there is nothing to confine.
	neutral := &Request{Dir: dir, Env: req.Env, Model: req.Model, Permission: Full}
	if neutral.Env == nil {
		neutral.Env = os.Environ()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	host := newHost(neutral, stop, nil)
	found, err := prober.Probe(ctx, neutral, host)

	const maxModels, maxName = 5000, 200
	clean := func(name string) string { return text.Line(host.out.mask.String(jsonline.ValidText(name)), maxName) }
	found.Version, found.Billing.Endpoint = clean(found.Version), clean(found.Billing.Endpoint)
	found.Models = slices.Clone(found.Models[:min(len(found.Models), maxModels)])
	for i, model := range found.Models {
		found.Models[i] = clean(model)
	}
	failure := AsError(err, ExecutionFailed)
	if failure != nil && ctx.Err() != nil {
		failure = interruption(ctx)
	}
	if failure = host.finish(&Result{}, failure); failure != nil {
		return found, failure
	}
	return found, nil
}

// Getenv returns a variable of the request's environment.
func (r *Request) Getenv(name string) string { return proc.Getenv(r.Env, name) }

// SetAmong returns those of the variables that have a value, in the same order.
func (r *Request) SetAmong(variables ...string) []string {
	var set []string
	for _, name := range variables {
		if strings.TrimSpace(r.Getenv(name)) != "" {
			set = append(set, name)
		}
	}
	return set
}
