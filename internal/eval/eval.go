package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// Options says where and how an evaluation is kept and run.
type Options struct {
	// ID names the evaluation; [Suite.Name] by default.
	ID string
	// Env and Backoff are as in [millrun.Options], but Env must be set.
	Env     []string
	Backoff []time.Duration
	// OnProof hears of each step of the validation.
	OnProof func(Proof)
	// OnStart hears of each trial before its agent is called, with its place in the whole.
	OnStart func(slot Slot, number, of int)
	// OnTrial hears of each trial once it is recorded.
	OnTrial func(Trial)
}

// parent returns the folder that holds all evaluations.
func (o *Options) parent(ctx context.Context) (string, error) {
	home := config.Home(o.Env)
	dir, err := filepath.Abs(filepath.Join(home, "evals"))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err != nil || home == "" {
		// A runtime knows how to make the home private, or why there can be none.
		runtime, err := millrun.Open(ctx, &millrun.Options{Env: o.Env})
		if err != nil {
			return "", err
		}
		if err := errors.Join(runtime.Close(), os.MkdirAll(dir, 0o700)); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(dir)
}

func (o *Options) folder(ctx context.Context, suite *Suite) (string, error) {
	id := cmp.Or(o.ID, suite.Name)
	if !validName(id) {
		return "", agent.Errorf(record.InvalidInput, "%q cannot name an evaluation", id).WithHint("use %s", nameForm)
	}
	parent, err := o.parent(ctx)
	return filepath.Join(parent, id), err
}

// Read reports on an evaluation as it stands, without disturbing a live one.
func Read(ctx context.Context, suite *Suite, opts *Options) (*Report, error) {
	dir, err := opts.folder(ctx, suite)
	if err != nil {
		return nil, err
	}
	l, err := readLedger(dir)
	if err != nil {
		return nil, err
	}
	if l == nil {
		return nil, agent.Errorf(record.NotFound, "there is no evaluation called %s", filepath.Base(dir)).WithHint("they are kept in %s", filepath.Dir(dir))
	}
	return l.report(dir), nil
}

// evaluation is one process's work on a suite. Its folder is its runtime's home
// too, which keeps the trials apart from the user's own runs.
type evaluation struct {
	*lab
	suite   *Suite
	opts    *Options
	runtime *millrun.Runtime
	ledger  *ledger
}

// Run performs the trials that an evaluation still lacks. Whatever can be refused
// is refused before an agent is called. Running out of the cap, an outage and the
// end of ctx are not errors: see [Report.Stopped], and call it again.
func Run(ctx context.Context, suite *Suite, opts *Options) (*Report, error) {
	if err := suite.checkRunnable(); err != nil {
		return nil, err
	}
	dir, err := opts.folder(ctx, suite)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "eval.lock"))
	if held, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, agent.Errorf(record.Busy, "another process is running the evaluation %s", filepath.Base(dir)).WithHint("to see how it stands, add --report")
	}
	defer lock.Close()

	e := &evaluation{suite: suite, opts: opts}
	if e.lab, err = newLab(ctx, suite, dir, opts.Env); err != nil {
		return nil, err
	}
	if err := errors.Join(proc.Reap(ctx, e.tag()), e.remove(ctx, filepath.Join(dir, judgeFolder))); err != nil {
		return nil, err
	}
	if err := e.begin(ctx); err != nil {
		return nil, err
	}
	if e.runtime, err = millrun.Open(ctx, &millrun.Options{Home: dir, Env: opts.Env, Backoff: opts.Backoff}); err != nil {
		return nil, err
	}
	defer e.runtime.Close()
	stopped, err := e.runPairs(ctx)
	if ctx.Err() != nil && (stopped != nil || err != nil) {
		stopped, err = agent.Errorf(agent.Cancelled, "interrupted").WithHint("run the same command to go on"), nil
	}
	if err != nil {
		return nil, err
	}
	e.ledger.Stopped = stopped
	return e.ledger.report(dir), e.ledger.write(dir)
}

// begin opens the ledger: a new one for a suite that passes validation, or the
// old one if its terms still hold.
func (e *evaluation) begin(ctx context.Context) (err error) {
	s := e.suite
	fresh := &ledger{Version: ledgerVersion, Repeats: s.Repeats, Cap: s.Cap}
	if e.ledger, err = readLedger(e.dir); err != nil {
		return err
	}
	if e.ledger == nil {
		fresh.Share, err = s.trialShare()
	} else if fresh.Share = e.ledger.Share; !s.Cap.covers(fresh.Share) {
		err = agent.Errorf(record.InvalidInput, "each trial so far was held to %s, so the cap cannot be in another measure now", fresh.Share).WithHint("start afresh with --id NAME")
	}
	if err != nil {
		return err
	}
	if err := e.admit(ctx, fresh); err != nil {
		return err
	}
	if e.ledger != nil {
		e.ledger.Cap, e.ledger.Stopped = s.Cap, nil
		if err := e.ledger.checkTerms(fresh.Terms); err != nil {
			return err
		}
		return e.ledger.write(e.dir)
	}
	validation, err := e.validate(ctx, s, e.opts.OnProof)
	if err != nil {
		return err
	}
	if err := validation.refusal(s.source); err != nil {
		return err
	}
	e.ledger = fresh
	return fresh.write(e.dir)
}

// admit queues each ticket under each configuration in a runtime that drives
// nothing. That brings out every refusal, and the settings that each run would
// have once the user's and the repository's files are laid under the suite's.
func (e *evaluation) admit(ctx context.Context, l *ledger) (err error) {
	rehearsal, err := millrun.Open(ctx, &millrun.Options{Memory: true, Env: e.env})
	if err != nil {
		return err
	}
	dir := filepath.Join(e.dir, judgeFolder)
	defer func() {
		_ = rehearsal.Close() // It has nothing to keep, and its repositories are gone.
		err = errors.Join(err, os.RemoveAll(dir))
	}()

	l.Terms = map[string]string{"the repeats": fmt.Sprint(l.Repeats), "the trials' budget": e.suite.share.String()}
	for i, t := range e.suite.tickets {
		l.Tickets, l.Terms["ticket "+t.name] = append(l.Tickets, t.name), digest(t, t.commit, t.start, t.hidden)
		if t.solution == nil {
			l.Unproven = append(l.Unproven, t.name)
		}
		repo, err := e.clone(ctx, t, dir)
		if err != nil {
			return err
		}
		for _, c := range e.suite.configurations {
			run, err := c.start(ctx, rehearsal, t, launch{dir: repo.Root, share: l.Share, queue: true})
			if refusal := agent.AsError(err, record.InvalidInput); refusal != nil {
				refusal.Message = fmt.Sprintf("configuration %s, on ticket %s: %s", c.name, t.name, refusal.Message)
				if refusal.Code == agent.Unsupported && (l.Share.CostUSD > 0 || l.Share.Tokens > 0) {
					refusal.Hint += "\n  Every configuration is held to the same cap, so " + capHint
				}
				return refusal
			}
			settings, term := run.Settings, "configuration "+c.name
			roles, definitions, prices := map[string]record.Role{}, map[string]config.Agent{}, map[string]config.Price{}
			for name, role := range settings.Roles {
				definition := e.user.Agents[role.Agent]
				role.Model, role.Effort = cmp.Or(role.Model, definition.Model), cmp.Or(role.Effort, definition.Effort)
				roles[name], definitions[name], prices[name] = role, definition, e.user.Prices[cmp.Or(role.Model, role.Agent)]
			}
			if i == 0 {
				l.Configurations = append(l.Configurations, Contender{c.name, c.Bare, roles})
			}
			l.Terms[term] = digest(l.Terms[term], c, roles, definitions, prices, settings.Limits, settings.Floors, settings.Gates, settings.Checks, settings.Setup)
		}
	}
	// The order gives each trial its number, and decides which configuration goes first.
	order := slices.Clone(l.Tickets)
	for _, c := range l.Configurations {
		order = append(order, c.Name)
	}
	l.Terms["the list of tickets and configurations"] = digest(order)
	return nil
}

func digest(parts ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(parts) // Plain data with finite numbers always encodes.
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// runPairs runs each ticket once before any is repeated. The configuration that
// goes first changes from ticket to ticket, and from one repeat to the next.
func (e *evaluation) runPairs(ctx context.Context) (stopped *agent.Error, _ error) {
	configurations, number := e.suite.configurations, 0
	for repeat := range e.suite.Repeats {
		for i, t := range e.suite.tickets {
			var pair []*trial
			for j := range configurations {
				c := configurations[(repeat+i+j)%len(configurations)]
				number++
				pair = append(pair, &trial{evaluation: e, ticket: t, configuration: c, slot: Slot{t.name, c.name, repeat + 1}, number: number})
			}
			if stopped, err := e.runPair(ctx, pair); stopped != nil || err != nil {
				return stopped, err
			}
		}
	}
	return nil, nil
}

// runPair starts only if the cap has room for every trial that the pair lacks,
// and then goes on to its end: to stop half way would drop just those tickets on
// which the first configuration was dear.
func (e *evaluation) runPair(ctx context.Context, pair []*trial) (stopped *agent.Error, _ error) {
	for _, t := range pair {
		if err := t.recover(ctx); err != nil {
			return nil, err
		}
	}
	l := e.ledger
	pair = slices.DeleteFunc(pair, func(t *trial) bool { return l.finished(t.slot) })
	if len(pair) > 0 && !l.spent().plus(len(pair), l.Share).within(l.Cap) {
		return agent.Errorf(agent.LimitReached, "the cap of %s has no room for %s at %s each", l.Cap, counted(len(pair), "more trial"), l.Share).
			WithHint("run it again with a higher cap; each trial's share stays the same unless you start afresh with --id NAME"), nil
	}
	for _, t := range pair {
		result, err := t.perform(ctx)
		if err != nil {
			return nil, err
		}
		if result.Outcome == Void {
			cause := *result.Error
			cause.Message = fmt.Sprintf("%s could not finish %s, which is not held against it: %s", t.slot.Configuration, t.slot.Ticket, cause.Message)
			return cause.WithHint("once that is over or mended, run the same command to go on"), nil
		}
	}
	return nil, nil
}
