package testkit

import (
	"runtime/metrics"
	"testing"
)

// A parser may allocate this much for each byte of its input, and this much whatever the input.
const (
	bytesPerInputByte = 200
	bytesForAnyInput  = 8 << 20
)

// WithinMemory fails the test if parse allocates out of all proportion to its input, as
// when it believes a length. It counts the whole process, so nothing may run beside it.
func WithinMemory(tb testing.TB, input []byte, parse func()) {
	tb.Helper()
	before := allocatedBytes()
	parse()
	if used := allocatedBytes() - before; used > bytesForAnyInput+bytesPerInputByte*uint64(len(input)) {
		tb.Fatalf("%d bytes of input took %d of memory", len(input), used)
	}
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
