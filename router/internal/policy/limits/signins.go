package limits

import (
	"fmt"
	"hash/maphash"
	"math"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"shortring/internal/api"
	"shortring/internal/bucket"
	"shortring/router/internal/policy/password"
)

const (
	// signInBuckets is the size of the table that counts guesses at users' passwords, which takes 1 MiB.
	signInBuckets = 1 << 16
	// trustedAddresses is the size of the table of the addresses from which names have signed in, which takes 1 MiB.
	trustedAddresses = 1 << 16

	// maxSignInDelay is the longest that a try waits for the bucket of its site, and maxDelayedSignIns bounds such tries.
	maxSignInDelay    = 8 * time.Second
	maxDelayedSignIns = 256

	// signInRule is the label under which the metric counts the tries that these limits refuse.
	signInRule = "sign-in"
)

// signInBucket names one kind of bucket for the guesses at users' passwords.
type signInBucket int

const (
	// atNameFromBrowser counts the guesses at a name from the browsers that have signed in with its password.
	atNameFromBrowser signInBucket = iota
	// atNameFromAddress counts the other guesses at a name from one address.
	atNameFromAddress
	// atName counts the guesses at a name from all addresses that have not signed in under it.
	atName
	// The spare buckets let an address try a name whose bucket atName others have emptied.
	spareOfAddress
	spareOfSite
	spareOfName
	// fromSite paces a site's guesses at all names, and fromClient bounds the part of each client that a site names.
	fromSite
	fromClient
	// goodStanding refuses nothing. A site that has emptied it waits in the hasher's lane for suspects.
	goodStanding
)

func perHour(count, burst float64) bucket.Rate {
	return bucket.Rate{PerSecond: count / time.Hour.Seconds(), Burst: burst}
}

var signInRates = [...]bucket.Rate{
	atNameFromBrowser: perHour(60, 10),
	atNameFromAddress: perHour(60, 10),
	atName:            perHour(60, 30),
	spareOfAddress:    perHour(3, 3),
	spareOfSite:       perHour(16, 16),
	spareOfName:       perHour(120, 120),
	fromSite:          perHour(3600, 30),
	fromClient:        perHour(900, 15),
	goodStanding:      perHour(5, 5),
}

// trustedFor sets how long an address counts as a name's own. Each sign-in empties a bucket that takes 30 days to
// refill, so the address is trusted for as long as that bucket is not full.
var trustedFor = perHour(1.0/(30*24), 1)

type signInLimits struct {
	guesses, trusted *bucket.Table
	// delayed counts the tries that are waiting for the bucket of their site.
	delayed atomic.Int32
}

// signInKey identifies one bucket. Only the fields that its kind depends on are set.
type signInKey struct {
	kind         signInBucket
	name         string
	from, client netip.Prefix
}

func keyByAddress(kind signInBucket, name string, who Who) signInKey {
	return signInKey{kind: kind, name: name, from: rangeOf(who.Address, subscriberBits), client: rangeOf(who.Claimed, subscriberBits)}
}

// TooManyGuesses refuses a try at a user's password. It wraps a problem with the status 429.
type TooManyGuesses struct {
	// Seconds is how long until a try may be allowed.
	Seconds int
}

func (e TooManyGuesses) Error() string {
	return fmt.Sprintf("too many wrong passwords have been tried; try again in %d s", e.Seconds)
}

func (e TooManyGuesses) Unwrap() error {
	return api.Errorf(http.StatusTooManyRequests, "%s", e.Error())
}

// SignInTry is one allowed try at a user's password. It counts as a wrong guess until it is refunded, because otherwise
// any number of simultaneous tries would pass the limits.
type SignInTry struct {
	Standing password.Standing

	limiter *Limiter
	taken   []signInKey
}

// TrySignIn counts a try at the password of a folded name, whether or not a user has that name. It returns
// TooManyGuesses, or else waits until the password may be checked.
//
// Someone who guesses must not lock anyone else out. So a browser that has signed in before has a bucket that no
// stranger can touch, an address that has signed in before is exempt from the bucket of the name, and a site that
// guesses at many names is slowed down instead of refused.
func (l *Limiter) TrySignIn(who Who, name string, isKnownBrowser bool) (*SignInTry, error) {
	try := &SignInTry{limiter: l, Standing: password.Returning}
	if isKnownBrowser && try.take(signInKey{kind: atNameFromBrowser, name: name}, 0) == 0 {
		return try, nil
	}
	own := keyByAddress(atNameFromAddress, name, who)
	wait := try.take(own, 0)
	isTrusted := l.signIns.trusted.Level(maphash.Comparable(l.seed, own), trustedFor, l.clock()) < trustedFor.Burst
	if wait == 0 && !isTrusted {
		wait = try.takeAsStranger(who, name)
	}
	if wait > 0 {
		try.Refund()
		l.refused.WithLabelValues(signInRule).Inc()
		return nil, TooManyGuesses{Seconds: int(math.Ceil(wait.Seconds()))}
	}
	return try, nil
}

// takeAsStranger counts the try of an address that has not signed in under the name. If the try is refused, it returns
// how long the sender should wait.
func (t *SignInTry) takeAsStranger(who Who, name string) time.Duration {
	site := Site(who.Address)
	wait := t.take(signInKey{kind: atName, name: name}, 0)
	if wait > 0 {
		hasSpare := t.take(keyByAddress(spareOfAddress, name, who), 0) == 0 &&
			t.take(signInKey{kind: spareOfSite, name: name, from: site}, 0) == 0 &&
			t.take(signInKey{kind: spareOfName, name: name}, 0) == 0
		if !hasSpare {
			return wait
		}
	}
	if who.Claimed.IsValid() {
		if wait := t.take(keyByAddress(fromClient, "", who), 0); wait > 0 {
			return wait
		}
	}
	t.Standing = password.Suspect
	if t.take(signInKey{kind: goodStanding, from: site}, 0) == 0 {
		t.Standing = password.Unknown
	}
	wait = t.take(signInKey{kind: fromSite, from: site}, maxSignInDelay)
	if wait == 0 || wait > maxSignInDelay {
		return wait
	}
	delayed := &t.limiter.signIns.delayed
	defer delayed.Add(-1)
	if delayed.Add(1) > maxDelayedSignIns {
		return wait
	}
	time.Sleep(wait)
	return 0
}

// take returns how long it is until a bucket has a token, and takes that token unless the wait is over maxWait.
func (t *SignInTry) take(key signInKey, maxWait time.Duration) (wait time.Duration) {
	t.update(key, func(tokens float64) float64 {
		if tokens+roundingSlack < 1 {
			wait = signInRates[key.kind].Wait(1 - tokens)
		}
		if wait > maxWait {
			return tokens
		}
		t.taken = append(t.taken, key)
		return tokens - 1
	})
	return wait
}

func (t *SignInTry) update(key signInKey, change func(tokens float64) float64) {
	l := t.limiter
	l.signIns.guesses.Update(maphash.Comparable(l.seed, key), signInRates[key.kind], l.clock(), change)
}

// Refund returns the tokens that the try took. Call it if the password was right, or could not be checked.
func (t *SignInTry) Refund() {
	for _, key := range t.taken {
		t.update(key, func(tokens float64) float64 { return tokens + 1 })
	}
	t.taken = nil
}

// TrustAddress notes that the sender knows the password of a folded name.
func (l *Limiter) TrustAddress(who Who, name string) {
	own := maphash.Comparable(l.seed, keyByAddress(atNameFromAddress, name, who))
	l.signIns.trusted.Update(own, trustedFor, l.clock(), func(float64) float64 { return 0 })
}
