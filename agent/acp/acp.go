// Package acp drives agents that speak the Agent Client Protocol on their
// standard streams: any of them through [Adapter], and Kimi Code through [Kimi].
package acp

import (
	"context"

	"github.com/millrun/millrun/agent"
)

// Adapter runs any agent that speaks the protocol.
//
// The protocol does not say where an agent keeps its state, so name that in
// [agent.Sandbox.Writable]. Nor can it turn off a repository's own hooks: if
// the agent has a flag for that, put it in Command.
type Adapter struct {
	// Command is the program and its arguments.
	Command []string
}

// Capabilities implements [agent.Adapter]. An agent that turns out to offer no
// such model, effort or resumption is refused before it is given the prompt.
// Usage is unknown, since each agent means something else by it.
func (Adapter) Capabilities() agent.Capabilities {
	return agent.Capabilities{Resume: true, Model: true, Effort: true, MCP: true}
}

// Locate implements [agent.Adapter].
func (a Adapter) Locate(env []string) error {
	_, err := a.find(env)
	return err
}

func (a Adapter) find(env []string) (string, error) {
	if len(a.Command) == 0 || a.Command[0] == "" {
		return "", agent.Errorf(agent.Unavailable, "the agent has no command").WithHint("Give the program that speaks ACP, and its arguments.")
	}
	return agent.Program{Install: "Install it, or mend the agent's command."}.Find(a.Command[0], env)
}

// Invoke implements [agent.Adapter].
func (a Adapter) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	path, err := a.find(req.Env)
	if err != nil {
		return agent.Result{}, err
	}
	return converse(ctx, req, host, agent.Process{Args: append([]string{path}, a.Command[1:]...)}, dialect{
		name:      a.Command[0],
		startHint: "Check that the command speaks ACP, and that sandbox.writable names the directory where it keeps its state.",
	})
}
