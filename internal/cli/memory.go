package cli

import (
	"os"
	"runtime/debug"
)

// tradeTimeForMemory collects garbage more often until restore is called, unless the user has set GOGC.
func tradeTimeForMemory() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(40)
	return func() { debug.SetGCPercent(before) }
}
