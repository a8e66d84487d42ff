//go:build !linux

package cli

// concealCredentials can do nothing here: any process of the same user can read our environment.
func concealCredentials() {}
