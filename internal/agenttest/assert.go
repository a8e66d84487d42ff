package agenttest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Must ends the test if there is an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal fails the test unless got is want.
func Equal[V comparable](t T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// Contains fails the test unless text has part in it.
func Contains(t T, what, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%s lacks %q:\n%.2000s", what, part, text)
	}
}

// Missing fails the test for each path that exists.
func Missing(t T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s was written", path)
		}
	}
}

// Read returns a file's content, or "" if there is none.
func Read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// Write creates a file and the directories above it.
func Write(t T, path, content string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
}

// UntilWritten returns a context that ends once a file holds a whole line.
func UntilWritten(t T, path string) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for !strings.HasSuffix(Read(path), "\n") && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return ctx
}

// Gone fails the test unless the process whose id a file holds has ended.
func Gone(t T, path string) {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(Read(path)))
	Must(t, err)
	if Running(pid) {
		t.Errorf("process %d outlived the invocation", pid)
	}
}

// Running reports whether a process is alive. A zombie is not.
func Running(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	process, err := os.FindProcess(pid)
	return err == nil && process.Signal(syscall.Signal(0)) == nil
}
