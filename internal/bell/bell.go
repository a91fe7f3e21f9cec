// Package bell wakes a goroutine without ever waiting for it.
package bell

// Bell is received from by the one who waits. Rings that come while nobody does count as one.
type Bell chan struct{}

// New returns a bell that has not been rung.
func New() Bell {
	return make(Bell, 1)
}

// Ring wakes whoever waits, now or next.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
