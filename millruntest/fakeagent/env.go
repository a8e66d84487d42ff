package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

// recordPID appends "role pid" to FAKE_PIDS so that a test can find survivors.
func recordPID(role string) { record("FAKE_PIDS", fmt.Sprint(role, " ", os.Getpid())) }

// record appends a line to the file that a variable names, if it names one.
func record(variable, line string) {
	if path := os.Getenv(variable); path != "" {
		f := must(os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
		must(fmt.Fprintln(f, line))
		check(f.Close())
	}
}

func envString(name, fallback string) string {
	if v := os.Getenv(name); v != "" {
		return v
	}
	return fallback
}

func envInt(name string, fallback int) int {
	return must(strconv.Atoi(envString(name, strconv.Itoa(fallback))))
}

func envMillis(name string, fallback int) time.Duration {
	return time.Duration(envInt(name, fallback)) * time.Millisecond
}
