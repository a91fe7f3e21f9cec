package testkit

import "runtime"

// LiveBytes collects the garbage, and returns what the heap still holds.
func LiveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
