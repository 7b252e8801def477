package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

// A simulation keeps most of what it allocates, so a collection goes through all that has been built and frees little.
// The heap may therefore grow many times over between collections, until it is large enough to matter.
const (
	smallHeapBytes = 780 << 20
	mostGCPercent  = 700
	// The least growth that a large heap is allowed: while the cluster is built, and while it is changed.
	loadingGCPercent, changingGCPercent = 40, 100
)

var changing atomic.Bool

var pacing sync.Once

// paceCollector sets GOGC after every collection, unless the user has set it.
func paceCollector() {
	pacing.Do(func() {
		if os.Getenv("GOGC") == "" {
			paceUntilExit(struct{}{})
		}
	})
}

// leaveCollector is for a command that runs for long, and so should not hold many times the memory that it needs.
func leaveCollector() { pacing.Do(func() {}) }

func paceUntilExit(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64(), changing.Load()))
	runtime.AddCleanup(new(*byte), paceUntilExit, struct{}{}) // that is, after the next collection
}

func gcPercent(liveBytes uint64, changing bool) int {
	least := loadingGCPercent
	if changing {
		least = changingGCPercent
	}
	return min(max(int(100*smallHeapBytes/max(liveBytes, 1))-100, least), mostGCPercent)
}

// expectGarbage says that steps or trials begin. Little of what they allocate lasts, so collections would follow each other closely.
func expectGarbage() { changing.Store(true) }
