package step

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrun/millrun/internal/flow"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/guard"
	"github.com/millrun/millrun/record"
)

// lab runs a run's checks on any tree, in the clean room. It implements [guard.Lab].
type lab struct {
	*work

	toolchain string
	// turn is the repository's turn to run checks, taken at the first that needs it.
	turn *flock.Flock
}

func (w *work) openLab() *lab {
	return &lab{work: w, toolchain: check.Toolchain(w.State.Checks(), w.Roster.Env)}
}

func (l *lab) close() {
	if l.turn != nil {
		l.turn.Close()
	}
}

// takeTurn waits until no other run of this repository is running its checks:
// two test suites would meet on the same port or database.
func (l *lab) takeTurn(ctx context.Context) error {
	if l.turn != nil || l.State.Settings.ParallelChecks {
		return nil
	}
	l.turn = flock.New(filepath.Join(l.Home, "locks", ".checks-"+hash(l.Repo.GitDir)))
	if err := os.MkdirAll(filepath.Dir(l.turn.Path()), 0o700); err != nil {
		return err
	}
	if free, err := l.turn.TryLock(); free || err != nil {
		return err
	}
	l.Emit(agent.Event{Type: agent.Status, Name: "command", Message: "(waiting for another run's checks to end)"})
	ctx, cancel, err := l.withinBudget(ctx)
	if err != nil {
		return err
	}
	defer cancel()
	_, err = l.turn.TryLockContext(ctx, 20*time.Millisecond)
	return err
}

// Run implements [guard.Lab].
func (l *lab) Run(ctx context.Context, tree string) ([]check.Report, error) {
	if err := l.takeTurn(ctx); err != nil {
		return nil, err
	}
	broken, err := l.enterCleanRoom(ctx, tree)
	if err != nil {
		return nil, err
	}
	var reports []check.Report
	for _, command := range l.State.Checks() {
		var report check.Report
		if broken != nil {
			report.CheckResult, report.Broken = *broken, true
			report.Command, report.Excerpt = command, "set-up failed: "+broken.Command+"\n"+broken.Excerpt
		} else if report, err = runIn(ctx, l.work, l.cleanRoom(), command, (*check.Runner).Check); err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	// In verify an unchanged repository stands beside changed ones, which is not its baseline.
	if l.whole == nil || tree != l.State.Base.Tree || l.Step == flow.Baseline {
		l.remember(tree, reports)
	}
	return reports, nil
}

// Recall implements [guard.Lab].
func (l *lab) Recall(ctx context.Context, tree string) ([]check.Report, error) {
	if reports := l.remembered(tree); reports != nil {
		return reports, nil
	}
	// The run whose turn it is may be checking this very tree.
	if err := l.takeTurn(ctx); err != nil {
		return nil, err
	}
	if reports := l.remembered(tree); reports != nil {
		return reports, nil
	}
	return l.Run(ctx, tree)
}

// Results returns the folder in which green results are kept for later runs.
func Results(home string) string { return filepath.Join(home, "results") }

// memory returns where a tree's reports are kept: green ones for every run, and
// the run's own, which may be red through the machine's fault.
func (l *lab) memory(tree string) (shared, own string) {
	settings := l.State.Settings
	// What a repository's checks do may depend on those beside it.
	if l.whole != nil && tree == l.State.Base.Tree {
		tree += l.whole.Base.Tree
	} else if l.whole != nil {
		tree += l.whole.Tree
	}
	name := hash(fmt.Sprintf("%q", []string{l.Repo.GitDir, tree, l.toolchain, fmt.Sprintf("%q %q %s %q", l.State.Checks(), settings.Setup, settings.SetupFrom, settings.Copy)}))
	return filepath.Join(Results(l.Home), name), filepath.Join(Folder(l.Home, l.State), "results", name)
}

// remember is best effort: what is not remembered is run again.
func (l *lab) remember(tree string, reports []check.Report) {
	encoded, err := json.Marshal(reports)
	if err != nil || missingTool(reports) != nil {
		return
	}
	shared, own := l.memory(tree)
	paths := []string{own, shared}
	if slices.ContainsFunc(reports, func(report check.Report) bool { return guard.Summarise(report).Status != record.CheckPassed }) {
		paths = paths[:1]
	}
	for _, path := range paths {
		_ = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, encoded, 0o600))
	}
}

func (l *lab) remembered(tree string) []check.Report {
	shared, own := l.memory(tree)
	for _, path := range []string{own, shared} {
		var reports []check.Report
		// A file that a crash cut short does not decode.
		if encoded, err := os.ReadFile(path); err == nil && json.Unmarshal(encoded, &reports) == nil && len(reports) == len(l.State.Checks()) {
			return reports
		}
	}
	return nil
}

// rebaseline runs the checks on the base if its reports came from another run,
// and reports whether they do anything else now: a service may have gone down.
func (l *lab) rebaseline(ctx context.Context) (changed bool, err error) {
	base := l.State.Base.Tree
	if _, own := l.memory(base); l.whole != nil || fileExists(own) {
		return false, nil
	}
	before := l.remembered(base)
	now, err := l.Run(ctx, base)
	return err == nil && !slices.EqualFunc(before, now, func(a, b check.Report) bool { return a.Status == b.Status && slices.Equal(a.Tests, b.Tests) }), err
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// enterCleanRoom makes the clean room hold exactly one tree, set up. See
// [work.makeReady] for what it returns.
func (w *work) enterCleanRoom(ctx context.Context, tree string) (broken *record.CheckResult, err error) {
	room, base := w.cleanRoom(), w.State.Base
	created, err := w.ensure(ctx, room, base.Tree)
	if err != nil {
		return nil, err
	}
	if built := room.Mark(buildsMark); built != "" && built != tree {
		if err := errors.Join(room.SetMark(setupMark, "stale"), room.ForgetBuilt(ctx)); err != nil {
			return nil, err
		}
	}
	commit := base.Commit
	if tree != base.Tree {
		if commit, err = w.commitOf(ctx, tree); err != nil {
			return nil, err
		}
	}
	if !created || commit != base.Commit {
		if err := room.Reset(ctx, commit); err != nil {
			return nil, err
		}
	}
	return w.makeReady(ctx, room, tree)
}

func hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:16])
}

func missingTool(reports []check.Report) *agent.Error {
	at := slices.IndexFunc(reports, func(report check.Report) bool { return report.Status == record.CheckUnavailable })
	if at < 0 {
		return nil
	}
	return agent.Errorf(record.SetupFailed, "a tool is missing for the check: %s\n%.1500s", reports[at].Command, reports[at].Excerpt).
		WithHint("install it and resume, or give other checks with --check CMD")
}
