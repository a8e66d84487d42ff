package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/millrun/millrun/agent"
)

// Survey implements [agent.Prober]. The protocol says neither who is paid nor
// where a login is kept, so nothing is cached.
func (a Adapter) Survey(req *agent.Request) agent.Survey {
	path, _ := a.find(req.Env)
	return agent.Survey{Path: path}
}

// Probe implements [agent.Prober] by opening a conversation and sending no
// prompt. Some agents open one without credentials, so only a refusal says
// anything about the login.
func (a Adapter) Probe(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Findings, error) {
	path, err := a.find(req.Env)
	if err != nil {
		return agent.Findings{}, err
	}
	p := &handshake{name: a.Command[0], req: req, host: host, out: &outbox{queue: make(chan []byte, maxUnread)}}
	defer p.out.close()
	p.onReply = p.identify
	if err := request(p.out, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber}); err != nil {
		return agent.Findings{}, err
	}
	_, err = host.Stream(ctx, agent.Process{Args: append([]string{path}, a.Command[1:]...), Stdin: p.out}, p)
	return p.found, err
}

const notACP = "Check that the agent's command speaks ACP."

// handshake is a client that stops once a conversation is open.
type handshake struct {
	client
	found agent.Findings
}

func (p *handshake) identify(reply *message) error {
	var hello greeting
	if reply.Error != nil || agent.DecodeLine(reply.Result, &hello) != nil || hello.Protocol != sdk.ProtocolVersionNumber {
		return agent.Errorf(agent.ExecutionFailed, "%s does not speak version %d of ACP", p.name, sdk.ProtocolVersionNumber).WithHint(notACP)
	}
	p.found.Version, p.onReply = hello.Agent.Version, p.listModels
	return request(p.out, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: p.req.Dir, McpServers: []sdk.McpServer{}})
}

func (p *handshake) listModels(reply *message) error {
	p.done = true
	p.out.close()
	if reply.Error != nil {
		if p.failure = p.explain(reply.Error); p.failure.Code == agent.AuthMissing {
			p.found.Login = agent.LoggedOut
		}
		return nil
	}
	var state struct {
		Options []configOption `json:"configOptions"`
		Models  struct {
			Available []struct {
				ID string `json:"modelId"`
			} `json:"availableModels"`
		} `json:"models"`
	}
	_ = agent.DecodeLine(reply.Result, &state) // The models then stay unknown.
	for _, option := range state.Options {
		if option.Category == "model" {
			for _, model := range flatten(option.Options) {
				p.found.Models = append(p.found.Models, model.Value)
			}
			return nil
		}
	}
	for _, model := range state.Models.Available {
		p.found.Models = append(p.found.Models, model.ID)
	}
	return nil
}

func (p *handshake) Result(exit agent.Exit) (agent.Result, error) {
	switch {
	case !p.done:
		return agent.Result{}, exit.Unfinished(p.name).WithHint(notACP)
	case p.failure != nil:
		return agent.Result{}, p.failure
	}
	return agent.Result{}, nil
}
