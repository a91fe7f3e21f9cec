package links

import (
	"context"

	"shortring/router/internal/edge/budget"
)

// ChargeBytes is how much Kept charges at a time. What a call is charged at its start covers the first such amount.
const ChargeBytes = 1 << 20

// Kept charges a call's budget with what the call keeps of a walk, which may be thousands of large links.
type Kept struct {
	// Bytes is how much the call holds. A caller that drops some links may lower it.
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
