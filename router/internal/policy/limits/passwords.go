package limits

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/bucket"
)

const (
	// guessBuckets take 2 MiB. They have a table of their own, since they fill slowly and would crowd out all others.
	guessBuckets = 1 << 17
	// siteBits is the largest IPv6 range that one customer commonly gets.
	siteBits = 48
)

var (
	// Whatever a link's own bucket holds, each address may guess wrong at it once an hour, and each
	// site 16 times. A site is an IPv6 /48, or an address with all the clients that it says it forwards for.
	addressGuesses = bucket.Rate{PerSecond: 1 / time.Hour.Seconds(), Burst: 1}
	siteGuesses    = bucket.Rate{PerSecond: 16 / time.Hour.Seconds(), Burst: 16}

	// sharedGuesses is the pace at which a link takes the tries from shared addresses that a rule would refuse.
	sharedGuesses = bucket.Rate{PerSecond: 5, Burst: 1}
)

// guessKey names a bucket of guesses at a link. The range is the zero value for the pace of shared addresses.
type guessKey struct {
	link string
	from netip.Prefix
	// client is the one that the address says it forwards for, if any.
	client netip.Prefix
	site   bool
}

// PasswordTry is one try at a link's password. It counts as a wrong guess until it is refunded,
// or tries that come together would all get past.
type PasswordTry struct {
	// Verdict refuses the try, or is the zero value.
	Verdict Verdict
	// Delay is how long the try must wait, by Limiter.Sleep, before it is checked.
	Delay time.Duration
	// First says that its address has not guessed wrong at this link lately.
	First bool

	limiter *Limiter
	who     Who
	// paid is whom the rules have charged, unless the try is paced instead.
	paid  Who
	paced bool
}

// TryPassword counts a try at the password of who.Link.
//
// Guessers must not keep others out. So a first try passes the rules by link, and a try
// from a shared address, which may be anyone's, is slowed down where it would be refused.
// It is refused after all if its delay would be longer than the patience.
func (l *Limiter) TryPassword(ctx *fasthttp.RequestCtx, who Who, patience time.Duration) PasswordTry {
	try := PasswordTry{limiter: l, who: who, paid: who, First: l.takeFirstGuess(who)}
	verdict := l.judge(FailedPassword, try.paid, 1, 1)
	if verdict.Refused() && try.First {
		try.paid.Link = ""
		verdict = l.judge(FailedPassword, try.paid, 1, 1)
	}
	if verdict.Refused() && who.Shared {
		l.watchRefusal(ctx)
		try.Delay, try.paced = l.takePacedGuess(who.Link, patience)
	}
	if verdict.Refused() && !try.paced {
		try.refundFirstGuess()
		try.Verdict = verdict.counted()
	}
	return try
}

// Refund undoes a try that was allowed, and was right or could not be checked.
func (t PasswordTry) Refund() {
	t.refundFirstGuess()
	if t.paced {
		t.limiter.returnGuess(guessKey{link: t.who.Link}, sharedGuesses)
	} else {
		t.limiter.Refund(FailedPassword, t.paid)
	}
}

func (t PasswordTry) refundFirstGuess() {
	if !t.First {
		return
	}
	t.limiter.returnGuess(addressKey(t.who), addressGuesses)
	t.limiter.returnGuess(siteKey(t.who), siteGuesses)
}

// Site returns the range that one party may well hold: an IPv6 address's /48, or an IPv4 address alone.
func Site(address netip.Addr) netip.Prefix {
	return rangeOf(address, siteBits)
}

func rangeOf(address netip.Addr, bits int) netip.Prefix {
	return netip.PrefixFrom(address, min(bits, address.BitLen())).Masked()
}

func addressKey(who Who) guessKey {
	return guessKey{link: who.Link, from: rangeOf(who.Address, subscriberBits), client: rangeOf(who.Claimed, subscriberBits)}
}

func siteKey(who Who) guessKey {
	return guessKey{link: who.Link, from: Site(who.Address), site: true}
}

func (l *Limiter) takeFirstGuess(who Who) bool {
	if !l.takeGuess(addressKey(who), addressGuesses) {
		return false
	}
	if !l.takeGuess(siteKey(who), siteGuesses) {
		l.returnGuess(addressKey(who), addressGuesses)
		return false
	}
	return true
}

func (l *Limiter) takeGuess(key guessKey, rate bucket.Rate) (taken bool) {
	l.guesses.Update(maphash.Comparable(l.seed, key), rate, l.clock(), func(tokens float64) float64 {
		taken = tokens+slack >= 1
		if taken {
			return tokens - 1
		}
		return tokens
	})
	return taken
}

func (l *Limiter) returnGuess(key guessKey, rate bucket.Rate) {
	l.guesses.Update(maphash.Comparable(l.seed, key), rate, l.clock(), func(tokens float64) float64 { return tokens + 1 })
}

// takePacedGuess books the link's next free moment, unless that is too far off.
func (l *Limiter) takePacedGuess(link string, patience time.Duration) (delay time.Duration, taken bool) {
	l.guesses.Update(maphash.Comparable(l.seed, guessKey{link: link}), sharedGuesses, l.clock(), func(tokens float64) float64 {
		delay = sharedGuesses.Wait(max(0, 1-tokens))
		taken = delay <= patience
		if taken {
			return tokens - 1
		}
		return tokens
	})
	return delay, taken
}
