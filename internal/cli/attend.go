package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// attendance is what the command does when the run that it drives has to wait.
type attendance struct {
	wait    bool
	noInput bool
}

// What --wait does when nobody says how long the trouble will last.
const (
	unknownReset = 15 * time.Minute
	outagePause  = 2 * time.Minute
	mostOutages  = 30
)

func (how *attendance) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&how.wait, "wait", false, "sleep through a spent quota, or up to an hour of a provider's outage, rather than exit")
	flags.BoolVar(&how.noInput, "no-input", false, "never ask on the terminal; exit with 2 instead")
}

// driving is a call that drives a run.
type driving func(millrun.Watch) (*millrun.Run, error)

// attend drives a run, showing its progress, and prints the outcome.
func (a *app) attend(ctx context.Context, rt *millrun.Runtime, how attendance, begin driving) error {
	run, err := a.stayWith(ctx, rt, how, a.watching, begin)
	if err != nil {
		return err
	}
	return a.conclude(run)
}

// stayWith drives a run for as long as this process can give it what it waits for.
func (a *app) stayWith(ctx context.Context, rt *millrun.Runtime, how attendance, watching func(driving) (*millrun.Run, error), begin driving) (*millrun.Run, error) {
	run, err := watching(begin)
	interactive := !how.noInput && !a.wantsDocuments() && isTerminal(a.stderr)
	for outages := 0; err == nil; {
		var next *millrun.ResumeOptions
		switch {
		case how.wait && run.Status == millrun.Failed && run.Error.Retryable && outages < mostOutages:
			outages++
			next, run = a.sleepOut(ctx, rt, run, time.Now().Add(outagePause), "the provider to recover")
		case run.Status != millrun.Waiting:
		case how.wait && run.Error != nil && run.Error.Code == record.ForgeUnavailable && outages < mostOutages:
			outages++
			next, run = a.sleepOut(ctx, rt, run, cmp.Or(run.Waiting.Until, time.Now().Add(outagePause)), "the remote to recover")
		case how.wait && run.Waiting.For == record.NeedQuota:
			until := run.Waiting.Until
			if !until.After(time.Now()) {
				until = time.Now().Add(unknownReset)
			}
			next, run = a.sleepOut(ctx, rt, run, until, "the quota to reset")
		case interactive && canAsk(a.stdin):
			next = a.consult(ctx, run)
		}
		if next == nil {
			break
		}
		id, spent := run.ID, *run.InvocationUsage
		if run.Waiting != nil {
			next.WaitID = run.Waiting.ID
		}
		if run, err = watching(func(watch millrun.Watch) (*millrun.Run, error) {
			next.Watch = watch
			return rt.Resume(ctx, id, next)
		}); err == nil {
			run.InvocationUsage = new(spent.Add(*run.InvocationUsage))
		}
	}
	return run, err
}

// watching makes one driving call with the progress display up.
func (a *app) watching(call driving) (*millrun.Run, error) {
	display := newProgress(a.stderr)
	defer display.close()
	watch := millrun.Watch{OnEvent: display.show, OmitText: true}
	if a.stream != "" {
		watch.JSONL = a.stdout
		display.plain()
	}
	return call(watch)
}

// sleepOut waits until a moment. It returns no options if the person, here or in
// another process, has touched the run meanwhile other than to steer it.
func (a *app) sleepOut(ctx context.Context, rt *millrun.Runtime, run *millrun.Run, until time.Time, what string) (*millrun.ResumeOptions, *millrun.Run) {
	// The wall clock, unlike a timer, goes on while a laptop sleeps.
	until = until.Round(0)
	fmt.Fprintf(a.stderr, "sleeping until %s, for %s\n", clock(until), what)
	for time.Now().Before(until) {
		if pause.For(ctx, min(time.Until(until), time.Second)) != nil {
			return nil, run
		}
		if now, err := rt.Get(ctx, run.ID); err == nil && (now.Status != run.Status || now.Waiting != nil && now.Waiting.ID != run.Waiting.ID) {
			now.InvocationUsage = run.InvocationUsage
			return nil, now
		}
	}
	return &millrun.ResumeOptions{}, run
}

// consult offers to settle a question or an approval on the terminal. It returns
// nil if the person leaves it for later.
func (a *app) consult(ctx context.Context, run *millrun.Run) *millrun.ResumeOptions {
	ask := func(prompt string) string {
		// What was typed before the question was seen is no answer to it.
		takeTyped(a.stdin)
		fmt.Fprint(a.stderr, prompt)
		typed := make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(a.stdin).ReadString('\n')
			typed <- line
		}()
		select {
		case line := <-typed:
			// The rest of a paste belongs to the answer, not to the next prompt or the shell.
			return strings.TrimSpace(line + takeTyped(a.stdin))
		case <-ctx.Done():
			fmt.Fprintln(a.stderr)
			return ""
		}
	}
	switch wait := run.Waiting; wait.For {
	case record.NeedAnswer:
		fmt.Fprintf(a.stderr, "\nThe %s asks:\n%s\n", wait.Step, indent(text.Inert(wait.Message)))
		if answer := ask("Your answer (or Enter to leave it for later): "); answer != "" {
			return &millrun.ResumeOptions{Answer: answer}
		}
	case record.NeedApproval:
		fmt.Fprint(a.stderr, "\n"+gateReport(run))
		for {
			switch strings.ToLower(ask("Approve? [y]es, [n]o with a note, or Enter for later: ")) {
			case "":
				return nil
			case "y", "yes":
				return &millrun.ResumeOptions{Approve: []string{wait.Step}}
			case "n", "no":
				if note := ask("What should change? "); note != "" {
					return &millrun.ResumeOptions{Reject: wait.Step, Note: note}
				}
			}
		}
	}
	return nil
}
