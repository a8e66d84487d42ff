package acp

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/fspath"
)

// decide answers a request for permission. It never grants one for good, which
// the agent would save.
func (t *turn) decide(params jsontext.Value) sdk.RequestPermissionOutcome {
	var question struct {
		Call    update `json:"toolCall"`
		Options []struct {
			ID   sdk.PermissionOptionId   `json:"optionId"`
			Kind sdk.PermissionOptionKind `json:"kind"`
		} `json:"options"`
	}
	if agent.DecodeLine(params, &question) != nil {
		return sdk.NewRequestPermissionOutcomeCancelled()
	}
	c := t.describe(&question.Call)
	t.announce(c)
	want := sdk.PermissionOptionKindAllowOnce
	if !t.allows(c) {
		want = sdk.PermissionOptionKindRejectOnce
		t.host.Warnf("%s was denied", c.title)
	}
	for _, option := range question.Options {
		if option.Kind == want {
			return sdk.NewRequestPermissionOutcomeSelected(option.ID)
		}
	}
	return sdk.NewRequestPermissionOutcomeCancelled()
}

func (t *turn) allows(c *call) bool {
	switch t.req.Permission {
	case agent.ReadOnly:
		return slices.Contains([]string{"read", "search", "think"}, c.kind) || t.isRequestedMCP(c)
	case agent.WorkspaceWrite:
		return t.host.Confined() || !slices.ContainsFunc(c.writes, t.isOutside)
	default:
		return true
	}
}

// isRequestedMCP goes by the names that agents give such tools, since the
// protocol does not say which server a call is for.
func (t *turn) isRequestedMCP(c *call) bool {
	return (c.kind == "" || c.kind == "other") && slices.ContainsFunc(t.req.MCP, func(server agent.MCPServer) bool {
		return strings.HasPrefix(c.name, "mcp__"+server.Name+"__") || strings.HasPrefix(c.name, server.Name+"_") ||
			strings.HasSuffix(c.title, "("+server.Name+" MCP Server)")
	})
}

func (t *turn) isOutside(write agent.Event) bool {
	return !slices.ContainsFunc(slices.Concat([]string{t.req.Dir}, t.req.AddDirs, t.req.Sandbox.Writable), func(dir string) bool {
		return fspath.Holds(dir, write.Path)
	})
}
