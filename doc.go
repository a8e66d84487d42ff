// Package millrun directs coding agents, and turns a ticket into a reviewed,
// verified git branch.
//
// [Open] returns a [Runtime]. [Runtime.Implement] takes a ticket through an
// architect, a developer, the project's checks and a reviewer, in a worktree of
// its own, and commits exactly the tree that passed. [Runtime.Run] is a single
// agent turn. Both are runs: each has one record ([Runtime.Get]) and one log
// ([Runtime.Events]), and survives the death of the process that drives it
// ([Runtime.Resume]).
//
// # Results and errors
//
// A call that drives a run returns when the run ends or has to wait. Neither a
// wait nor a failure is an error of the call: look at [Run.Status]. An error
// means that the request was refused, and nothing was started or changed, or
// that the store failed. It is an [*Error], whose code [errors.Is] matches.
package millrun
