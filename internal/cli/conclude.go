package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

func runStatus(run *millrun.Run) int {
	switch run.Status {
	case millrun.Succeeded, millrun.Queued:
		return exitOK
	case millrun.Waiting:
		return exitWaiting
	}
	return exitFailed
}

// summarise ends a run's stream, if that was asked for.
func (a *app) summarise(run *millrun.Run) error {
	if a.stream == "" || !a.diagnostics {
		return nil
	}
	return writeJSON(a, streamSummary{
		SchemaVersion: "millrun.summary.v1", Type: "run_summary", ID: run.ID, Status: run.Status, Waiting: run.Waiting,
		Error: run.Error, Usage: run.Usage, ActiveMS: run.ActiveMS, Notices: run.Notices,
	})
}

// conclude prints how a run that this process drove has stopped.
func (a *app) conclude(run *millrun.Run) error {
	a.status = runStatus(run)
	err := a.summarise(run)
	switch {
	case a.json:
		return errors.Join(err, writeJSON(a, run))
	case a.stream != "":
		fmt.Fprint(a.stderr, outcomeReport(run))
		return err
	case run.Kind == record.KindRun:
		return a.printAnswer(run)
	}
	_, err = fmt.Fprint(a.stdout, "\n"+outcomeReport(run))
	return err
}

// streamSummary is the line that --diagnostics adds to a stream.
type streamSummary struct {
	SchemaVersion string        `json:"schemaVersion"`
	Type          string        `json:"type"`
	ID            string        `json:"id"`
	Status        record.Status `json:"status"`
	Waiting       *record.Wait  `json:"waiting"`
	Error         *agent.Error  `json:"error"`
	Usage         agent.Usage   `json:"usage"`
	ActiveMS      int64         `json:"activeMs"`
	Notices       []string      `json:"notices,omitempty"`
}

// printAnswer keeps standard output for an in-place run's answer alone.
func (a *app) printAnswer(run *millrun.Run) error {
	defer fmt.Fprint(a.stderr, outcomeReport(run))
	if run.Status != millrun.Succeeded || run.Output == "" {
		return nil
	}
	answer := strings.TrimSuffix(run.Output, "\n")
	if isTerminal(a.stdout) {
		answer = text.Inert(answer)
	}
	_, err := fmt.Fprintln(a.stdout, answer)
	return err
}
