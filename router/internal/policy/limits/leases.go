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
	// leaseInterval is how often a bucket in use is settled, and about how long a lease should last.
	leaseInterval = 100 * time.Millisecond
	// leaseGap is the time between two calls to the root under heavy traffic.
	leaseGap     = 10 * time.Millisecond
	leaseTimeout = 500 * time.Millisecond
	// idleAfter is when a bucket's unused tokens go back. From then it is settled that often, until it is full.
	idleAfter = time.Second
	// maxAccounts is five rules for each token that there can be. Past it, new buckets refuse until old ones have filled.
	maxAccounts = 100_000
	// maxLeases bounds one call.
	maxLeases = 4096
	// scanStride is how many accounts are looked at before checks get the lock again.
	scanStride = 256
)

// callRate lets a short run of requests be settled one by one, so that none is refused for want of credit.
var callRate = bucket.Rate{PerSecond: 1 / leaseGap.Seconds(), Burst: 50}

// Root holds the buckets that routers share.
type Root interface {
	Lease(ctx context.Context, asked []wire.Lease) ([]wire.Grant, error)
}

type accountKey struct {
	rule  uint64
	token string
}

// account is a router's part of a shared bucket. A request is paid from the lease. If that has run
// out, it may be on credit: up to this router's share of what the root is thought to have left.
type account struct {
	name  string
	route Routes
	rate  bucket.Rate
	// routers is how many share the bucket.
	routers float64

	leased, owed float64
	// left is the root's bucket as it was at a time, less what has been owed since.
	left float64
	at   time.Time
	// asked is the demand since it was last settled, refused requests included.
	asked         float64
	used, settled time.Time
}

// leases goes by the real clock, as the root does.
type leases struct {
	root    Root
	routers func(Routes) int
	low     bell.Bell
	stop    context.CancelFunc
	worker  sync.WaitGroup

	mu       sync.Mutex
	accounts map[accountKey]*account
	// away is set while the root does not answer. Each router then has a bucket of its own, with its share of the rate.
	away bool
}

func startLeases(config Config) *leases {
	l := &leases{root: config.Root, routers: config.Routers, low: bell.New(), accounts: map[accountKey]*account{}}
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	l.worker.Go(func() {
		ticker := time.NewTicker(leaseInterval)
		defer ticker.Stop()
		for calls, at := callRate.Burst, time.Now(); ctx.Err() == nil; {
			select {
			case <-ticker.C:
			case <-l.low:
			case <-ctx.Done():
			}
			if l.settle(ctx) {
				calls, at = callRate.Filled(calls, time.Since(at))-1, time.Now()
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

// draw takes the cost if what is needed can be had, and otherwise says how long that will take.
// With no cost it only looks, and gives no cause to call the root.
func (l *leases) draw(r *rule, who Who, need, cost float64) (left float64, wait time.Duration) {
	key, now := accountKey{rule: r.id}, time.Now()
	if r.By == ByToken {
		key.token = who.Token
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[key]
	if a == nil {
		if cost == 0 {
			return r.rate.Burst, 0
		}
		if len(l.accounts) >= maxAccounts {
			return 0, idleAfter
		}
		a = &account{name: fmt.Sprint(r.name, " ", r.Route, r.rate, key.token), route: r.bit, rate: r.rate, left: r.rate.Burst, at: now, settled: now}
		a.routers, l.accounts[key] = float64(max(1, l.routers(r.bit))), a
	}
	rate := a.fill(now, l.away)
	if cost != 0 {
		a.used, a.asked = now, a.asked+max(0, cost)
	}
	short := min(need, rate.Burst) - a.leased
	if short > slack && (a.left+slack < short || !l.away && a.owed > 0 && a.owed+short > (a.left+a.owed)/a.routers+slack) {
		if a.left >= short && cost != 0 {
			l.low.Ring()
		}
		return 0, max(leaseGap, rate.Wait(short-a.left))
	}
	fromLease := max(0, min(cost, a.leased))
	a.leased, a.left = a.leased-fromLease, a.left-(cost-fromLease)
	if a.owed += cost - fromLease; !l.away && cost != fromLease {
		l.low.Ring()
	}
	return a.leased + max(0, a.left), 0
}

// rootAway is 1 while buckets are in use and the root does not answer for them.
func (l *leases) rootAway() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.away {
		return 1
	}
	return 0
}

// fill brings left up to now, and returns the rate at which it rises.
func (a *account) fill(now time.Time, away bool) bucket.Rate {
	rate := a.rate
	if away {
		rate = bucket.Rate{PerSecond: rate.PerSecond / a.routers, Burst: max(1, rate.Burst/a.routers)}
		a.owed = max(0, a.owed-rate.PerSecond*now.Sub(a.at).Seconds()) // the root is told only what has not grown back
	}
	a.left, a.at = rate.Filled(a.left, now.Sub(a.at)), now
	return rate
}

// settle reports whether it called the root.
func (l *leases) settle(ctx context.Context) bool {
	due, asked := l.due()
	if len(due) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	grants, err := l.root.Lease(ctx, asked)
	routers := map[Routes]int{}
	for _, a := range due {
		if routers[a.route] == 0 {
			routers[a.route] = max(1, l.routers(a.route))
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, a := range due {
		if a.routers = float64(routers[a.route]); err != nil && !l.away {
			a.fill(time.Now(), false)
			a.left = (a.left+a.owed)/a.routers - a.owed // what it has not spent of its share
		}
		a.owed -= max(0, asked[i].Owed) // a call that failed may have counted, so nothing is sent twice
		if err == nil {
			a.leased, a.left, a.at = a.leased+grants[i].Tokens, grants[i].Left-a.owed, time.Now()
		}
	}
	l.away = err != nil
	return true
}

// due returns the accounts to settle now, and forgets those that have nothing left to say.
func (l *leases) due() (due []*account, asked []wire.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.away = l.away && len(l.accounts) > 0 // nothing would ask, and learn that it is back
	seen, now := 0, time.Now()
	for key, a := range l.accounts {
		if seen++; seen%scanStride == 0 {
			l.mu.Unlock()
			runtime.Gosched()
			l.mu.Lock()
			now = time.Now()
		}
		rate, idle, since := a.fill(now, l.away), now.Sub(a.used) > idleAfter, now.Sub(a.settled)
		lease := wire.Lease{Bucket: a.name, Rate: a.rate, Owed: a.owed}
		switch {
		case idle && a.leased == 0 && a.owed == 0 && a.left >= rate.Burst:
			delete(l.accounts, key)
			continue
		case len(due) == maxLeases, a.asked == 0 && a.owed == 0 && since < idleAfter:
			continue
		case idle:
			lease.Owed, a.owed, a.leased = a.owed-a.leased, max(0, a.owed-a.leased), 0
		default:
			// Whole tokens only, since fractions that are spread over routers serve nobody. A slow bucket runs on credit alone.
			demand := a.asked * leaseInterval.Seconds() / max(since, leaseGap).Seconds()
			lease.Wanted = max(0, float64(int64(min(2*demand, a.rate.PerSecond*leaseInterval.Seconds(), a.rate.Burst/(2*a.routers))-a.leased)))
		}
		if l.away {
			lease.Owed = 0 // it is kept until the root has answered
		}
		a.owed, a.asked, a.settled = max(0, a.owed), 0, now
		due, asked = append(due, a), append(asked, lease)
	}
	return due, asked
}
