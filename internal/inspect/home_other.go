//go:build !linux && !darwin

package inspect

// fileSystem is unknown here.
func fileSystem(string) string { return "" }
