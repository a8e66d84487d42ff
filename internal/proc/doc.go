// Package proc starts, confines, watches and ends process trees.
//
// # Finding a tree
//
// Process groups, parent links and environment variables are all lost by an
// ordinary daemon. On Linux a tree is therefore known by a mark that every
// descendant inherits and that setsid, a double fork and a cleared environment
// leave alone: the soft values of two resource limits that the kernel no longer
// enforces. RLIMIT_LOCKS names the host process and the [Run]; RLIMIT_RSS holds
// a hash of the tag. The first process is held at its exec, by ptrace, until it
// is marked. Where ptrace is forbidden, a shell holds it instead.
//
// Reading a mark takes one system call. When a Run ends, only the process ids
// handed out since it began are read, unless there were so many that listing
// /proc is cheaper. A signal goes through a pidfd whose mark has been confirmed.
//
// # Outliving the host
//
// The first Run starts one watchdog for the whole host: a /bin/sh in a session
// of its own, asleep on a pipe. If the pipe closes while a Run is under way, it
// kills whatever carries the host's mark. The host never re-executes itself,
// becomes a subreaper or handles a signal, so it can be anybody's program.
//
// This is supervision, not containment: a process escapes if it both leaves the
// session and resets its limits, as sudo may, or if a service outside the tree
// starts it. The trees of a nested millrun are ended by that one's watchdog, a
// moment after it dies.
//
// On macOS a tree is its process group, whatever has the mark in its
// environment, and their children; after a crash it lasts until [Reap]. On
// Windows it is a job object, which the system ends with the host.
//
// # The terminal
//
// A tree has no controlling terminal and only pipes for its standard streams,
// so Ctrl-C reaches the host alone and /dev/tty does not open.
//
// # The write boundary
//
// On Linux 6.2 and later, one thread restricts itself with Landlock, starts the
// process and exits. On macOS the process starts under sandbox-exec. Reading,
// the network, file modes and times, and the user's devices under /dev/pts stay
// open, and a push is stopped only through git's configuration.
package proc
