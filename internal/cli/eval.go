package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/eval"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

type evalFlags struct {
	id, html, export string
	workflows, bare  []string
	repeats          int
	cap              eval.Spend
	time             time.Duration
	validate, report bool
}

func (a *app) evalCommand() *cobra.Command {
	var f evalFlags
	command := &cobra.Command{
		Use:   "eval [SUITE]",
		Short: "Compare agents and models on tickets with hidden checks",
		Long: `Runs each ticket of a suite under every configuration, in throw-away clones and under a
spending cap, and judges each result with checks that the agents are not shown. Without
SUITE it uses a small one that ships with millrun. Run the same command again to go on
after an interruption: no finished trial is repeated.`,
		Example: `  millrun eval --workflow claude --bare claude --max-cost 20
  millrun eval suite.toml --validate
  millrun eval suite.toml --html report.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			err := a.evaluate(command.Context(), &f, args)
			if err == nil || errors.Is(err, syscall.EPIPE) || command.Context().Err() != nil {
				return err
			}
			return agent.AsError(err, record.IOFailed)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.workflows, "workflow", nil, "compare the whole workflow by `AGENT[:MODEL]` (repeatable)")
	flags.StringArrayVar(&f.bare, "bare", nil, "compare one bare turn by `AGENT[:MODEL]` (repeatable)")
	flags.IntVar(&f.repeats, "repeats", 0, "run each ticket `N` times under each configuration")
	flags.Float64Var(&f.cap.CostUSD, "max-cost", 0, "cap the whole evaluation at `USD`")
	flags.Int64Var(&f.cap.Tokens, "max-tokens", 0, "cap it at `N` tokens, if an agent's cost is unknown")
	flags.DurationVar(&f.time, "max-time", 0, "cap its runs' `TIME`, if an agent reports no usage")
	flags.StringVar(&f.id, "id", "", "`NAME` of the evaluation (default: one for each suite)")
	flags.StringVar(&f.html, "html", "", "write the page with charts to `FILE`")
	flags.BoolVar(&f.validate, "validate", false, "only show that the hidden checks tell right from wrong; calls no agent")
	flags.BoolVar(&f.report, "report", false, "only report on the evaluation as it stands")
	flags.StringVar(&f.export, "export", "", "only copy the shipped suite to `DIR`, as a start for your own")
	command.MarkFlagsMutuallyExclusive("validate", "report", "export")
	return command
}

func (a *app) evaluate(ctx context.Context, f *evalFlags, args []string) error {
	if f.export != "" {
		return a.exportSuite(f.export)
	}
	suite, err := a.evalSuite(f, args)
	if err != nil {
		return err
	}
	opts := &eval.Options{ID: f.id, Env: os.Environ()}
	if f.validate {
		return a.validateSuite(ctx, suite, opts)
	}
	var found *eval.Report
	if f.report {
		found, err = eval.Read(ctx, suite, opts)
	} else {
		a.narrateEval(opts)
		found, err = eval.Run(ctx, suite, opts)
	}
	if err != nil {
		return err
	}
	if !f.report && !found.Complete {
		a.status = exitWaiting
	}

	page := filepath.Join(found.Dir, "report.html")
	if f.html != "" {
		page = a.path(f.html)
	}
	var html bytes.Buffer
	if err := found.WritePage(context.WithoutCancel(ctx), &html); err != nil {
		return err
	}
	if err := os.WriteFile(page, html.Bytes(), 0o666); err != nil {
		return agent.Errorf(record.IOFailed, "%v", err).WithHint("the results are kept: add --report, with another --html")
	}
	if found.Stopped != nil && found.Stopped.Code == agent.Cancelled && !f.report {
		a.status = exitFailed
	}
	if a.json || a.stream != "" {
		return writeJSON(a, found)
	}
	return write(a.stdout, evalReport(found, page))
}

func (a *app) evalSuite(f *evalFlags, args []string) (suite *eval.Suite, err error) {
	if len(args) == 0 {
		suite, err = eval.Starter()
	} else {
		suite, err = eval.Load(a.path(args[0]))
	}
	if err != nil {
		return nil, err
	}
	for _, cast := range f.workflows {
		err = cmp.Or(err, suite.AddWorkflow(cast))
	}
	for _, cast := range f.bare {
		err = cmp.Or(err, suite.AddBare(cast))
	}
	suite.Repeats = cmp.Or(f.repeats, suite.Repeats)
	suite.Cap = eval.Spend{
		CostUSD: cmp.Or(f.cap.CostUSD, suite.Cap.CostUSD), Tokens: cmp.Or(f.cap.Tokens, suite.Cap.Tokens), TimeMS: cmp.Or(f.time.Milliseconds(), suite.Cap.TimeMS),
	}
	return suite, err
}

func (a *app) exportSuite(dir string) error {
	path, err := eval.Export(a.path(dir))
	if err != nil {
		return err
	}
	if a.json || a.stream != "" {
		return writeJSON(a, struct {
			Suite string `json:"suite"`
		}{path})
	}
	return write(a.stdout, text.Inert(fmt.Sprintf("wrote the suite; try it with: millrun eval %s --validate\n", shellWord(path))))
}

func (a *app) validateSuite(ctx context.Context, suite *eval.Suite, opts *eval.Options) error {
	plain := !a.json && a.stream == ""
	if plain {
		opts.OnProof = func(proof eval.Proof) { fmt.Fprintln(a.stdout, proofLine(proof)) }
	}
	validation, err := eval.Validate(ctx, suite, opts)
	if err != nil {
		return err
	}
	conclusion := "the checks tell right from wrong on every example\n"
	if !validation.OK {
		a.status, conclusion = exitFailed, "the suite cannot be run until that is mended\n"
	}
	if !plain {
		return writeJSON(a, validation)
	}
	return write(a.stdout, conclusion)
}

func proofLine(proof eval.Proof) string {
	if proof.Problem != "" {
		return text.Inert(fmt.Sprintf("FAIL  %s, on %s: %s", proof.Ticket, proof.On, strings.ReplaceAll(proof.Problem, "\n", "\n      ")))
	}
	if proof.On == "solution" {
		return fmt.Sprintf("ok    %s accepts its solution", proof.Ticket)
	}
	return text.Inert(fmt.Sprintf("ok    %s rejects its %s", proof.Ticket, strings.Replace(proof.On, "wrong ", "wrong solution ", 1)))
}

// narrateEval has progress told on stderr, or each trial printed as a line of the stream.
func (a *app) narrateEval(opts *eval.Options) {
	if a.stream != "" {
		opts.OnTrial = func(trial eval.Trial) { _ = writeJSON(a, trial) }
		return
	}
	opts.OnProof = func(proof eval.Proof) { fmt.Fprintln(a.stderr, proofLine(proof)) }
	opts.OnStart = func(slot eval.Slot, number, of int) {
		fmt.Fprintf(a.stderr, "trial %d of %d: %s by %s\n", number, of, slot.Ticket, text.Inert(slot.Configuration))
	}
	opts.OnTrial = func(trial eval.Trial) { fmt.Fprintln(a.stderr, " ", text.Inert(trial.String())) }
}

func evalReport(found *eval.Report, page string) string {
	var r report
	r.linef("evaluation %s: %s\n", found.ID, strings.ReplaceAll(found.Headline(), ". ", ".\n"))
	table := tabwriter.NewWriter(&r, 0, 0, 3, ' ', 0)
	for _, row := range found.Table() {
		fmt.Fprintln(table, text.Inert(strings.Join(row, "\t")))
	}
	_ = table.Flush() // It writes to memory.
	for _, c := range found.Comparisons {
		r.linef("\n%s\n  %s", c.Finding(), strings.Join(c.Evidence(), "\n  "))
	}
	r.linef("\n%s\n", strings.Join(found.Notes, "\n"))
	if found.Stopped != nil {
		r.field("stopped", found.Stopped.Message)
		r.field("next", found.Stopped.Hint)
	}
	r.field("page", page)
	r.field("patches", filepath.Join(found.Dir, "patches"))
	r.field("runs", "MILLRUN_HOME="+shellWord(found.Dir)+" millrun list")
	return r.String()
}
