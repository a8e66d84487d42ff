// Package openai is a coding agent of millrun's own: a tool loop over any
// OpenAI-compatible chat-completions endpoint, such as Ollama, llama.cpp, vLLM
// or a hosted service.
//
// The model gets the tools read, list and search and, unless the request is
// read-only, write, edit and shell. The file tools are held to the workspace and
// never write .git. The shell runs inside the write boundary; where the system
// has none, it is offered only under [agent.Full].
//
// Conversations are kept in [agent.Request.StateDir], with secrets masked.
// Without that directory an invocation has no session to resume.
package openai

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/redact"
)

const (
	// defaultTurns applies where [agent.Limits] sets no cap.
	defaultTurns        = 200
	defaultShellTimeout = 10 * time.Minute
)

// Adapter drives one endpoint.
type Adapter struct {
	// BaseURL is the address before /chat/completions, such as
	// http://127.0.0.1:11434/v1.
	BaseURL string
	// Model is used unless the request names another.
	Model string
	// APIKeyEnv names the variable of [agent.Request.Env] that holds the key.
	// Leave it empty for a server that needs none. The shell does not get the key.
	APIKeyEnv string
	// ShellTimeout limits each shell command; 10 minutes if zero.
	ShellTimeout time.Duration
}

// Capabilities implements [agent.Adapter]. A schema goes into the prompt,
// because many servers stop calling tools once they are given a response format.
func (Adapter) Capabilities() agent.Capabilities {
	return agent.Capabilities{Resume: true, Usage: true, NativeCaps: true, ReadOnly: true, Model: true, Effort: true}
}

// Locate checks the address, without contacting it.
func (a Adapter) Locate([]string) error {
	if address, err := url.Parse(a.BaseURL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return agent.Errorf(agent.Unavailable, "the openai agent's base URL is not an http or https address").
			WithHint("Set base_url, for example to http://127.0.0.1:11434/v1.")
	}
	return nil
}

// Validate implements [agent.Validator]: there must be a model, and a key if a
// variable is named for one.
func (a Adapter) Validate(req *agent.Request) error {
	if a.Model == "" && req.Model == "" {
		return agent.Errorf(agent.InvalidRequest, "the openai agent has no model").WithHint("Set model to one that the server offers.")
	}
	return a.checkKey(req)
}

func (a Adapter) checkKey(req *agent.Request) error {
	if a.APIKeyEnv != "" && a.key(req) == "" {
		return agent.Errorf(agent.AuthMissing, "the variable %s holds no API key", a.APIKeyEnv).
			WithHint("Set it or, if the server needs no key, remove api_key_env.")
	}
	return nil
}

func (a Adapter) key(req *agent.Request) string {
	if a.APIKeyEnv == "" {
		return ""
	}
	return strings.TrimSpace(proc.Getenv(req.Env, a.APIKeyEnv))
}

// masker takes the key for a secret, whatever its variable is called.
func (a Adapter) masker(req *agent.Request) *redact.Masker {
	return redact.New(append([]string{"MODEL_API_KEY=" + a.key(req)}, req.Env...))
}

// Invoke implements [agent.Adapter].
func (a Adapter) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	mask := a.masker(req)
	talk, err := openConversation(req.StateDir, req.Session.ID, mask)
	if err != nil {
		return agent.Result{}, err
	}
	files, err := openWorkspace(append([]string{req.Dir}, req.AddDirs...))
	if err != nil {
		return agent.Result{}, err
	}
	defer files.close()

	tools := readingTools(files)
	if req.Permission != agent.ReadOnly {
		tools = append(tools, writingTools(files, host)...)
		if host.Confined() || req.Permission == agent.Full {
			sh := shell{host: host, env: req.Env, keyVariable: a.APIKeyEnv, timeout: cmp.Or(a.ShellTimeout, defaultShellTimeout)}
			tools = append(tools, sh.tool())
		} else {
			host.Warnf("the model gets no shell, because this system has no write boundary; the permission full allows an unconfined one")
		}
	}
	if err := talk.ask(req.Prompt); err != nil {
		return agent.Result{}, err
	}
	host.Session(talk.id)
	l := loop{
		host: host, limits: req.Limits, talk: talk, tools: tools, system: systemPrompt(req, files, host),
		client: newClient(a, req, tools, mask), repeats: repeats{},
	}
	return l.run(ctx)
}
