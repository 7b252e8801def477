package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets a heap double between collections. These functions trade between time and memory, unless the user has set GOGC.

func keepHeapSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

const (
	// A heap may grow by roomyPercent between collections, while that keeps the process within roomyBytes.
	roomyPercent, roomyBytes = 700, 880 << 20
	// A heap of which so much is live is kept small.
	largeHeap = 512 << 20
)

// keepLargeHeapSmall collects rarely until the heap is large enough to matter. A simulation keeps most of what it
// allocates, so each collection goes through all that has been built and frees little.
var keepLargeHeapSmall = sync.OnceFunc(func() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usersLimit := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(usersLimit, roomyBytes))
	debug.SetGCPercent(roomyPercent)
	awaitLargeHeap(func() {
		keepHeapSmall()
		debug.SetMemoryLimit(usersLimit)
	})
})

func awaitLargeHeap(then func()) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(live); live[0].Value.Uint64() >= largeHeap {
		then()
		return
	}
	runtime.AddCleanup(new(*byte), awaitLargeHeap, then) // that is, after the next collection
}
