package limits

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/bucket"
)

const (
	// guessBuckets is the size of the table that tracks password guesses, which takes 2 MiB. These buckets have their
	// own table because they refill slowly, and would push all other buckets out of a common one.
	guessBuckets = 1 << 17
	// siteBits is the largest IPv6 range that one customer commonly gets.
	siteBits = 48
)

var (
	// addressGuesses and siteGuesses limit the first tries at a link, which are allowed even if the link's own bucket
	// is empty. Each address gets one wrong guess an hour, and each site gets 16. A site is an IPv6 /48, or an address
	// together with all the clients that it claims to forward requests for.
	addressGuesses = bucket.Rate{PerSecond: 1 / time.Hour.Seconds(), Burst: 1}
	siteGuesses    = bucket.Rate{PerSecond: 16 / time.Hour.Seconds(), Burst: 16}

	// sharedGuesses is the rate at which a link accepts tries from shared addresses after a rule has refused them.
	sharedGuesses = bucket.Rate{PerSecond: 5, Burst: 1}
)

// guessKey identifies a bucket of guesses at one link. The bucket that paces tries from shared addresses has only the
// link set.
type guessKey struct {
	link string
	from netip.Prefix
	// client is the client that the address claims to forward the request for, if there is one.
	client netip.Prefix
	site   bool
}

// PasswordTry is one try at a link's password. It counts as a wrong guess until it is refunded, because otherwise any
// number of simultaneous tries would pass the limits.
type PasswordTry struct {
	// Verdict is the refusal of the try, or the zero value if the try is allowed.
	Verdict Verdict
	// Delay is how long the caller must wait, with Limiter.Sleep, before it checks the password.
	Delay time.Duration
	// First is true if the sender's address has not recently guessed wrong at this link.
	First bool

	limiter *Limiter
	who     Who
	// charged identifies the buckets that the rules took a token from. It is not used if paced is true.
	charged Who
	// paced is true if a rule refused the try, and the try is delayed to the rate of sharedGuesses instead.
	paced bool
}

// TryPassword counts a try at the password of who.Link, and decides whether the password may be checked.
//
// Someone who guesses must not lock other visitors out. A first try is therefore exempt from the rules by link. A try
// from a shared address, which may come from any visitor, is delayed instead of refused, unless the delay would be
// longer than maxDelay.
func (l *Limiter) TryPassword(ctx *fasthttp.RequestCtx, who Who, maxDelay time.Duration) PasswordTry {
	try := PasswordTry{limiter: l, who: who, charged: who, First: l.takeFirstGuess(who)}
	verdict := l.decide(FailedPassword, try.charged, 1, 1)
	if verdict.Refused() && try.First {
		try.charged.Link = ""
		verdict = l.decide(FailedPassword, try.charged, 1, 1)
	}
	if verdict.Refused() && who.Shared {
		l.watchRefusal(ctx)
		try.Delay, try.paced = l.takePacedGuess(who.Link, maxDelay)
	}
	if verdict.Refused() && !try.paced {
		try.refundFirstGuess()
		try.Verdict = verdict.countIfRefused()
	}
	return try
}

// Refund returns the tokens that an allowed try took. Call it if the password was right, or could not be checked.
func (t PasswordTry) Refund() {
	t.refundFirstGuess()
	if t.paced {
		t.limiter.returnGuess(guessKey{link: t.who.Link}, sharedGuesses)
	} else {
		t.limiter.Refund(FailedPassword, t.charged)
	}
}

func (t PasswordTry) refundFirstGuess() {
	if !t.First {
		return
	}
	t.limiter.returnGuess(addressKey(t.who), addressGuesses)
	t.limiter.returnGuess(siteKey(t.who), siteGuesses)
}

// Site returns the range of addresses that one party is likely to control: the /48 of an IPv6 address, or a single IPv4
// address.
func Site(address netip.Addr) netip.Prefix {
	return rangeOf(address, siteBits)
}

func rangeOf(address netip.Addr, bits int) netip.Prefix {
	return netip.PrefixFrom(address, min(bits, address.BitLen())).Masked()
}

func addressKey(who Who) guessKey {
	return guessKey{
		link: who.Link, from: rangeOf(who.Address, subscriberBits), client: rangeOf(who.Claimed, subscriberBits),
	}
}

func siteKey(who Who) guessKey {
	return guessKey{link: who.Link, from: Site(who.Address), site: true}
}

// takeFirstGuess reports whether a try counts as a first try. If it does, it takes a token from the buckets of both the
// address and the site.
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
		taken = tokens+roundingSlack >= 1
		if taken {
			return tokens - 1
		}
		return tokens
	})
	return taken
}

func (l *Limiter) returnGuess(key guessKey, rate bucket.Rate) {
	l.guesses.Update(maphash.Comparable(l.seed, key), rate, l.clock(), func(tokens float64) float64 {
		return tokens + 1
	})
}

// takePacedGuess reserves the link's next free time for a try from a shared address, and returns the delay until then.
// It reserves nothing if the delay would be longer than maxDelay.
func (l *Limiter) takePacedGuess(link string, maxDelay time.Duration) (delay time.Duration, taken bool) {
	name := maphash.Comparable(l.seed, guessKey{link: link})
	l.guesses.Update(name, sharedGuesses, l.clock(), func(tokens float64) float64 {
		delay = sharedGuesses.Wait(max(0, 1-tokens))
		taken = delay <= maxDelay
		if taken {
			return tokens - 1
		}
		return tokens
	})
	return delay, taken
}
