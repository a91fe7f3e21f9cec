// Package bell wakes a goroutine without ever waiting for it.
package bell

// Bell is a channel from which a waiting goroutine receives. Several rings that come while no goroutine is waiting
// count as one.
type Bell chan struct{}

// New returns a bell that has not been rung.
func New() Bell {
	return make(Bell, 1)
}

// Ring wakes a goroutine that is waiting, or else the next one that waits. It never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
