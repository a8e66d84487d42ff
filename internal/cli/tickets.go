package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// severalTickets reads all the tickets before any run starts.
func (a *app) severalTickets(args, files []string) (tickets []string, err error) {
	if len(args) > 0 && len(files) > 0 {
		return nil, usagef("give the tickets either as arguments or with -f, not both")
	}
	if count := len(args) + len(files); count > config.MaxList {
		return nil, usagef("there are %d tickets; the limit is %d", count, config.MaxList)
	}
	for _, arg := range args {
		// An unquoted sentence must not start a paid run for each of its words.
		if len(strings.Fields(arg)) < 2 && !millrun.IsIssueURL(arg) {
			return nil, usagef("there are %d arguments, and %q is too short to be a ticket of its own", len(args), text.Line(arg, 80)).
				WithHint("put each ticket in quotes, or in a file and pass -f FILE")
		}
	}
	tickets = args
	for _, file := range files {
		ticket, err := a.readFile(file, millrun.MaxTicket)
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(ticket) == "" {
			return nil, usagef("the ticket in %s is empty", file)
		}
		tickets = append(tickets, ticket)
	}
	return tickets, nil
}

// batch is several tickets, each a run of its own.
type batch struct {
	*app

	rt   *millrun.Runtime
	opts millrun.ImplementOptions
	how  attendance
	// streaming keeps the runs' lines of JSON whole.
	streaming sync.Mutex
}

// ticketResult is a run, or why a ticket has none.
type ticketResult struct {
	Ticket string       `json:"ticket"`
	Run    *millrun.Run `json:"run"`
	Error  *agent.Error `json:"error"`
}

func (b *batch) Write(lines []byte) (int, error) {
	b.streaming.Lock()
	defer b.streaming.Unlock()
	return b.stdout.Write(lines)
}

func (b *batch) implement(ctx context.Context, args, files []string, concurrency int) error {
	tickets, err := b.severalTickets(args, files)
	if err != nil {
		return err
	}
	if b.opts.Change != "" {
		return usagef("--change is the plan of one ticket, not of %d", len(tickets))
	}
	if concurrency < 1 {
		return usagef("--concurrency must be above 0")
	}
	results := make([]ticketResult, len(tickets))
	var runs errgroup.Group
	runs.SetLimit(concurrency)
	for i, ticket := range tickets {
		opts := b.opts
		if opts.ID != "" {
			opts.ID = fmt.Sprintf("%s-%d", opts.ID, i+1)
		}
		runs.Go(func() error {
			run, err := b.one(ctx, ticket, opts)
			results[i] = ticketResult{Ticket: fmt.Sprint("ticket ", i+1), Run: run, Error: agent.AsError(err, record.IOFailed)}
			if i < len(files) {
				results[i].Ticket = files[i]
			}
			return nil
		})
	}
	return errors.Join(runs.Wait(), b.conclude(results))
}

// one drives a ticket's run. It asks nothing on the terminal, which the others share.
func (b *batch) one(ctx context.Context, ticket string, opts millrun.ImplementOptions) (*millrun.Run, error) {
	if ctx.Err() != nil {
		return nil, agent.Errorf(agent.Cancelled, "interrupted before it started")
	}
	return b.stayWith(ctx, b.rt, attendance{wait: b.how.wait, noInput: true}, b.labelling, func(watch millrun.Watch) (*millrun.Run, error) {
		opts.Watch = watch
		return b.rt.Implement(ctx, ticket, &opts)
	})
}

// labelling makes one driving call, with the run's id before each line of its progress.
func (b *batch) labelling(call driving) (*millrun.Run, error) {
	watch := millrun.Watch{OmitText: true, OnEvent: func(event millrun.Event) {
		if line := plainLine(&event); line != "" {
			fmt.Fprintf(b.stderr, "[%s] %s\n", event.Scope.ID, line)
		}
	}}
	if b.stream != "" {
		watch.JSONL = b
	}
	return call(watch)
}

// conclude prints every result, and exits as the worst of them would.
func (b *batch) conclude(results []ticketResult) (err error) {
	worsening := []int{exitOK, exitWaiting, exitFailed, exitUsage}
	worst := 0
	var r report
	for _, result := range results {
		r.linef("")
		if result.Run == nil {
			worst = max(worst, slices.Index(worsening, refusalStatus(result.Error.Code)))
			r.linef("%s: %v", result.Ticket, result.Error)
			continue
		}
		worst = max(worst, slices.Index(worsening, runStatus(result.Run)))
		r.linef("%s: %s", result.Ticket, result.Run.Title)
		r.WriteString(outcomeReport(result.Run))
		err = errors.Join(err, b.summarise(result.Run))
	}
	b.status = worsening[worst]
	out := b.stdout
	switch {
	case b.json:
		return errors.Join(err, writeJSON(b.app, struct {
			Results []ticketResult `json:"results"`
		}{results}))
	case b.stream != "":
		out = b.stderr
	}
	_, failure := fmt.Fprint(out, r.String())
	return errors.Join(err, failure)
}
