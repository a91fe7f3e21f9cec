package limits

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
)

// Verdict is what the strictest rule says of a request. The zero value is that of no rule.
type Verdict struct {
	rule *rule
	left float64
	wait time.Duration
}

// Refused reports whether the request must not be served.
func (v Verdict) Refused() bool {
	return v.wait > 0
}

// Stricter returns the verdict with the longer wait, or else with less left.
func (v Verdict) Stricter(other Verdict) Verdict {
	if v.rule == nil || other.rule != nil && (other.wait > v.wait || other.wait == v.wait && other.left < v.left) {
		return other
	}
	return v
}

func (v Verdict) counted() Verdict {
	if v.Refused() {
		v.rule.refused.Inc()
	}
	return v
}

func (v Verdict) seconds() int {
	return int(math.Ceil(v.wait.Seconds()))
}

// Announce sets the headers of a limited route.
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
		set("Retry-After", int64(v.seconds()))
		if v.rule.By == ByAddress && v.rule.bit&(strangers|Redirect) != 0 {
			v.rule.limiter.watchRefusal(ctx)
		}
	}
	set("X-RateLimit-Remaining", max(0, int64(v.left+slack)))
}

// Err returns the refusal, or nil.
func (v Verdict) Err() error {
	if !v.Refused() {
		return nil
	}
	return api.Errorf(http.StatusTooManyRequests, "the rate limit %q allows %s; try again in %d s", v.rule.name, FormatRate(v.rule.Limit), v.seconds())
}
