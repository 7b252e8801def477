package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets a heap double between collections. These functions trade some time for memory, unless the user has set GOGC.

func keepHeapSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

// keepLargeHeapSmall leaves the collector's setting alone until the heap is large enough to matter.
var keepLargeHeapSmall = sync.OnceFunc(func() { checkHeap(256 << 20) })

func checkHeap(large uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(live); live[0].Value.Uint64() >= large {
		keepHeapSmall()
		return
	}
	runtime.AddCleanup(new(*byte), checkHeap, large) // that is, after the next collection
}
