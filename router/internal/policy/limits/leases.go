package limits

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"shortring/internal/bell"
	"shortring/internal/bucket"
	"shortring/internal/wire"
)

const (
	// leaseInterval is how often a bucket in use is synced with the root, and about how long a lease should last.
	leaseInterval = 100 * time.Millisecond
	// leaseGap is the time between two calls to the root under heavy traffic.
	leaseGap = 10 * time.Millisecond
	// leaseTimeout is how long the root has to answer a call before it counts as unreachable.
	leaseTimeout = 500 * time.Millisecond
	// idleAfter is how long a bucket must be unused before its leased tokens are returned to the root. From then on the
	// bucket is synced at this interval, until it is full.
	idleAfter = time.Second
	// maxShares limits the shared buckets that a router tracks. Past that number, requests that need a new bucket are
	// refused until other buckets have refilled and been forgotten. Under a slow rule a bucket takes hours to refill,
	// so there is room for a bucket for each of 500,000 tokens and 250,000 users. A bucket takes about 320 bytes while
	// it is tracked, which is 320 MB at the limit.
	maxShares = 1_000_000
	// maxLeases limits the buckets in one call to the root.
	maxLeases = 4096
	// scanStride is how many shares a scan looks at before it releases the lock, so that checks are not held up.
	scanStride = 256
)

// callRate limits the calls to the root. Its burst lets each request of a short run be synced by its own call, so that
// none of them is refused because the router has used up its credit.
var callRate = bucket.Rate{PerSecond: 1 / leaseGap.Seconds(), Burst: 50}

// Root holds the buckets that routers share.
type Root interface {
	Lease(ctx context.Context, asked []wire.Lease) ([]wire.Grant, error)
}

// shareKey identifies a shared bucket by the id of its rule and, for a rule by token, by the token.
type shareKey struct {
	rule  uint64
	token string
}

// bucketShare is one router's view of a shared bucket. A request is paid for with leased tokens. When those run out,
// the router may use tokens on credit, up to its share of what it estimates that the root has left.
type bucketShare struct {
	name  string
	route Routes
	rate  bucket.Rate
	// routers is the number of routers that share the bucket.
	routers float64

	// leased counts the tokens that the root has granted and that are still unused.
	leased float64
	// owed counts the tokens that were used on credit and have not been reported to the root.
	owed float64
	// left estimates the tokens in the root's bucket at the time leftAt, after subtracting those used on credit.
	left   float64
	leftAt time.Time
	// demand counts the tokens that requests have asked for since the last sync, including refused requests.
	demand           float64
	usedAt, syncedAt time.Time
}

// leases holds this router's shares of the shared buckets, and syncs them with the root in the background. It uses the
// real clock rather than Config.Clock, because the root does too.
type leases struct {
	root    Root
	routers func(Routes) int
	// syncNow wakes the worker early when a bucket's leased tokens have run out.
	syncNow bell.Bell
	stop    context.CancelFunc
	worker  sync.WaitGroup

	mu     sync.Mutex
	shares map[shareKey]*bucketShare
	// rootUnreachable is true while the root does not answer. Each router then treats a shared bucket as a local one
	// that has only the router's share of the rate.
	rootUnreachable bool
}

func startLeases(config Config) *leases {
	l := &leases{
		root: config.Root, routers: config.Routers, syncNow: bell.New(), shares: map[shareKey]*bucketShare{},
	}
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	l.worker.Go(func() {
		ticker := time.NewTicker(leaseInterval)
		defer ticker.Stop()
		calls := callRate.Burst
		lastCall := time.Now()
		for ctx.Err() == nil {
			select {
			case <-ticker.C:
			case <-l.syncNow:
			case <-ctx.Done():
			}
			if l.syncWithRoot(ctx) {
				calls = callRate.Filled(calls, time.Since(lastCall)) - 1
				lastCall = time.Now()
				time.Sleep(callRate.Wait(-calls))
			}
		}
	})
	return l
}

func (l *leases) close() {
	l.stop()
	l.worker.Wait()
}

// draw takes cost tokens from a shared bucket if need tokens are available, and otherwise returns how long to wait for
// them. With a cost of zero it only looks at the bucket, and never causes a call to the root.
func (l *leases) draw(r *rule, who Who, need, cost float64) (left float64, wait time.Duration) {
	key := shareKey{rule: r.id}
	now := time.Now()
	if r.By == ByToken {
		key.token = who.Token
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	share := l.shares[key]
	if share == nil {
		if cost == 0 {
			return r.rate.Burst, 0
		}
		if len(l.shares) >= maxShares {
			return 0, idleAfter
		}
		share = &bucketShare{
			name: fmt.Sprint(r.name, " ", r.Route, r.rate, key.token), route: r.bit, rate: r.rate,
			left: r.rate.Burst, leftAt: now, syncedAt: now,
		}
		share.routers = float64(max(1, l.routers(r.bit)))
		l.shares[key] = share
	}
	rate := share.fill(now, l.rootUnreachable)
	if cost != 0 {
		share.usedAt = now
		share.demand += max(0, cost)
	}
	// The tokens that the lease does not cover must be taken on credit.
	credit := min(need, rate.Burst) - share.leased
	if credit > roundingSlack && !share.allowsCredit(credit, l.rootUnreachable) {
		if share.left >= credit && cost != 0 {
			l.syncNow.Ring()
		}
		return 0, max(leaseGap, rate.Wait(credit-share.left))
	}
	fromLease := max(0, min(cost, share.leased))
	share.leased -= fromLease
	share.left -= cost - fromLease
	share.owed += cost - fromLease
	if !l.rootUnreachable && cost != fromLease {
		l.syncNow.Ring()
	}
	return share.leased + max(0, share.left), 0
}

// rootAway returns the value of the metric shortring_rate_limit_root_away. It is 1 while shared buckets are in use and
// the root does not answer, and otherwise 0.
func (l *leases) rootAway() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rootUnreachable {
		return 1
	}
	return 0
}

// allowsCredit reports whether the router may use the given number of tokens beyond its lease. The bucket must hold
// them. A router that already owes tokens must also stay within its share of the bucket. That second check is skipped
// while the root is unreachable, because left then counts only this router's share.
func (share *bucketShare) allowsCredit(credit float64, rootUnreachable bool) bool {
	if share.left+roundingSlack < credit {
		return false
	}
	overShare := share.owed > 0 && share.owed+credit > (share.left+share.owed)/share.routers+roundingSlack
	return rootUnreachable || !overShare
}

// fill adds to left the tokens that the bucket has gained by now, and returns the rate at which the bucket refills.
func (share *bucketShare) fill(now time.Time, rootUnreachable bool) bucket.Rate {
	rate := share.rate
	if rootUnreachable {
		rate = bucket.Rate{PerSecond: rate.PerSecond / share.routers, Burst: max(1, rate.Burst/share.routers)}
		// The root is later told only of the tokens that the bucket has not regained in the meantime.
		share.owed = max(0, share.owed-rate.PerSecond*now.Sub(share.leftAt).Seconds())
	}
	share.left = rate.Filled(share.left, now.Sub(share.leftAt))
	share.leftAt = now
	return rate
}

// syncWithRoot tells the root which tokens were used on credit, and asks it for new leases, for all buckets that are
// due. It reports whether it called the root.
func (l *leases) syncWithRoot(ctx context.Context) bool {
	due, asked := l.due()
	if len(due) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	grants, err := l.root.Lease(ctx, asked)
	routers := map[Routes]int{}
	for _, share := range due {
		if routers[share.route] == 0 {
			routers[share.route] = max(1, l.routers(share.route))
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, share := range due {
		share.routers = float64(routers[share.route])
		if err != nil && !l.rootUnreachable {
			// The root has just become unreachable. The router keeps the unused part of its share of the bucket.
			share.fill(time.Now(), false)
			share.left = (share.left+share.owed)/share.routers - share.owed
		}
		// The root may have applied a call that failed, so the same debt is never sent twice.
		share.owed -= max(0, asked[i].Owed)
		if err == nil {
			share.leased += grants[i].Tokens
			share.left = grants[i].Left - share.owed
			share.leftAt = time.Now()
		}
	}
	l.rootUnreachable = err != nil
	return true
}

// due returns the shares that must be synced now, and for each one the request to send to the root. It forgets idle
// shares whose bucket is full and that have no tokens leased or owed.
func (l *leases) due() (due []*bucketShare, asked []wire.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// With no shares there are no calls, so the router would never learn that the root is back.
	l.rootUnreachable = l.rootUnreachable && len(l.shares) > 0
	seen := 0
	now := time.Now()
	for key, share := range l.shares {
		seen++
		if seen%scanStride == 0 {
			l.mu.Unlock()
			runtime.Gosched()
			l.mu.Lock()
			now = time.Now()
		}
		rate := share.fill(now, l.rootUnreachable)
		idle := now.Sub(share.usedAt) > idleAfter
		sinceSync := now.Sub(share.syncedAt)
		lease := wire.Lease{Bucket: share.name, Rate: share.rate, Owed: share.owed}
		switch {
		case idle && share.leased == 0 && share.owed == 0 && share.left >= rate.Burst:
			delete(l.shares, key)
			continue
		case len(due) == maxLeases, share.demand == 0 && share.owed == 0 && sinceSync < idleAfter:
			continue
		case idle:
			// A negative debt returns the unused lease to the root.
			lease.Owed = share.owed - share.leased
			share.owed = max(0, lease.Owed)
			share.leased = 0
		default:
			// The router asks only for whole tokens, because fractions that are spread over several routers pay for no
			// request. A slow bucket therefore gets no lease, and runs on credit alone.
			demand := share.demand * leaseInterval.Seconds() / max(sinceSync, leaseGap).Seconds()
			target := min(2*demand, share.rate.PerSecond*leaseInterval.Seconds(), share.rate.Burst/(2*share.routers))
			lease.Wanted = max(0, float64(int64(target-share.leased)))
		}
		if l.rootUnreachable {
			lease.Owed = 0 // The router keeps the debt until the root answers again.
		}
		share.owed = max(0, share.owed)
		share.demand = 0
		share.syncedAt = now
		due = append(due, share)
		asked = append(asked, lease)
	}
	return due, asked
}
