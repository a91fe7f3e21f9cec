package limits

import (
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// maxSleepers bounds the visits that wait for a limit, since each holds one of the router's connections.
	maxSleepers = 256

	// maxGuessWait is the longest that a visit through a proxy waits for the rate limit on keys that do not exist.
	maxGuessWait = 10 * time.Second
)

// Sleep waits for the delay and returns true. It returns false at once if too many visits are already waiting.
func (l *Limiter) Sleep(delay time.Duration) bool {
	if delay <= 0 {
		return true
	}
	defer l.sleepers.Add(-1)
	if l.sleepers.Add(1) > maxSleepers {
		return false
	}
	time.Sleep(delay)
	return true
}

// AdmitLookUp decides whether a visit may learn if its key exists.
//
// An address whose bucket is exhausted is refused, unless the request looks forwarded. In that case the address may be
// a proxy whose bucket another visitor has exhausted, so the visit waits until the bucket has a token again. Only
// visits to missing keys take tokens, so a guesser who poses as a proxy gets no more answers than the rule allows.
func (l *Limiter) AdmitLookUp(ctx *fasthttp.RequestCtx, who Who) Verdict {
	if who.Shared {
		return Verdict{}
	}
	verdict := l.decide(NotFound, who, 1, 0)
	if !verdict.Refused() || !who.Forwarded || verdict.rule.byClaim {
		return verdict.countIfRefused()
	}
	l.WatchVisit(ctx)
	if verdict.wait <= maxGuessWait && l.Sleep(verdict.wait) {
		return Verdict{}
	}
	return verdict.countIfRefused()
}
