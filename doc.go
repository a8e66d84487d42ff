// Package millrun directs coding agents, and turns a ticket into a reviewed,
// verified git branch.
//
// [Open] returns a [Runtime]. [Runtime.Implement] takes a ticket through an
// architect, a developer, the project's checks and a reviewer, in a worktree of
// its own, and commits exactly the tree that passed. [Runtime.Goal] divides an
// objective into tasks, runs them side by side, and verifies the merged result.
// [Runtime.Run] is a single agent turn. All three are runs: each has one record
// ([Runtime.Get]) and one log ([Runtime.Events]), and survives the death of the
// process that drives it ([Runtime.Resume]). [Runtime.Deliver] merges a run's
// branch, or opens a pull request for it.
//
// # The queue and the cluster
//
// A call whose options set Queue stores the run and returns at once, and any
// process that calls [Runtime.Work] on the same store drives it. The store is
// SQLite, for one machine. With a [Database] from package postgres, workers on
// many machines share it, and a run's trees travel through a git remote.
//
// # Results and errors
//
// A call that drives a run returns when the run ends or has to wait. Neither a
// wait nor a failure is an error of the call: look at [Run.Status]. An error
// means that the request was refused, and nothing was started or changed, or
// that the store failed. It is an [*Error], whose code [errors.Is] matches.
package millrun
