package links

import (
	"context"

	"shortring/router/internal/edge/budget"
)

// ChargeBytes is how many bytes Kept charges to the budget at a time. The first ChargeBytes are not charged, because
// the charge at the start of every call covers them.
const ChargeBytes = 1 << 20

// Kept charges a call's memory budget for the data that the call keeps from Each, which may be thousands of large
// links.
type Kept struct {
	// Bytes is how many bytes the call holds. A caller that discards some links may lower it.
	Bytes int
	// Err is the budget's refusal, if there has been one.
	Err error

	charged int
}

// Add counts more bytes, and reports whether the budget has room for them.
func (k *Kept) Add(ctx context.Context, bytes int) bool {
	k.Bytes += bytes
	for k.Err == nil && k.Bytes > k.charged+ChargeBytes {
		k.Err = budget.Grow(ctx, ChargeBytes)
		k.charged += ChargeBytes
	}
	return k.Err == nil
}
