package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// canAsk reports whether a person can type to this process.
func canAsk(keyboard *os.File) bool { return isTerminal(keyboard) }

// takeTyped drops what has been typed or pasted but not read.
func takeTyped(keyboard *os.File) string {
	_ = windows.FlushConsoleInputBuffer(windows.Handle(keyboard.Fd())) // Only a console has one.
	return ""
}
