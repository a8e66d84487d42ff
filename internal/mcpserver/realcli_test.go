//go:build integration && unix

package mcpserver_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/realcli"
	mt "github.com/millrun/millrun/millruntest"
)

func TestMain(m *testing.M) { realcli.Main(m) }

// TestRealClients adds the server to each CLI as docs/mcp.md says, and has its
// model delegate a ticket.
func TestRealClients(t *testing.T) {
	binary := build(t)
	direct := func(prefix string) func(tool, arguments string) mt.Reply {
		return func(tool, arguments string) mt.Reply { return mt.Call(prefix+tool, arguments) }
	}
	for _, tt := range []struct {
		cli string
		// add registers the server, unless the repository's opencode.json does.
		add, prompt []string
		call        func(tool, arguments string) mt.Reply
	}{
		{"claude", []string{"mcp", "add", "millrun", "--", binary, "mcp"}, []string{"-p", "Delegate.", "--allowedTools", "mcp__millrun"}, direct("mcp__millrun__")},
		{
			"codex", []string{"mcp", "add", "millrun", "--", binary, "mcp"},
			[]string{
				"exec", "-c", `mcp_servers.millrun.default_tools_approval_mode="approve"`, "-c", "mcp_servers.millrun.required=true",
				"-c", `mcp_servers.millrun.env_vars=["MILLRUN_HOME","MILLRUN_CONFIG"]`, "Delegate.",
			},
			func(tool, arguments string) mt.Reply {
				return mt.Call("exec", fmt.Sprintf("// @exec: {\"yield_time_ms\": 60000}\ntext(await tools.mcp__millrun__%s(%s))", tool, arguments))
			},
		},
		{"gemini", []string{"mcp", "add", "millrun", binary, "mcp"}, []string{"--yolo", "-p", "Delegate."}, direct("mcp_millrun_")},
		{"opencode", nil, []string{"run", "Delegate."}, direct("millrun_")},
	} {
		t.Run(tt.cli, func(t *testing.T) {
			t.Parallel()
			model, err := mt.NewModel(func(request mt.ModelRequest) mt.Reply {
				results := strings.Join(request.ToolResults, "\n")
				switch {
				case len(request.Tools) == 0:
					return mt.Say("A title")
				case request.Turn == 0:
					return tt.call("implement", `{"id":"r1","ticket":"Add sub"}`)
				case strings.Contains(results, "Done and verified") && strings.Contains(results, "millrun/add-sub"):
					return mt.Say("The branch is ready.")
				case request.Turn > 4:
					return mt.Say("Gave up: " + results)
				}
				return tt.call("watch", `{"run":"r1"}`)
			})
			must(t, err)
			defer model.Close()
			s := newStage(t, binary, append(realcli.Env(t, model.URL()), "GEMINI_CLI_TRUST_WORKSPACE=true"))
			gittest.Git(t, s.repo, "config", "user.name", "test")
			gittest.Git(t, s.repo, "config", "user.email", "test@example.com")
			program := proc.Getenv(s.env, strings.ToUpper(tt.cli)+"_BIN")
			if tt.add == nil {
				must(t, os.WriteFile(filepath.Join(s.repo, "opencode.json"), fmt.Appendf(nil, `{"mcp":{"millrun":{"type":"local","command":[%q,"mcp"]}}}`, binary), 0o600))
			} else if out, err := s.command(program, tt.add...).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			if out, err := s.command(program, tt.prompt...).CombinedOutput(); err != nil || !strings.Contains(string(out), "The branch is ready.") {
				t.Fatalf("%v\n%s", err, out)
			}
			s.user("verify", "millrun/add-sub", "--rerun")
		})
	}
}

// Codex loads the user's servers under millrun too, and passes them no MILLRUN_RUN.
// Full permission takes away the write boundary, which would keep the server from the store.
func TestOwnAgentCannotStartRuns(t *testing.T) {
	t.Parallel()
	model, err := mt.NewModel(mt.Script(mt.Call("exec", `text(ALL_TOOLS.map(tool => tool.name).join(" "))`), mt.Say("Done.")))
	must(t, err)
	defer model.Close()
	s := newStage(t, build(t), realcli.Env(t, model.URL()))
	gittest.Git(t, s.repo, "config", "user.name", "test")
	gittest.Git(t, s.repo, "config", "user.email", "test@example.com")
	settings, err := os.OpenFile(filepath.Join(proc.Getenv(s.env, "HOME"), ".codex", "config.toml"), os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = fmt.Fprintf(settings, "\n[mcp_servers.millrun]\ncommand = %q\nargs = ['mcp']\nrequired = true\nenv_vars = ['MILLRUN_HOME']\n", s.binary)
	must(t, errors.Join(err, settings.Close()))
	gittest.Write(t, s.repo, map[string]string{"plan.json": `{"tasks":[{"id":"T1","title":"Look","objective":"Name your tools"}]}`})

	out, _ := s.command(s.binary, "goal", "--plan", "plan.json", "--agent", "codex", "--permission", "full").CombinedOutput()
	var tools string
	for _, request := range model.Requests() {
		tools += strings.Join(request.ToolResults, " ")
	}
	if !strings.Contains(tools, "mcp__millrun__watch") || strings.Contains(tools, "mcp__millrun__implement") {
		t.Errorf("the agent has the tools %q, want watch and not implement\n%s", tools, out)
	}
}
