package limits

import (
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// maxSleepers bounds the visits that wait for a limit, since each holds one of the router's connections.
	maxSleepers = 256

	// maxGuessWait is the longest that a visit through a proxy waits for the limit on unknown keys.
	maxGuessWait = 10 * time.Second
)

// Sleep waits for the delay. It reports false at once if too many visits are waiting already.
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
// An address that has spent its bucket is refused, unless the request looks forwarded. The address may then be a
// proxy whose bucket someone else has spent, so the visit waits until the bucket has a token again. Only misses
// take tokens, so a guesser who poses as a proxy gets no more answers than the rule allows.
func (l *Limiter) AdmitLookUp(ctx *fasthttp.RequestCtx, who Who) Verdict {
	if who.Shared {
		return Verdict{}
	}
	verdict := l.judge(NotFound, who, 1, 0)
	if !verdict.Refused() || !who.Forwarded || verdict.rule.byClaim {
		return verdict.counted()
	}
	l.WatchVisit(ctx)
	if verdict.wait <= maxGuessWait && l.Sleep(verdict.wait) {
		return Verdict{}
	}
	return verdict.counted()
}
