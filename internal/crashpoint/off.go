//go:build !crashpoints

// Package crashpoint marks the places where the crash tests kill the process.
// It does nothing unless the build has the tag crashpoints.
package crashpoint

// Around marks both sides of an effect: call it before, and its result after.
func Around(string) (after func()) { return func() {} }
