package admission

import "sync"

// bufferSizes are the steps in which a body's buffer grows, before it gets its full size.
// A length that is only declared so costs little.
var bufferSizes = []int{8 << 10, 64 << 10, UsualBodyBytes + 1, 1 << 20}

// spareBuffers has a pool for each size that an anonymous caller can reach. Without
// them, the garbage of a flood of half-sent requests would keep the collector busy.
var spareBuffers = map[int]*sync.Pool{bufferSizes[0]: {}, bufferSizes[1]: {}, bufferSizes[2]: {}}

// nextBufferSize returns the step after the present size, for a body of at most full bytes.
func nextBufferSize(present, full int) int {
	for _, step := range bufferSizes {
		if step > present && (step < full || spareBuffers[step] != nil) {
			return step
		}
	}
	return full
}

type buffer struct{ bytes []byte }

// newBuffer returns one that may still hold another request's bytes.
func newBuffer(size int) buffer {
	if pool := spareBuffers[size]; pool != nil {
		if spare, found := pool.Get().(*buffer); found {
			return *spare
		}
	}
	return buffer{bytes: make([]byte, size)}
}

// recycle is for a buffer that nothing refers to any more.
func (b buffer) recycle() {
	if pool := spareBuffers[len(b.bytes)]; pool != nil {
		pool.Put(&b)
	}
}
