package testkit

import "runtime"

// LiveBytes runs the garbage collector, and returns the number of bytes that the heap still holds.
func LiveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
