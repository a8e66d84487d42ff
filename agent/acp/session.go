package acp

import (
	"cmp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
)

type identity struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// greeting is the reply to initialize.
type greeting struct {
	Protocol int      `json:"protocolVersion"`
	Agent    identity `json:"agentInfo"`
	Can      struct {
		Load    bool `json:"loadSession"`
		Session struct {
			Resume  *struct{} `json:"resume"`
			AddDirs *struct{} `json:"additionalDirectories"`
		} `json:"sessionCapabilities"`
	} `json:"agentCapabilities"`
}

// setting is a value for the configuration option of a category.
type setting struct{ category, value, noun string }

type configOption struct {
	ID       string `json:"id"`
	Category string `json:"category"`
	// Current is a string or a boolean.
	Current optionValue `json:"currentValue"`
	Options []choice    `json:"options"`
}

type optionValue string

func (v *optionValue) UnmarshalJSON(text []byte) error {
	if text[0] != '"' {
		return nil
	}
	return agent.DecodeLine(text, (*string)(v))
}

// choice is one value of an option, or a group of them.
type choice struct {
	Value   string   `json:"value"`
	Name    string   `json:"name"`
	Options []choice `json:"options"`
}

func flatten(choices []choice) []choice {
	var flat []choice
	for _, c := range choices {
		if c.Value != "" {
			flat = append(flat, c)
		}
		flat = append(flat, flatten(c.Options)...)
	}
	return flat
}

func (c *client) initialized(reply *message) error {
	var hello greeting
	if reply.Error != nil || agent.DecodeLine(reply.Result, &hello) != nil || hello.Protocol != sdk.ProtocolVersionNumber {
		return agent.Errorf(agent.Unavailable, "%s does not speak version %d of ACP", c.name, sdk.ProtocolVersionNumber).WithHint("%s", c.startHint)
	}
	if c.admit != nil {
		if failure := c.admit(hello.Agent); failure != nil {
			return failure
		}
	}
	if len(c.req.AddDirs) > 0 && hello.Can.Session.AddDirs == nil {
		return agent.Errorf(agent.Unsupported, "%s cannot be given further directories", c.name).WithHint("Remove them, or choose another agent.")
	}
	c.greeted, c.onReply = true, c.opened
	c.settings = slices.DeleteFunc([]setting{{"mode", c.mode, "mode"}, {"model", c.req.Model, "model"}, {"thought_level", c.req.Effort, "effort"}},
		func(s setting) bool { return s.value == "" })

	req, servers := c.req, mcpServers(c.req)
	if req.Session.ID == "" {
		return request(c.out, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: req.Dir, AdditionalDirectories: req.AddDirs, McpServers: servers})
	}
	earlier := sdk.LoadSessionRequest{SessionId: sdk.SessionId(req.Session.ID), Cwd: req.Dir, AdditionalDirectories: req.AddDirs, McpServers: servers}
	switch {
	case hello.Can.Session.Resume != nil: // The same, without the replay.
		return request(c.out, sdk.AgentMethodSessionResume, earlier)
	case hello.Can.Load:
		return request(c.out, sdk.AgentMethodSessionLoad, earlier)
	}
	return agent.Explain(agent.SessionLost, c.name+" does not keep conversations")
}

func mcpServers(req *agent.Request) []sdk.McpServer {
	servers := []sdk.McpServer{}
	for _, server := range req.MCP {
		env := []sdk.EnvVariable{}
		for _, name := range server.Env {
			env = append(env, sdk.EnvVariable{Name: name, Value: proc.Getenv(req.Env, name)})
		}
		servers = append(servers, sdk.McpServer{Stdio: &sdk.McpServerStdio{Name: server.Name, Command: server.Command[0], Args: server.Command[1:], Env: env}})
	}
	return servers
}

func (c *client) opened(reply *message) error {
	if reply.Error != nil && reply.Error.Code != codeAuthRequired && c.req.Session.ID != "" {
		return agent.Explain(agent.SessionLost, c.name+" cannot resume "+c.req.Session.ID+": "+reply.Error.Message)
	}
	c.session, c.onReply = c.req.Session.ID, c.configure
	return c.configure(reply)
}

// configure takes a reply that lists the options, and makes the next setting
// or, after the last, sends the prompt.
func (c *client) configure(reply *message) error {
	if reply.Error != nil {
		return c.explain(reply.Error)
	}
	var state struct {
		SessionID string         `json:"sessionId"`
		Options   []configOption `json:"configOptions"`
	}
	err := agent.DecodeLine(reply.Result, &state)
	if c.session = cmp.Or(c.session, state.SessionID); err != nil || c.session == "" {
		return agent.Errorf(agent.ExecutionFailed, "%s did not open a conversation: %s", c.name, reply.Result)
	}
	c.host.Session(c.session)
	option := func(category string) configOption {
		if i := slices.IndexFunc(state.Options, func(o configOption) bool { return o.Category == category }); i >= 0 {
			return state.Options[i]
		}
		return configOption{}
	}
	for len(c.settings) > 0 {
		next := c.settings[0]
		c.settings = c.settings[1:]
		offered := option(next.category)
		value, failure := c.choose(offered, next)
		if failure != nil {
			return failure
		}
		if value != string(offered.Current) {
			return request(c.out, sdk.AgentMethodSessionSetConfigOption, sdk.SetSessionConfigOptionValueId{
				SessionId: sdk.SessionId(c.session), ConfigId: sdk.SessionConfigId(offered.ID), Value: sdk.SessionConfigValueId(value),
			})
		}
	}
	c.model = string(option("model").Current)
	return c.prompt()
}

func (c *client) choose(option configOption, want setting) (string, *agent.Error) {
	choices := flatten(option.Options)
	var values []string
	for _, choice := range choices {
		values = append(values, choice.Value)
	}
	if slices.Contains(values, want.value) {
		return want.value, nil
	}
	if i := slices.IndexFunc(choices, func(c choice) bool { return c.Name == want.value }); i >= 0 {
		return values[i], nil
	}
	failure := agent.Errorf(agent.Unsupported, "%s has no %s %q", c.name, want.noun, want.value)
	if values == nil {
		return "", failure.WithHint("It offers no choice: leave the %s unset.", want.noun)
	}
	return "", failure.WithHint("Use one of %s.", strings.Join(values, ", "))
}
