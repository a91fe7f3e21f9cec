package admission

import "sync"

// bufferSizes are the sizes through which a body's buffer grows before it reaches the body's full size. A client that
// declares a large body and does not send it therefore takes little memory.
var bufferSizes = []int{8 << 10, 64 << 10, UsualBodyBytes + 1, 1 << 20}

// spareBuffers has a pool for each buffer size that a caller without a token can reach. Without the pools, a flood of
// half-sent requests would keep the garbage collector busy.
var spareBuffers = map[int]*sync.Pool{bufferSizes[0]: {}, bufferSizes[1]: {}, bufferSizes[2]: {}}

// nextBufferSize returns the size to which a buffer grows from its present size, for a body of at most full bytes. The
// result is larger than full only if buffers of that size are pooled.
func nextBufferSize(present, full int) int {
	for _, step := range bufferSizes {
		if step > present && (step < full || spareBuffers[step] != nil) {
			return step
		}
	}
	return full
}

type buffer struct{ bytes []byte }

// newBuffer returns a buffer of the given size. It may come from a pool, and still hold another request's bytes.
func newBuffer(size int) buffer {
	if pool := spareBuffers[size]; pool != nil {
		if spare, found := pool.Get().(*buffer); found {
			return *spare
		}
	}
	return buffer{bytes: make([]byte, size)}
}

// recycle returns the buffer to its pool, if its size has one. Nothing may refer to the buffer's bytes afterwards.
func (b buffer) recycle() {
	if pool := spareBuffers[len(b.bytes)]; pool != nil {
		pool.Put(&b)
	}
}
