package limits

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/bucket"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// remoteRoot leases tokens as the root shard does, over a simulated network that takes time and can fail or hang.
type remoteRoot struct {
	seed       maphash.Seed
	buckets    *bucket.Table
	down, hung atomic.Bool
	calls      atomic.Int64
}

func newRoot() *remoteRoot {
	return &remoteRoot{seed: maphash.MakeSeed(), buckets: bucket.NewTable(1024)}
}

func (r *remoteRoot) Lease(ctx context.Context, asked []wire.Lease) ([]wire.Grant, error) {
	r.calls.Add(1)
	if r.hung.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if r.down.Load() {
		return nil, wire.ErrNoLeader
	}
	time.Sleep(500 * time.Microsecond)
	defer time.Sleep(500 * time.Microsecond)
	grants := make([]wire.Grant, len(asked))
	for i, lease := range asked {
		name := maphash.String(r.seed, lease.Bucket)
		grants[i].Tokens, grants[i].Left = r.buckets.Lend(name, lease.Rate, time.Now(), lease.Owed, lease.Wanted)
	}
	return grants, nil
}

type rulesByName = map[string]cluster.Limit

func start(tb testing.TB, root Root, routers int, rules rulesByName) *Limiter {
	tb.Helper()
	catalog := &cluster.Copy{}
	catalog.Adopt(&cluster.Catalog{Version: cluster.Version{Revision: 1}, Limits: rules})
	l := Start(Config{
		Catalog: catalog, Root: root, Routers: func(Routes) int { return routers },
		AnnounceProxy: func(string) {}, Clock: time.Now, Logger: testkit.Logger(tb), Metrics: prometheus.NewRegistry(),
	})
	tb.Cleanup(l.Close)
	return l
}

func onAPI(by string, count int64, per time.Duration) cluster.Limit {
	return cluster.Limit{Route: "api", By: by, Count: count, Per: per, Burst: count}
}

func from(address, token string) Who {
	return Who{Address: netip.MustParseAddr(address), Token: token}
}

// allowed makes the given number of requests with no pause between them, and returns how many were allowed.
func allowed(l *Limiter, on Routes, who Who, tries int) (passed int) {
	for range tries {
		if !l.Take(on, who, 1).Refused() {
			passed++
		}
	}
	return passed
}

func TestTheStrictestRuleWinsAndARefusalTakesNoTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, rulesByName{
			"address": onAPI(ByAddress, 5, time.Hour),
			"token":   onAPI(ByToken, 3, time.Hour),
			"whole":   onAPI(ByRoute, 9, time.Hour),
		})
		for _, step := range []struct {
			who    Who
			passed int
			by     string
		}{
			{from("192.0.2.1", "a"), 3, "token"},
			{from("192.0.2.1", "b"), 2, "address"},
			{from("192.0.2.2", "b"), 1, "token"},
			{from("192.0.2.3", ""), 3, "whole"},
		} {
			testkit.Equal(t, fmt.Sprint("passed of ", step.who), allowed(l, API, step.who, 50), step.passed)
			testkit.Equal(t, "the rule that refuses", l.Take(API, step.who, 1).rule.name, step.by)
		}
	})
}

func TestTheWaitIsThatOfTheSlowestRule(t *testing.T) {
	for _, by := range [][2]string{{ByAddress, ByAddress}, {ByAddress, ByToken}, {ByToken, ByRoute}} {
		synctest.Test(t, func(t *testing.T) {
			l := start(t, newRoot(), 1, rulesByName{"quick": onAPI(by[0], 2, time.Second), "slow": onAPI(by[1], 2, time.Minute)})
			who := from("192.0.2.1", "a")
			testkit.Equal(t, "passed", allowed(l, API, who, 2), 2)
			testkit.Equal(t, fmt.Sprint("the wait by ", by), l.Take(API, who, 1).waitSeconds(), 30)
			time.Sleep(29 * time.Second)
			testkit.Equal(t, "passed a second early", allowed(l, API, who, 5), 0)
			time.Sleep(time.Second)
			testkit.Equal(t, "passed on time", allowed(l, API, who, 5), 1)
		})
	}
}

func TestAddressesThatCountAsOne(t *testing.T) {
	for _, c := range []struct {
		first, second string
		same          bool
	}{
		{"2001:db8:0:1::1", "2001:db8:0:1:ffff::2", true},
		{"2001:db8:0:1::1", "2001:db8:0:2::1", false},
		{"192.0.2.1", "192.0.2.2", false},
		{"192.0.2.1", "::ffff:192.0.2.1", true},
		{"::ffff:192.0.2.1", "::ffff:192.0.2.2", false},
	} {
		l := start(t, newRoot(), 1, rulesByName{"one": onAPI(ByAddress, 1, time.Hour)})
		l.Take(API, from(c.first, ""), 1)
		testkit.Equal(t, c.first+" shares with "+c.second, l.Take(API, from(c.second, ""), 1).Refused(), c.same)
	}
}

func TestGuessesThatPassTogetherLeaveADebt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, nil)
		who := from("192.0.2.1", "")
		for range 300 {
			l.Charge(NotFound, who)
		}
		testkit.Equal(t, "the wait", l.Check(NotFound, who).waitSeconds(), 101)
	})
}

func TestAFloodOfAddressesAllocatesNothingEvictsNoGuesserAndNeverCallsTheRoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := newRoot()
		guesser := from("2001:db8::1", "")
		l := start(t, root, 3, nil)
		allowed(l, NotFound, guesser, 200)
		var n uint32
		allocations := testing.AllocsPerRun(1, func() {
			for range localBuckets {
				n++
				l.Charge(NotFound, Who{Address: netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})})
			}
		})
		testkit.Equal(t, "allocations for twice as many addresses as there are places", allocations < 100, true)
		testkit.Equal(t, "the guesser is still refused", l.Check(NotFound, guesser).Refused(), true)
		time.Sleep(time.Second)
		testkit.Equal(t, "calls to the root", root.calls.Load(), 0)

		testkit.Equal(t, "anonymous creates", allowed(l, PublicCreate, guesser, 100), 20)
		time.Sleep(2 * time.Second)
		allowed(l, PublicCreate, guesser, 1)
		time.Sleep(3 * time.Second)
		synctest.Wait()
		allowed(l, PublicCreate, guesser, 1)
		before := root.calls.Load()
		for range 90 {
			testkit.Equal(t, "more of them", allowed(l, PublicCreate, guesser, 100), 0)
			time.Sleep(10 * time.Millisecond)
		}
		testkit.Equal(t, "calls to the root for 9,000 refusals", root.calls.Load(), before)
	})
}

func TestSharedBucketsAreBoundedAndForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, rulesByName{"token": onAPI(ByToken, 10, time.Second)})
		allowed(l, API, Who{Token: "early"}, 10)
		time.Sleep(5 * time.Second)
		// Let the scan that is due at this instant finish first. Otherwise it would forget the filler shares below.
		synctest.Wait()
		l.shared.mu.Lock()
		testkit.Equal(t, "accounts after a rest", len(l.shared.shares), 0)
		filler := &bucketShare{rate: bucket.Rate{PerSecond: 1, Burst: 1}, left: 1}
		for i := range uint64(maxShares) {
			l.shared.shares[shareKey{rule: i}] = filler
		}
		l.shared.mu.Unlock()
		testkit.Equal(t, "passed with no room", allowed(l, API, Who{Token: "late"}, 1), 0)
		time.Sleep(idleAfter)
		testkit.Equal(t, "passed once there is", allowed(l, API, Who{Token: "late"}, 1), 1)
	})
}

func TestEveryTokenAndUserOfAFullClusterCanHaveASharedBucket(t *testing.T) {
	const tokensAndUsers = 500_000 + 250_000
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, rulesByName{"token": onAPI(ByToken, 10, time.Hour)})
		filler := &bucketShare{rate: bucket.Rate{PerSecond: 1, Burst: 1}, left: 1}
		l.shared.mu.Lock()
		for i := range uint64(tokensAndUsers - 1) {
			l.shared.shares[shareKey{rule: i}] = filler
		}
		l.shared.mu.Unlock()
		testkit.Equal(t, "passed", allowed(l, API, Who{Token: "last"}, 1), 1)
	})
}

// BenchmarkCheck measures Take with each kind of bucket, while the default rules are also in force.
func BenchmarkCheck(b *testing.B) {
	for _, by := range []string{ByAddress, ByToken, ByRoute} {
		b.Run(by, func(b *testing.B) {
			l := start(b, newRoot(), 3, rulesByName{"rule": onAPI(by, MaxCount, time.Second)})
			who := from("2001:db8::1", "a")
			b.ReportAllocs()
			for b.Loop() {
				l.Take(API, who, 1)
			}
		})
	}
}
