package limits

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
)

// Verdict is the result of checking a request against the strictest rule that applies to it. The zero value allows the
// request, and means that no rule applies.
type Verdict struct {
	rule *rule
	// left is the number of tokens that remain in the rule's bucket.
	left float64
	// wait is how long until the request would be allowed. It is zero if the request is allowed now.
	wait time.Duration
}

// Refused reports whether the request must not be served.
func (v Verdict) Refused() bool {
	return v.wait > 0
}

// Stricter returns the verdict with the longer wait. If the waits are equal, it returns the one with fewer tokens left.
func (v Verdict) Stricter(other Verdict) Verdict {
	if v.rule == nil || other.rule != nil && (other.wait > v.wait || other.wait == v.wait && other.left < v.left) {
		return other
	}
	return v
}

// countIfRefused adds a refusal to its rule's metric, and returns the verdict unchanged.
func (v Verdict) countIfRefused() Verdict {
	if v.Refused() {
		v.rule.refused.Inc()
	}
	return v
}

// waitSeconds returns the wait, rounded up to whole seconds.
func (v Verdict) waitSeconds() int {
	return int(math.Ceil(v.wait.Seconds()))
}

// Announce sets the X-RateLimit headers of the reply if a rule applies, and Retry-After if the request is refused.
func (v Verdict) Announce(ctx *fasthttp.RequestCtx) {
	if v.rule == nil {
		return
	}
	var digits [20]byte
	set := func(name string, number int64) {
		ctx.Response.Header.SetBytesV(name, strconv.AppendInt(digits[:0], number, 10))
	}
	set("X-RateLimit-Limit", v.rule.Burst)
	if v.Refused() {
		v.left = 0
		set("Retry-After", int64(v.waitSeconds()))
		if v.rule.By == ByAddress && v.rule.bit&(anonymousRoutes|Redirect) != 0 {
			v.rule.limiter.watchRefusal(ctx)
		}
	}
	set("X-RateLimit-Remaining", max(0, int64(v.left+roundingSlack)))
}

// Err returns a problem with the status 429 if the request is refused, and otherwise nil.
func (v Verdict) Err() error {
	if !v.Refused() {
		return nil
	}
	return api.Errorf(http.StatusTooManyRequests, "the rate limit %q allows %s; try again in %d s",
		v.rule.name, FormatRate(v.rule.Limit), v.waitSeconds())
}
