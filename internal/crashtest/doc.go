// Package crashtest kills the real binary, at chosen points and at random, and
// checks that resuming loses nothing and repeats nothing. Its tests have the
// build tag integration.
package crashtest
