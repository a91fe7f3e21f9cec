package testkit

import (
	"runtime/metrics"
	"testing"
)

// WithinMemory lets a parser allocate bytesForAnyInput, and bytesPerInputByte more for each byte of its input.
const (
	bytesPerInputByte = 200
	bytesForAnyInput  = 8 << 20
)

// WithinMemory fails the test if parse allocates far more than the size of its input justifies, as a parser does that
// trusts a length field. It counts the allocations of the whole process, so no other test may run at the same time.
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
