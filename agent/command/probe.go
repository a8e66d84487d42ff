package command

import (
	"context"

	"github.com/millrun/millrun/agent"
)

// Survey implements [agent.Prober].
func (a Adapter) Survey(req *agent.Request) agent.Survey {
	path, _ := a.find(req.Env)
	return agent.Survey{Path: path}
}

// Probe implements [agent.Prober]. It never starts the program, which could take
// any argument for work to do.
func (Adapter) Probe(context.Context, *agent.Request, *agent.Host) (agent.Findings, error) {
	return agent.Findings{}, nil
}
