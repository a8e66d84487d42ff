// Command fakeagent stands in for Codex or Claude Code in benchmarks and fault
// tests. It answers the usual probes, reads a prompt from stdin and writes one
// turn to stdout. It uses no network. It speaks Claude's dialect if its name
// contains "claude" or an argument is "stream-json", else Codex's.
//
// Environment variables choose what it does:
//
//	FAKE_EVENTS       messages to print (1)
//	FAKE_SIZE         bytes of text in each (220, a line of about 300 for Codex)
//	FAKE_FILL         text to repeat up to that size
//	FAKE_TEXT         the exact text instead
//	FAKE_PACE_MS      pause after each message; 0 writes 64 KiB blocks
//	FAKE_TOOL_OUTPUT  print one shell call with this output
//	FAKE_PLAN         file to answer with if the prompt says "You are the planner"
//	FAKE_EDIT         file to read and, after FAKE_EDIT_MS (300), extend by a line
//	FAKE_REPLAY       print this NAME.jsonl, and NAME.stderr if any, instead of a turn
//	FAKE_RECEIVED     file to copy stdin to, if a replay is paced by the argument "acp"
//	FAKE_ARGS         file to write the arguments to, one a line
//	FAKE_PIDS         file to append "agent PID" and "grandchild PID" to
//	FAKE_CPU          file to append the CPU time used to, in nanoseconds
//	FAKE_EXIT         exit status (0)
//	FAKE_LINGER_MS    how long a hang or a grandchild lasts (30000)
//	FAKE_FAULT        faults, separated by commas
//
// The faults are hang (before the result), no-exit (after it), ignore-term,
// no-stdin, no-terminal, error-result, garbage, bad-utf8, split-utf8,
// stderr-flood (of FAKE_STDERR_MB, 256), setsid-child and hold-stdout.
package main
