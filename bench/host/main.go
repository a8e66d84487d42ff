//go:build linux

// Command host stands for a program that embeds the library, in the benchmark.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

func main() {
	modes := map[string]func(context.Context, int) error{"run": run, "implement": implement, "transitions": transitions, "fill": fill, "snapshots": snapshots}
	n, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = modes[os.Args[1]](context.Background(), n)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func succeeded(run *millrun.Run, err error) error {
	if err == nil && run.Status != millrun.Succeeded {
		err = fmt.Errorf("the run is %s: %w", run.Status, run.Error)
	}
	return err
}

// run makes n runs at once, and prints how many pieces of text it was told of.
func run(ctx context.Context, n int) error {
	rt, err := millrun.Open(ctx, nil)
	if err != nil {
		return err
	}
	defer rt.Close()
	var pieces atomic.Int64
	options := &millrun.RunOptions{Agent: "codex", OnEvent: func(event millrun.Event) {
		if event.Event.Type == agent.TextDelta {
			pieces.Add(1)
		}
	}}
	var runs errgroup.Group
	for range n {
		runs.Go(func() error { return succeeded(rt.Run(ctx, "Hello", options)) })
	}
	err = runs.Wait()
	fmt.Println(pieces.Load())
	return err
}

func implement(ctx context.Context, _ int) error {
	rt, err := millrun.Open(ctx, nil)
	if err != nil {
		return err
	}
	defer rt.Close()
	return succeeded(rt.Implement(ctx, "Greet", &millrun.ImplementOptions{Agent: "roles"}))
}

// transitions commits n transitions of the finished implementation called "seed".
func transitions(ctx context.Context, n int) error {
	runs, err := store.Open(ctx, os.Getenv("MILLRUN_HOME"))
	if err != nil {
		return err
	}
	defer runs.Close()
	claim, state, err := runs.Claim(ctx, "seed")
	if err != nil {
		return err
	}
	defer claim.Release()
	events := []store.Entry{
		{Type: record.EventStepSucceeded, Usage: &state.Usage, Step: "developer", Attempt: 1},
		{Type: record.EventSpan, Usage: &state.Usage, Step: "developer", Attempt: 1},
		{Type: record.EventStepStarted, Step: "verify", Attempt: 1},
	}
	for ; n > 0 && err == nil; n-- {
		state.Turns++
		state.Steps[1].Calls++
		state.Steps[2].Calls++
		err = claim.Commit(&store.Transition{State: state, Steps: []int{1, 2}, Events: events})
	}
	return err
}

// fill adds n copies of the run called "seed", with its steps and events.
func fill(ctx context.Context, n int) error {
	db, err := sql.Open("sqlite3", filepath.Join(os.Getenv("MILLRUN_HOME"), "millrun.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	const copies = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) `
	for _, statement := range []string{
		`INSERT INTO runs SELECT 'r' || i, created - i, kind, status, parent, epoch, owner, due, stopped - i, turns, tokens, cost,
			replace(summary, '"seed"', '"r' || i || '"'), replace(state, '"seed"', '"r' || i || '"') FROM n, runs WHERE id = 'seed'`,
		`INSERT INTO settings SELECT 'r' || i, body FROM n, settings WHERE run_id = 'seed'`,
		`INSERT INTO steps SELECT 'r' || i, place, body FROM n, steps WHERE run_id = 'seed'`,
		`INSERT INTO events SELECT 'r' || i, last_seq, first_seq, body FROM n, events WHERE run_id = 'seed'`,
	} {
		if _, err := db.ExecContext(ctx, copies+statement, n); err != nil {
			return err
		}
	}
	return nil
}

// snapshots makes sure of a worktree beside the repository, then n times edits a file and identifies the tree.
func snapshots(ctx context.Context, n int) error {
	repo, err := workspace.Open(ctx, ".", nil)
	if err != nil {
		return err
	}
	worktree := repo.Worktree(repo.Root + "-worktree")
	if _, err := worktree.Ensure(ctx, "HEAD", ""); err != nil {
		return err
	}
	for i, before := 0, ""; i < n; i++ {
		if err := os.WriteFile(filepath.Join(worktree.Path, "README"), fmt.Append(nil, os.Getpid(), i), 0o600); err != nil {
			return err
		}
		tree, err := worktree.Snapshot(ctx)
		if err != nil || tree == before {
			return errors.Join(err, errors.New("the edit was not seen"))
		}
		before = tree
	}
	return nil
}
