package brokercli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// How far the broker's heap may grow past what is live before the next collection: by minHeadroom, or by
// minGCPercent if that is more. Go's default of 100% collects a small heap many times a second, and lets
// a large one take twice the memory that the budgets allow for.
const (
	minHeadroom  = 16 << 20
	minGCPercent = 25
	// maxGCPercent bounds what a burst can take, since a busy broker may be late to lower the target.
	maxGCPercent = 200
)

// paceCollector sets the collector's target after each collection, unless the operator has set GOGC.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		setGCPercent(100)
	}
}

func setGCPercent(current uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	const leastHeap = 4 << 20 // the runtime's
	live := max(samples[0].Value.Uint64()+samples[1].Value.Uint64(), leastHeap)
	// A change stops the world, so a small one is not made.
	wanted := min(max(100*minHeadroom/live, minGCPercent), maxGCPercent)
	if wanted < current*4/5 || wanted > current*5/4 {
		debug.SetGCPercent(int(wanted))
		current = wanted
	}
	runtime.AddCleanup(new(*byte), setGCPercent, current)
}
