package openai

import (
	"context"
	"net/http"

	"github.com/millrun/millrun/agent"
)

// Survey implements [agent.Prober].
func (a Adapter) Survey(*agent.Request) agent.Survey {
	billing := agent.Billing{Route: agent.RouteEndpoint, Endpoint: agent.Origin(a.BaseURL), Variable: a.APIKeyEnv}
	if billing.Endpoint == "https://api.openai.com" {
		billing.Route, billing.Endpoint = agent.RouteAPIKey, ""
	}
	return agent.Survey{Billing: billing}
}

// Probe implements [agent.Prober] by asking the endpoint for its models. Some
// servers list them for anyone, so success does not prove that a key is good.
func (a Adapter) Probe(ctx context.Context, req *agent.Request, _ *agent.Host) (agent.Findings, error) {
	if err := a.checkKey(req); err != nil {
		return agent.Findings{Login: agent.LoggedOut}, err
	}
	c := newClient(a, req, nil, a.masker(req))
	list, err := c.api.ListModels(ctx)
	if err != nil {
		failure := c.exchange.listFailure(err)
		failure.Message = c.mask.String(failure.Message)
		if failure.Code == agent.AuthMissing {
			return agent.Findings{Login: agent.LoggedOut}, failure
		}
		return agent.Findings{}, failure
	}
	var found agent.Findings
	if a.APIKeyEnv != "" {
		found.Login = agent.LoggedIn
	}
	for _, model := range list.Models {
		found.Models = append(found.Models, c.mask.String(model.ID))
	}
	if dropped := c.toolsDropped(ctx); dropped != nil {
		return found, dropped
	}
	return found, nil
}

// listFailure keeps [agent.ProviderError] for a server that is not serving: one
// that merely has no list of models may still chat.
func (x *exchange) listFailure(err error) *agent.Error {
	failure := x.failure(err)
	switch {
	case x.status == 0, x.status >= http.StatusInternalServerError:
	case x.status < http.StatusBadRequest:
		return agent.Errorf(agent.OutputInvalid, "the server did not answer with a list of models").WithHint("Check base_url: it usually ends in /v1.")
	case failure.Code == agent.ProviderError:
		failure.Code = agent.ExecutionFailed
	}
	return failure
}
