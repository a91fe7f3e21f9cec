package budget

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/access"
	"shortring/internal/testkit"
)

const mebibyte = 1 << 20

// newBudget returns the budget of a router with two cores. It must be called inside a synctest bubble.
func newBudget(t *testing.T) *Budget {
	t.Helper()
	t.Cleanup(func() { time.Sleep(time.Minute) }) // Let all of the test's goroutines end.
	return New(2, prometheus.NewRegistry())
}

func leaseFor(t *testing.T, b *Budget, name string) *Lease {
	t.Helper()
	conn, _ := net.Pipe()
	lease := b.Open(conn)
	user := access.User{ID: name, Role: access.Author}
	if name == "admin" {
		user.Role = access.Admin
	}
	testkit.Must(t, lease.Assign(user, 0))
	return lease
}

func takeWithin(lease *Lease, wait time.Duration, need Need) error {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	return lease.Take(ctx, need)
}

// fill takes the need for a user again and again until it is refused, and returns the total bytes taken.
func fill(t *testing.T, b *Budget, name string, need Need) (taken int) {
	t.Helper()
	for takeWithin(leaseFor(t, b, name), time.Millisecond, need) == nil {
		taken += need.Bytes
	}
	return taken
}

func TestEachUserHoldsOnlyAShareAndTheLastIsKeptForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		need := Need{Bytes: mebibyte}
		testkit.Equal(t, "the first user", fill(t, b, "ann", need), shareBytes-workHeadroom)
		testkit.Must(t, b.Open(nil).Assign(access.User{ID: "ann"}, connectionBytes))
		testkit.Equal(t, "the second gets less", fill(t, b, "bob", need) < shareBytes/2, true)
		testkit.Equal(t, "the third gets enough for a page", fill(t, b, "cat", need), lightUserBytes)
		for i := range 10 {
			fill(t, b, fmt.Sprint("user", i), need)
		}
		testkit.Equal(t, "an admin", fill(t, b, "admin", need), adminReserve)
		testkit.Equal(t, "all are within the pool", b.usersHeld <= usersBytes, true)
		testkit.Must(t, b.Open(nil).Keep(anonymousBytes))
	})
}

func TestUploadsLeaveRoomToWorkOnThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		for i := range 20 {
			fill(t, b, fmt.Sprint("user", i), Need{Bytes: 8 * mebibyte, LongLived: true})
		}
		testkit.Must(t, takeWithin(leaseFor(t, b, "user0"), time.Millisecond, Need{Bytes: 36 * mebibyte, Lane: Bulk}))
	})
}

func TestWhatCanNeverFitIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		err := leaseFor(t, b, "admin").Take(t.Context(), Need{Bytes: shareBytes})
		testkit.Equal(t, "refused as too large", errors.Is(err, ErrTooLarge), true)
	})
}

func TestTurnsAreGivenRoundRobinByUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		order := make(chan string, 8)
		for _, name := range strings.Fields("ann ann ann ann ann bob bob cat") {
			lease := leaseFor(t, b, name)
			go func() {
				if lease.Take(t.Context(), Need{Lane: Heavy}) == nil {
					order <- name
					time.Sleep(turnLength / 2)
					lease.EndTurn()
				}
			}()
			synctest.Wait()
		}
		testkit.Equal(t, "how many run at once", len(order), 1)
		var got []string
		for range cap(order) {
			got = append(got, <-order)
		}
		testkit.Equal(t, "the order", strings.Join(got, " "), "ann ann bob cat ann bob ann ann")
	})
}

func TestCallsThatWaitForAShardDoNotKeepOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		running := 0
		for takeWithin(leaseFor(t, b, "ann"), 2*turnLength, Need{Lane: Heavy}) == nil {
			running++
		}
		testkit.Equal(t, "one user's calls that never end", running, 1+spareTurns/2)
		for i := range 2 * spareTurns {
			testkit.Must(t, takeWithin(leaseFor(t, b, fmt.Sprint("user", i)), 2*turnLength, Need{Lane: Heavy}))
		}
	})
}

func TestCallThatFollowsAJobLetsAnotherUserGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		long := leaseFor(t, b, "ann")
		testkit.Must(t, takeWithin(long, time.Second, Need{Lane: Heavy}))
		quickly := func() error {
			other := leaseFor(t, b, "bob")
			defer other.EndTurn()
			return takeWithin(other, 2*lendAfter, Need{Lane: Heavy})
		}
		testkit.Equal(t, "while the first call works", quickly(), error(ErrBusy))
		takeBack := LendTurn(With(t.Context(), long))
		testkit.Equal(t, "while it waits for its job", quickly(), nil)
		takeBack()
		testkit.Equal(t, "while it makes its reply", quickly(), error(ErrBusy))
	})
}

func TestOnlyAClientThatFallsBehindIsCutOff(t *testing.T) {
	const interval = 100 * time.Millisecond
	for name, c := range map[string]struct {
		bytesPerSecond int
		cutOff         bool
	}{"stalled": {0, true}, "trickling": {leastBytesPerSecond / 4, true}, "slow": {2 * leastBytesPerSecond, false}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBudget(t)
				need := Need{Bytes: 30 * mebibyte, LongLived: true}
				upload := leaseFor(t, b, "ann")
				testkit.Must(t, upload.Take(t.Context(), need))
				go func() {
					for range 200 {
						upload.AwaitBody()
						time.Sleep(interval)
						upload.Moved(c.bytesPerSecond / int(time.Second/interval))
					}
				}()
				time.Sleep(5 * time.Second)
				testkit.Equal(t, "it is left alone while there is room", upload.AwaitBody(), true)
				testkit.Equal(t, "its memory goes to another", takeWithin(leaseFor(t, b, "ann"), 5*time.Second, need) == nil, c.cutOff)
				if c.cutOff {
					_, err := upload.conn.Read(make([]byte, 1))
					testkit.Equal(t, "its read fails", errors.Is(err, os.ErrDeadlineExceeded), true)
				}
			})
		})
	}
}

func TestVisitsThatWaitLeaveRoomForNewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		visits := 0
		for b.Open(nil).Take(t.Context(), Need{Bytes: mebibyte, LongLived: true}) == nil {
			visits++
		}
		testkit.Equal(t, "visits", visits, anonymousBytes/2/mebibyte)
		testkit.Must(t, b.Open(nil).Keep(mebibyte))
	})
}

func TestNoOtherUserCanHaveAnAdminsBackupCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		dump := leaseFor(t, b, "admin")
		testkit.Must(t, dump.Keep(3*mebibyte))
		dump.AwaitReader()
		time.Sleep(2 * grace)
		fill(t, b, "ann", Need{Bytes: mebibyte})
		fill(t, b, "bob", Need{Bytes: mebibyte})
		testkit.Equal(t, "the dump goes on", dump.Moved(0), true)
	})
}

func TestTheQueueOfAllUsersIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		fill(t, b, "ann", Need{Bytes: mebibyte})
		for i := range 2 * maxAllWaiters {
			lease := leaseFor(t, b, fmt.Sprint("crowd", i%4))
			go func() { _ = takeWithin(lease, time.Second, Need{Bytes: 64 * mebibyte}) }()
			synctest.Wait()
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		testkit.Equal(t, "requests that wait", b.lanes[NoLane].waiting, maxAllWaiters)
		testkit.Equal(t, "another user may wait", b.mayWait(&holder{}), true)
	})
}

func TestAFewUsersUploadsLeaveAnotherAFairShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		need := Need{Bytes: 8 * mebibyte, LongLived: true}
		for i := range 8 {
			upload := leaseFor(t, b, fmt.Sprint("uploader", i%2))
			testkit.Must(t, upload.Take(t.Context(), need))
			upload.AwaitBody()
		}
		// No time passes on the fake clock, so none of the uploads counts as stalled.
		testkit.Equal(t, "a third user gets memory for an upload", takeWithin(leaseFor(t, b, "ann"), 0, need), nil)
		testkit.Equal(t, "and for a second", takeWithin(leaseFor(t, b, "ann"), 0, need), nil)
		testkit.Equal(t, "but not for more than the others have", takeWithin(leaseFor(t, b, "ann"), 0, need), error(ErrBusy))
	})
}

func TestHeavyAndBulkCallsShareTheirCore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(t)
		start := func(name string, lane Lane) (*Lease, bool) {
			lease := leaseFor(t, b, name)
			return lease, takeWithin(lease, time.Millisecond, Need{Lane: lane}) == nil
		}
		list, _ := start("ann", Heavy)
		_, started := start("bob", Bulk)
		testkit.Equal(t, "a bulk call begins beside a list", started, false)
		list.EndTurn()
		for range BulkTurns {
			_, started = start("bob", Bulk)
			testkit.Equal(t, "bulk calls begin beside each other", started, true)
		}
		_, started = start("ann", Heavy)
		testkit.Equal(t, "a list begins beside them", started, false)
		time.Sleep(turnLength)
		_, started = start("ann", Heavy)
		testkit.Equal(t, "a list begins once they have outrun their turns", started, true)
	})
}
