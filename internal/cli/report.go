package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/internal/fspath"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// report builds text for a person. Nothing in it can act on a terminal.
type report struct{ strings.Builder }

func (r *report) linef(format string, args ...any) {
	r.WriteString(text.Inert(fmt.Sprintf(format, args...)) + "\n")
}

// field adds a labelled value, whose further lines stay under the first.
func (r *report) field(label, value string) {
	if value = strings.TrimSpace(value); value != "" {
		r.linef("  %-9s %s", label, strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", 12)))
	}
}

// outcomeReport says how a run stopped, and what to type next.
func outcomeReport(run *millrun.Run) string {
	var r report
	if run.Status == millrun.Queued {
		r.headline(run)
		for _, notice := range run.Notices {
			r.field("notice", notice)
		}
		r.next(run)
		return r.String()
	}
	if run.Kind == record.KindRun && run.Status == millrun.Succeeded {
		r.linef("run %s succeeded in %s · %s", run.ID, figure.Elapsed(run.ActiveMS), spending(run.Usage))
		return r.String()
	}
	r.headline(run)
	if run.Waiting != nil && run.Waiting.Step == "plan" {
		r.plan(run)
	}
	if run.Kind == record.KindGoal && run.Status == millrun.Succeeded && run.Commit == "" {
		r.field("answer", run.Output)
	}
	r.evidence(run)
	r.field("spent", figure.Elapsed(run.ActiveMS)+" · "+spending(run.Usage))
	r.next(run)
	return r.String()
}

// statusReport is everything about a run that fits on a screen.
func statusReport(run *millrun.Run) string {
	var r report
	r.headline(run)
	r.field(map[record.Kind]string{record.KindRun: "prompt", record.KindImplement: "ticket", record.KindGoal: "goal"}[run.Kind], run.Title)
	r.field("in", run.Dir)
	if run.Kind == record.KindRun {
		r.field("session", run.SessionID)
		r.field("answer", text.Cut(run.Output, 2000))
	} else {
		r.field("base", fmt.Sprintf("%s (%.12s)", run.Base.Ref, run.Base.Commit))
	}
	if _, err := os.Stat(run.Worktree); err == nil {
		r.field("worktree", run.Worktree)
	}
	if run.Plan != nil && run.Status != millrun.Succeeded {
		r.plan(run)
	}
	r.evidence(run)
	for _, notice := range run.Notices {
		r.field("notice", notice)
	}
	r.steps(run)
	r.next(run)
	return r.String()
}

// gateReport shows what an approval would cover.
func gateReport(run *millrun.Run) string {
	var r report
	r.linef("%s", run.Waiting.Message)
	if run.Waiting.Step == "plan" {
		r.plan(run)
	} else {
		r.evidence(run)
		r.field("see it", "millrun diff "+run.ID)
	}
	return r.String()
}

func (r *report) headline(run *millrun.Run) {
	switch {
	case run.AwaitsFindings():
		r.linef("run %s is waiting: %s", run.ID, strings.ReplaceAll(run.Waiting.Message, "\n", "\n  "))
	case run.Status == millrun.Waiting:
		r.linef("run %s is waiting for %s", run.ID, map[record.Need]string{
			record.NeedApproval: "your approval", record.NeedAnswer: "your answer", record.NeedRecovery: "recovery",
			record.NeedQuota: "a quota to reset", record.NeedBudget: "a higher budget",
			record.NeedEnvironment: "you to mend its environment", record.NeedOperator: "you to resume it",
		}[run.Waiting.For])
		if run.Waiting.For == record.NeedAnswer {
			r.field("question", run.Waiting.Message)
		} else {
			r.field("why", run.Waiting.Message)
		}
		if !run.Waiting.Until.IsZero() {
			r.field("resets", clock(run.Waiting.Until))
		}
	case run.Status == millrun.Queued:
		r.linef("run %s is queued, for `millrun serve` or a worker", run.ID)
	case run.Status == millrun.Cancelled:
		r.linef("run %s was cancelled", run.ID)
	case run.Status == millrun.Failed:
		r.linef("run %s failed (%s)", run.ID, string(run.Error.Code))
		r.field("why", run.Error.Message)
	case run.Status == millrun.Succeeded && run.Receipt != nil && !run.Verified:
		r.linef("run %s succeeded, but is NOT verified, since a check is red, is missing or ran no test", run.ID)
	case run.Status == millrun.Succeeded && run.Commit != "" && !run.Verified:
		r.linef("run %s succeeded, but is NOT verified, since it had no checks", run.ID)
	case run.Status == millrun.Succeeded:
		r.linef("run %s succeeded", run.ID)
	default:
		r.linef("run %s is %s", run.ID, run.Status)
	}
	if run.Error != nil {
		r.field("hint", run.Error.Hint)
	}
}

func (r *report) plan(run *millrun.Run) {
	plan := run.Plan
	r.graph(run)
	r.field("plan", plan.Proposal)
	r.field("design", plan.Design)
	for _, list := range []struct {
		label string
		items []string
	}{{"tasks", plan.Tasks}, {"criteria", plan.Criteria}, {"assumes", plan.Assumptions}} {
		var numbered strings.Builder
		for i, item := range list.items {
			fmt.Fprintf(&numbered, "%d. %s\n", i+1, item)
		}
		r.field(list.label, numbered.String())
	}
	r.field("must pass", strings.Join(plan.MustPass, ", "))
	r.field("checks", strings.Join(plan.Checks, "\n"))
	r.testChanges(plan.TestChanges)
}

func (r *report) steps(run *millrun.Run) {
	r.linef("")
	table := tabwriter.NewWriter(r, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  STEP\tSTATUS\tATTEMPTS\tTIME\tCALLS\tTOKENS\tCACHED\tCOST")
	calls := 0
	row := func(name, status, attempts string, ms int64, calls int, usage agent.Usage) {
		spent := "-\t-\t-\t-"
		if calls > 0 {
			spent = fmt.Sprintf("%d\t%s\t%s\t%s", calls, figure.Tokens(usage), figure.CachedTokens(usage), figure.Cost(usage))
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", name, status, attempts, figure.Elapsed(ms), spent)
	}
	for _, step := range run.Steps {
		calls += step.Calls
		if !housekeeping(step.ID) || step.Status != record.StepSucceeded {
			row(step.ID, string(step.Status), fmt.Sprint(len(step.Attempts)), step.DurationMS, step.Calls, step.Usage)
		}
	}
	row("total", "", "", run.ActiveMS, calls, run.Usage)
	table.Flush()
}

// next lists the commands that make sense now.
func (r *report) next(run *millrun.Run) {
	resume := "millrun resume " + run.ID
	var commands []string
	if run.Tree != run.Base.Tree {
		commands = append(commands, "millrun diff "+run.ID)
	}
	switch wait := run.Waiting; {
	case run.Status.UnderWay():
		commands = []string{"millrun replay " + run.ID + " --follow", "millrun cancel " + run.ID}
	case run.Status == millrun.Succeeded && run.Branch == "":
		return
	case run.Unresumable != nil:
		r.linef("\n%v", run.Unresumable)
		return
	case run.Status == millrun.Succeeded:
		commands = append(commands, deliveryCommands(run)...)
	case wait == nil && run.Error != nil && (run.Error.Code == record.NoProgress || run.Error.Code == record.AttemptsExhausted):
		commands = append(commands, "millrun steer "+run.ID+" TEXT", resume)
	case wait == nil:
		commands = append(commands, resume)
	case run.AwaitsFindings():
		accept := []string{resume}
		for _, finding := range run.Findings {
			if !finding.Accepted {
				accept = append(accept, finding.ID)
			}
		}
		commands = append(commands, strings.Join(accept, " --accept "), resume+" --reject verify --note TEXT")
	case wait.For == record.NeedAnswer:
		commands = append(commands, resume+" --answer TEXT")
	case wait.For == record.NeedApproval:
		commands = append(commands, resume+" --approve "+wait.Step, resume+" --reject "+wait.Step+" --note TEXT")
	case wait.For == record.NeedRecovery && wait.Step == "developer":
		commands = []string{"millrun diff " + run.ID, resume + " --recover developer", resume + " --recover developer --discard"}
	case wait.For == record.NeedRecovery && wait.Step == "agent":
		commands = append(commands, resume+" --recover agent")
	case wait.For == record.NeedRecovery && run.Kind == record.KindGoal:
		commands = []string{"millrun diff " + run.ID + "/TASK", resume + " --recover all", resume + " --recover all --discard"}
	case wait.For == record.NeedQuota:
		commands = append(commands, resume+" --wait")
	case wait.For == record.NeedBudget:
		commands = append(commands, resume+higherBudget(run))
	default:
		commands = append(commands, resume)
	}
	r.linef("\nnext:\n%s", indent(strings.Join(commands, "\n")))
}

// higherBudget returns the flags that would double each limit that is used up.
func higherBudget(run *millrun.Run) (flags string) {
	limits, used := run.Settings.Limits, run.Usage.Known()
	if run.Error != nil && run.Error.Code == agent.Timeout {
		return " --timeout " + figure.Elapsed(2*max(run.ActiveMS, limits.TimeoutMS))
	}
	if limits.Turns > 0 {
		flags += fmt.Sprint(" --max-turns ", max(2*run.Turns, limits.Turns))
	}
	if limits.Tokens > 0 {
		flags += fmt.Sprint(" --max-tokens ", max(2*used.Tokens(), limits.Tokens))
	}
	if limits.CostUSD > 0 {
		flags += fmt.Sprintf(" --max-cost %.3g", max(2*(used.CostUSD+run.PresumedUSD), limits.CostUSD))
	}
	return flags
}

// gitIn returns how to call git for a repository from where the person stands.
func gitIn(root string) string {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	if fspath.Holds(root, here) {
		return "git"
	}
	return "git -C " + shellWord(root)
}
