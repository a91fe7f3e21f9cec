package router_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const (
	rightPassword = "open-sesame"
	// cheapGuess is a wrong password that is refused without the cost of a hash.
	cheapGuess = ""
)

func (n *limited) createLocked() string {
	n.t.Helper()
	return n.create(api.NewLink{LinkOptions: api.LinkOptions{Password: api.Some(rightPassword)}})
}

// try sends a password as the visitor at an address, and returns the status. If the address is empty, the request names
// no visitor.
func (n *limited) try(address, path, password string, headers ...string) int {
	n.t.Helper()
	headers = append(headers, "Content-Type", "application/x-www-form-urlencoded")
	if address != "" {
		headers = append(headers, "X-Forwarded-For", address)
	}
	return n.Do(http.MethodPost, path, "password="+password, headers...).Status
}

// emptyBucketOf exhausts a link's rate limit on passwords, with ten wrong guesses from each of ten addresses.
func (n *limited) emptyBucketOf(path string) {
	n.t.Helper()
	for i := range 100 {
		testkit.Equal(n.t, "a guess", n.try(fmt.Sprint("192.0.2.", i%10), path, cheapGuess), http.StatusForbidden)
	}
}

// countTogether sends requests in parallel, and counts those that get a status.
func countTogether(requests, status int, send func(i int) int) int {
	var count atomic.Int64
	var senders sync.WaitGroup
	for i := range requests {
		senders.Go(func() {
			if send(i) == status {
				count.Add(1)
			}
		})
	}
	senders.Wait()
	return int(count.Load())
}

func TestGuessersDoNotLockALinkForOthers(t *testing.T) {
	n := startLimited(t)
	path, other := n.createLocked(), n.createLocked()
	n.emptyBucketOf(path)
	const visitor = "198.51.100.1"
	testkit.Equal(t, "a mistake at another link", n.try(visitor, other, cheapGuess), http.StatusForbidden)
	entered := countTogether(4, http.StatusSeeOther, func(int) int { return n.try(visitor, path, rightPassword) })
	testkit.Equal(t, "right passwords, sent together, that got in", entered, 4)
}

func TestAnAddressIsWorthOneGuessAnHourAtALinkThatIsBesieged(t *testing.T) {
	n := startLimited(t)
	n.set("link-passwords", api.LimitFields{Rate: "1/day", Burst: 100})
	path := n.createLocked()
	n.emptyBucketOf(path)
	checked := func() int {
		return countTogether(8, http.StatusForbidden, func(i int) int {
			return n.try(fmt.Sprint("2001:db8::", i), path, "wrong", "User-Agent", fmt.Sprint("agent ", i))
		})
	}
	testkit.Equal(t, "parallel guesses from one /64 that were checked", checked(), 1)
	n.passed.Add(int64(59 * time.Minute))
	testkit.Equal(t, "within the hour", checked(), 0)
	testkit.Equal(t, "one of the ten, with the right password", n.try("192.0.2.1", path, rightPassword), http.StatusTooManyRequests)
	n.passed.Add(int64(time.Minute))
	testkit.Equal(t, "after the hour", checked(), 1)

	fromSite := countTogether(60, http.StatusForbidden, func(i int) int { return n.try(fmt.Sprintf("2001:db8:1:%x00::1", i), path, cheapGuess) })
	testkit.Equal(t, "guesses from all over one /48 that were checked", fromSite, 16)
	testkit.Equal(t, "a visitor from another /48", n.try("2001:db8:2::1", path, rightPassword), http.StatusSeeOther)
}

func TestAttemptsThatComeTogetherAreLimited(t *testing.T) {
	n := startLimited(t)
	path := n.createLocked()
	n.set("passwords", api.LimitFields{Rate: "1/h", Burst: 2})
	checked := countTogether(20, http.StatusForbidden, func(i int) int { return n.try("192.0.2.1", path, "wrong", "User-Agent", fmt.Sprint(i)) })
	testkit.Equal(t, "attempts that were checked", checked, 2)
	testkit.Equal(t, "the right password", n.try("192.0.2.1", path, rightPassword), http.StatusTooManyRequests)
}
