package console

import (
	"hash/maphash"
	"math"
	"net/http"
	"strconv"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/bucket"
	"shortring/router/internal/front/admission"
)

const (
	// maxSignIns is how often one user may sign in at one router in signInPeriod. Each sign-in adds to the audit log,
	// so there must be a bound. This one is far above what a person needs.
	maxSignIns   = 60
	signInPeriod = 10 * time.Minute

	// signInBuckets is the size of the table that counts sign-ins, which takes 256 KiB.
	signInBuckets = 1 << 14
)

var (
	signInRate = bucket.Rate{PerSecond: maxSignIns / signInPeriod.Seconds(), Burst: maxSignIns}
	signInSeed = maphash.MakeSeed()
)

// limitSignIns runs begin, unless the caller has signed in too often. If begin fails, the sign-in is not counted.
func (k *Console) limitSignIns(c admission.Call, begin func() error) error {
	name := signInBucketOf(c.Caller.User)
	var wait time.Duration
	k.signIns.Update(name, signInRate, k.Gate.Clock(), func(tokens float64) float64 {
		wait = signInRate.Wait(1 - tokens)
		if wait > 0 {
			return tokens
		}
		return tokens - 1
	})
	if wait > 0 {
		seconds := int(math.Ceil(wait.Seconds()))
		c.HTTP.Response.Header.Set("Retry-After", strconv.Itoa(seconds))
		return api.Errorf(http.StatusTooManyRequests, "a user may sign in %d times in %.0f minutes; try again in %d s",
			maxSignIns, signInPeriod.Minutes(), seconds)
	}
	err := begin()
	if err != nil {
		k.signIns.Update(name, signInRate, k.Gate.Clock(), func(tokens float64) float64 { return tokens + 1 })
	}
	return err
}

// signInBucketOf returns the name of the bucket that counts a user's sign-ins. It uses the login if there is one,
// because a person who signs in through a provider for the first time has no id yet.
func signInBucketOf(user access.User) uint64 {
	if user.Login != (access.Login{}) {
		return maphash.Comparable(signInSeed, user.Login)
	}
	return maphash.String(signInSeed, user.ID)
}
