package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
)

const groupAgents = "agents"

func (a *app) agentsCommand() *cobra.Command {
	var opts millrun.DetectOptions
	command := &cobra.Command{
		Use:   "agents [NAME...]",
		Short: "Show each agent's version, login, billing route and models",
		Long: `Probes the agents in parallel, and calls no model. "logged in" means that there are
credentials; millrun smoke shows whether they are accepted. Name agents to see their models and capabilities.`,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, names []string) error {
			opts.Agents = names
			if a.stream != "" {
				return a.streamAgents(ctx, rt, &opts)
			}
			agents, err := rt.Detect(ctx, &opts)
			switch {
			case err != nil:
				return err
			case a.json:
				return writeJSON(a, struct {
					Agents []millrun.AgentInfo `json:"agents"`
				}{agents})
			case len(names) > 0:
				return write(a.stdout, agentsTable(agents)+agentDetails(agents))
			}
			return write(a.stdout, agentsTable(agents))
		}),
	}
	command.Flags().BoolVar(&opts.Refresh, "refresh", false, "probe again, even if nothing seems to have changed")
	return command
}

func (a *app) streamAgents(ctx context.Context, rt *millrun.Runtime, opts *millrun.DetectOptions) error {
	for info, err := range rt.DetectStream(ctx, opts) {
		if err == nil {
			err = writeJSON(a, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func agentsTable(agents []millrun.AgentInfo) string {
	var r, notes report
	table := tabwriter.NewWriter(&r, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGENT\tSTATUS\tVERSION\tLOGIN\tBILLING\tMODELS\tPATH")
	for _, info := range agents {
		status, models := "ok", ""
		if len(info.Models) > 0 {
			models = fmt.Sprint(len(info.Models))
		}
		cells := []string{info.Version, words(info.Login), billing(info.Billing), models, info.Path}
		if problem := info.Problem; problem != nil {
			status = string(problem.Class)
			notes.linef("%s: %s\n%s", info.Name, problem.Message, indent(problem.Hint))
			if problem.Class == millrun.NotInstalled {
				clear(cells)
			}
		}
		if info.Notice != "" {
			notes.linef("notice: %s", info.Notice)
		}
		row := []string{text.Line(info.Name, 64), status}
		for _, cell := range cells {
			row = append(row, cmp.Or(text.Line(cell, 300), "-"))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A builder never fails.
	if notes.Len() > 0 {
		r.WriteString("\n" + notes.String())
	}
	return r.String()
}

func agentDetails(agents []millrun.AgentInfo) string {
	var r report
	for _, info := range agents {
		r.linef("\n%s", info.Name)
		r.field("can", capabilities(info.Capabilities))
		r.field("models", cmp.Or(strings.Join(info.Models, "\n"), "unknown"))
	}
	return r.String()
}

func capabilities(can agent.Capabilities) string {
	var names []string
	for _, c := range []struct {
		has  bool
		name string
	}{
		{can.Resume, "resume"}, {can.StructuredOutput, "structured output"}, {can.Usage, "usage"}, {can.Cost, "cost"},
		{can.NativeCaps, "native caps"}, {can.ReadOnly, "read-only"}, {can.Model, "model"}, {can.Effort, "effort"}, {can.MCP, "MCP"},
	} {
		if c.has {
			names = append(names, c.name)
		}
	}
	return strings.Join(names, ", ")
}

func billing(b agent.Billing) string {
	route := words(b.Route)
	if b.Route == agent.RouteAPIKey {
		route = "API key"
	}
	if b.Endpoint != "" {
		route = b.Endpoint
	}
	if b.Variable != "" {
		route += " (" + b.Variable + ")"
	}
	return route
}

func words[T ~string](name T) string { return strings.ReplaceAll(string(name), "_", " ") }
